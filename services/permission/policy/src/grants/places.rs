//! Grants on paths. For a write, a wildcard stands for nothing hidden or that runs by itself.

use super::{PatternWidth, literal};
use crate::programs::forms::words::runs_by_itself;
use crate::{paths, wildcard};

/// Directories that hold the files of many unrelated programs.
const SHARED: &[&str] = &[
    "/",
    "/etc",
    "/usr",
    "/var",
    "/opt",
    "/private/etc",
    "~/.config",
    "~/.local",
    "~/.local/share",
    "~/.local/state",
    "~/Library",
    "~/Library/Application Support",
];

fn writes(surface: &str) -> bool {
    matches!(surface, "write" | "edit") || surface.ends_with("_write")
}

/// Whether a grant whose `pattern` matches `path` also covers it.
pub(super) fn admits(surface: &str, pattern: &str, path: &str) -> bool {
    if !writes(surface) {
        return true;
    }
    let pattern = paths::expand_home(pattern, "");
    // A write to a directory as a whole, as by `find . -delete`, reaches what is hidden in it.
    if runs_by_itself(path) || path.ends_with('/') {
        return pattern == literal(path);
    }
    let is_hidden = |name: &&str| name.starts_with('.');
    let spelt: Vec<_> = pattern.split('/').filter(is_hidden).collect();
    // Such a pattern has no directory, so it does not say which hidden ones hold the project.
    pattern.starts_with('*')
        || path.split('/').filter(is_hidden).enumerate().all(|(position, name)| {
            spelt.get(position).is_some_and(|own| wildcard::matches(own, name))
        })
}

pub(super) fn offer(
    surface: &str,
    path: &str,
    is_directory: bool,
    width: PatternWidth,
    home: &str,
) -> Option<String> {
    let directory = if is_directory { path } else { path.rsplit_once('/')?.0 };
    let short = paths::abbreviate_home(directory, home);
    let is_shared = directory.is_empty()
        || paths::below(directory, home).is_some()
        || SHARED.contains(&short.as_deref().unwrap_or(directory));
    let neighbours = literal(directory) + "/*";
    let exact = is_shared
        || width == PatternWidth::Exact
        || (width == PatternWidth::Narrow && !is_directory)
        || !admits(surface, &neighbours, path);
    let pattern = match exact {
        true => literal(path),
        false if is_directory && writes(surface) => literal(path) + "/",
        false => neighbours,
    };
    path.starts_with('/').then_some(pattern)
}
