//! From the policy's patterns, and from a command's words, to paths on this machine.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// Each one that the policy lets a command see costs a mount.
const MAX_NAMED_PATHS: usize = 32;

/// The one file or whole directory that `pattern` stands for, if it is that simple.
pub fn simple(pattern: &str) -> Option<&Path> {
    let stem = pattern.trim_end_matches('*');
    let is_simple = !stem.contains(['*', '?']) && (stem == pattern || stem.ends_with('/'));
    is_simple.then(|| Path::new(stem))
}

/// The directory that holds all that `pattern` matches.
pub fn directory(pattern: &str) -> &Path {
    let literal = pattern.split(['*', '?']).next().unwrap_or_default();
    Path::new(literal.rsplit_once('/').map_or("", |(dir, _)| dir))
}

/// The paths that `pattern` matches, if no wildcard spans a slash.
pub fn matches(pattern: &str) -> Vec<PathBuf> {
    if let Some(path) = simple(pattern) {
        return vec![path.components().collect()];
    }
    let pattern = pattern.strip_suffix("/*").unwrap_or(pattern);
    let pattern = pattern.replace('[', "[[]").replace("**", "*");
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}

/// The words of `command` that may be paths outside `cwd`. For a glob, its directory.
pub fn named_in(command: &str, cwd: &Path, home: &Path) -> BTreeSet<PathBuf> {
    let separates = |next: char| next.is_whitespace() || "\"'`;&|<>()=,".contains(next);
    // A quoted path may hold spaces.
    let quoted = command.split(['"', '\'']).filter(|text| text.contains(' ') && text.len() < 1024);
    let path = |word: &str| {
        let word = if word.contains(['*', '?']) { directory(word).to_str()? } else { word };
        let in_home =
            ["~", "$HOME", "${HOME}"].iter().find_map(|it| Path::new(word).strip_prefix(it).ok());
        let leaves = word.starts_with('/') || word.contains("..");
        in_home.map(|rest| home.join(rest)).or_else(|| leaves.then(|| cwd.join(word)))
    };
    command.split(separates).chain(quoted).filter_map(path).take(MAX_NAMED_PATHS).collect()
}
