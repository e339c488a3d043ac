//! Which files git tracks.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use byleave_proto::v1::{PathFact, PathKind};

use super::{git, patterns::Patterns};

/// Each repository costs a process. Files in further ones count as untracked, which is stricter.
const MAX_REPOSITORIES: usize = 16;

/// The resolved paths of the files among `found` that match `patterns` and that git tracks.
pub(super) fn among(found: &[PathFact], patterns: &[String]) -> BTreeSet<String> {
    let mut files = found.iter().filter(|fact| fact.kind() == PathKind::File).peekable();
    let patterns = files.peek().and_then(|_| Patterns::compile(patterns));
    let mut by_repository: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for file in files.map(|fact| Path::new(&fact.resolved)) {
        if patterns.as_ref().is_some_and(|patterns| patterns.matches(file))
            && let Some(root) = file.ancestors().find(|above| above.join(".git").exists())
        {
            by_repository.entry(root).or_default().push(file);
        }
    }
    let repositories = by_repository.into_iter().take(MAX_REPOSITORIES);
    repositories.filter_map(|(root, files)| list(root, &files)).flatten().collect()
}

/// The absolute paths of the tracked files under `root`: those among `files`, or with none, all.
pub fn list(root: &Path, files: &[&Path]) -> Option<Vec<String>> {
    let mut git = git::command(root);
    git.args(["--literal-pathspecs", "ls-files", "-z", "--"]).args(files);
    let output = git.output().ok().filter(|output| output.status.success())?;
    let absolute = |name| root.join(name).to_string_lossy().into_owned();
    Some(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(absolute).collect())
}
