//! A worktree's files as a git tree, as `git add -A` would have them.
//!
//! That command itself would run `git status` in each nested repository, under that one's settings.

use std::{collections::HashMap, fs, path::Path};

use anyhow::Result;

use crate::{
    Worktree,
    git::{self, Git},
};

const UPDATE: [&str; 7] = [
    "update-index",
    "-z",
    "--add",
    "--remove",
    "--replace",
    "--ignore-skip-worktree-entries",
    "--stdin",
];

impl Worktree {
    /// The tree of its files. `base` is the one that it will be compared with.
    pub(crate) fn tree(&self, base: &str) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        let own =
            self.git().text(&["rev-parse", "--path-format=absolute", "--git-path", "index"])?;
        let (git, filters) = self.git().with_index(index.clone()).without_filters();
        // A copy spares git from reading each file. With the index's time, it knows which to doubt.
        match fs::metadata(&own).and_then(|it| it.modified()) {
            Ok(written) => {
                fs::copy(&own, &index)?;
                fs::File::open(&index)?.set_modified(written)?;
            }
            Err(_) => drop(git.text(&["read-tree", "HEAD"])?),
        }
        // What set-up made stays out, even if the agent has stopped ignoring it.
        let (tracked, made) = (
            git.fields(&["ls-files", "-z", "--cached", "--deduplicate"])?,
            self.added_but_made(base)?,
        );
        let mut links = HashMap::new();
        let (gone, kept): (Vec<_>, Vec<_>) = tracked.iter().partition(|path| {
            let mut dirs = git::path(path).ancestors().skip(1);
            let mut is_link = |dir: &Path| {
                *links.entry(dir.to_owned()).or_insert_with(|| self.top.join(dir).is_symlink())
            };
            made.contains(path) || dirs.any(&mut is_link)
        });
        git.fed(&["update-index", "-z", "--force-remove", "--stdin"], &git::list(gone))?;
        git.fed(&UPDATE, &git::list(kept))?;
        let added = git.fields(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        git.fed(
            &UPDATE,
            &git::list(added.iter().filter(|path| !path.ends_with(b"/") && !self.made(path))),
        )?;
        if !filters.is_empty() {
            self.filter_in_checkout(&git, base, &filters)?;
        }
        git.text(&["write-tree"])
    }

    /// The files that the agent has added to git, among those that set-up made.
    pub(crate) fn added_but_made(&self, base: &str) -> Result<Vec<Vec<u8>>> {
        let added = ["diff-index", "-z", "--cached", "--name-only", "--diff-filter=A", base];
        Ok(self.git().fields(&added)?.into_iter().filter(|path| self.made(path)).collect())
    }

    /// Has the checkout's filters, with the checkout's scripts, clean each changed file that has one.
    fn filter_in_checkout(&self, git: &Git, base: &str, filters: &[String]) -> Result<()> {
        let checkout = Git::at(self.checkout());
        let changed =
            git.fields(&["diff-index", "-z", "--cached", "--name-only", "--diff-filter=d", base])?;
        let attributes =
            checkout.fed(&["check-attr", "-z", "--stdin", "filter"], &git::list(&changed))?;
        for entry in Vec::from_iter(attributes.split('\0')).chunks_exact(3) {
            let &[path, _, filter] = entry else { continue };
            let file = self.top.join(path);
            if !filters.iter().any(|name| name == filter) || file.is_symlink() || !file.is_file() {
                continue;
            }
            let blob = checkout
                .fed(&["hash-object", "-w", "--stdin", "--path", path], &fs::read(file)?)?;
            let staged = git.text(&["--literal-pathspecs", "ls-files", "--stage", "--", path])?;
            let mode = staged.split(' ').next().unwrap_or_default();
            git.text(&["update-index", "--cacheinfo", mode, &blob, path])?;
        }
        Ok(())
    }
}
