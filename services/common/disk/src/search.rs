//! Walks a tree as a recursive read would, and finds the watched files that it would open.
//! The walk is ripgrep's own, so ignore files mean here what they mean there.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use byleave_proto::v1::{IgnoreFiles, Search, Symlinks};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::{WalkBuilder, overrides::OverrideBuilder, types::TypesBuilder};

use super::patterns::Patterns;

const MAX_ENTRIES: usize = 250_000;
/// For a slow disk, on which the entries alone would be no bound.
const MAX_TIME: Duration = Duration::from_secs(5);
const MAX_MATCHES: usize = 500;

/// Answers the searches of one call, which share its limits.
pub(super) struct Searcher {
    watched: Option<Patterns>,
    entries_left: usize,
    deadline: Instant,
}

impl Searcher {
    pub fn new(watched: &[String]) -> Self {
        let deadline = Instant::now() + MAX_TIME;
        Self { watched: Patterns::compile(watched), entries_left: MAX_ENTRIES, deadline }
    }

    /// The matches below `roots`, or `None` if they cannot all be found.
    pub fn find(&mut self, search: &Search, roots: &[String]) -> Option<Vec<String>> {
        let mut matches = Vec::new();
        for root in roots.iter().map(Path::new).filter(|root| root.is_dir()) {
            self.walk(search, root, &mut matches)?;
        }
        Some(matches)
    }

    fn walk(&mut self, search: &Search, root: &Path, matches: &mut Vec<String>) -> Option<()> {
        let watched = self.watched.as_ref()?;
        let (only, skipped) = (names(&search.only_names, true)?, names(&search.skip_names, false)?);
        let resolved_root = root.canonicalize().ok()?;
        // Where each directory above the current entry really is.
        let mut above = vec![resolved_root.clone()];
        for entry in walker(search, root)? {
            self.entries_left = self.entries_left.checked_sub(1)?;
            if Instant::now() > self.deadline || matches.len() > MAX_MATCHES {
                return None;
            }
            // What cannot be opened here, the agent's program cannot open either.
            let Some(entry) = entry.ok().filter(|entry| entry.depth() > 0) else { continue };
            let (name, is_link) = (entry.file_name(), entry.path_is_symlink());
            if is_link && search.symlinks() == Symlinks::Unspecified {
                continue;
            }
            above.truncate(entry.depth());
            let linked = is_link.then(|| entry.path().canonicalize().ok()).flatten();
            let leads_out = linked.as_ref().is_some_and(|to| !to.starts_with(&resolved_root));
            let resolved = linked.or_else(|| Some(above.last()?.join(name)))?;
            let is_match = if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                above.push(resolved);
                leads_out
            } else if (only.is_empty() || only.is_match(name)) && !skipped.is_match(name) {
                let below = entry.path().strip_prefix(root).ok()?;
                if search.symlinks() != Symlinks::Unspecified && splits_badly(below, watched) {
                    return None;
                }
                leads_out || watched.matches(&resolved) || watched.matches(entry.path())
            } else {
                false
            };
            if is_match {
                matches.push(entry.path().to_str()?.to_owned());
            }
        }
        Some(())
    }
}

fn walker(search: &Search, root: &Path) -> Option<ignore::Walk> {
    let mut overrides = OverrideBuilder::new(&search.cwd);
    for glob in &search.globs {
        overrides.add(glob).ok()?;
    }
    let mut types = TypesBuilder::new();
    if !search.types.is_empty() {
        types.add_defaults();
    }
    for name in &search.types {
        types.select(name);
    }
    let skipped = names(&search.skip_directories, false)?;
    let is_ripgrep = search.ignore_files() == IgnoreFiles::Ripgrep;
    let mut walk = WalkBuilder::new(root);
    walk.current_dir(PathBuf::from(&search.cwd))
        .standard_filters(search.ignore_files() != IgnoreFiles::Unspecified)
        .ignore(is_ripgrep)
        .hidden(search.skip_hidden)
        .follow_links(search.symlinks() == Symlinks::Follow)
        .max_depth(usize::try_from(search.max_depth).ok().filter(|depth| *depth > 0))
        .overrides(overrides.build().ok()?)
        .types(types.build().ok()?)
        .filter_entry(move |entry| {
            !(entry.file_type().is_some_and(|kind| kind.is_dir())
                && skipped.is_match(entry.file_name()))
        });
    if is_ripgrep {
        walk.add_custom_ignore_filename(".rgignore");
    }
    Some(walk.build())
}

fn names(globs: &[String], ignore_case: bool) -> Option<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(GlobBuilder::new(glob).case_insensitive(ignore_case).build().ok()?);
    }
    set.build().ok()
}

/// Whether `xargs` or a shell, splitting a listed name at its spaces, could name a watched file.
fn splits_badly(name: &Path, watched: &Patterns) -> bool {
    let name = name.to_string_lossy();
    let is_risky =
        |piece: &str| piece.starts_with(['/', '.']) || watched.matches(&Path::new("/").join(piece));
    name.split_once(char::is_whitespace).is_some_and(|(first, rest)| {
        watched.matches(&Path::new("/").join(first)) || rest.split_whitespace().any(is_risky)
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_tree_past_the_limit_has_no_answer() {
        let tree = tempfile::tempdir().unwrap();
        for name in ["a", "b", "c.env"] {
            fs::write(tree.path().join(name), "").unwrap();
        }
        let root = tree.path().to_str().unwrap().to_owned();
        let find = |entries_left| {
            Searcher { entries_left, ..Searcher::new(&["*.env".into()]) }
                .find(&Search::default(), std::slice::from_ref(&root))
        };
        assert_eq!(find(4), Some(vec![format!("{root}/c.env")]));
        assert_eq!(find(3), None);
    }
}
