//! Removing a worktree, and what that would lose.

use anyhow::Result;

use crate::{Worktree, git::Git, record_name};

impl Worktree {
    /// What only this worktree and `branch` hold, a line for each. What its set-up made does not
    /// count, nor does the change with the id `discarded`.
    pub fn losses(&self, branch: &str, discarded: &str, with_ignored: bool) -> Result<Vec<String>> {
        let (git, snapshot, mut lost) = (self.git(), self.snapshot()?, Vec::new());
        if snapshot.id() != discarded {
            let files = self.files(&snapshot)?;
            lost.extend(
                files.iter().map(|file| format!("{} ({}, not merged)", file.path, file.change)),
            );
        }
        let text = |path: &[u8]| String::from_utf8_lossy(path).into_owned();
        let added = self.added_but_made(&snapshot.before)?;
        lost.extend(
            added
                .iter()
                .map(|path| format!("{} (added to git, though set-up made its place)", text(path))),
        );
        let edited = self
            .record
            .copies
            .iter()
            .filter(|(path, then)| self.modified(path).is_some_and(|now| now != **then));
        lost.extend(
            edited
                .filter(|_| with_ignored)
                .map(|(path, _)| format!("{path} (edited since it was copied)")),
        );
        let others = git.fields(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let nested = others.iter().filter(|path| path.ends_with(b"/") && !self.made(path));
        lost.extend(nested.map(|path| format!("{} (a repository of its own)", text(path))));
        for listed in git.fields(&["ls-files", "-z", "-v", "--stage"])? {
            let listed = text(&listed);
            let Some((head, path)) = listed.split_once('\t') else { continue };
            if head.contains(" 160000 ") && self.top.join(path).join(".git").exists() {
                lost.push(format!("{path} (a submodule)"));
            } else if !head.starts_with(['H', 'M']) && self.top.join(path).exists() {
                lost.push(format!("{path} (git is told not to look at it)"));
            }
        }
        let ignored = if with_ignored { self.ignored()? } else { Vec::new() };
        let ignored = ignored.iter().filter(|path| !self.made(path.as_bytes()));
        lost.extend(ignored.map(|path| format!("{path} (ignored by git)")));
        let tip = git.resolve(&format!("refs/heads/{branch}"));
        if tip.is_some_and(|tip| !git.precedes(&tip, "HEAD")) {
            lost.push(format!("the branch {branch}, whose commits the worktree has left"));
        }
        Ok(lost)
    }

    /// What would be lost with the worktree, even if its branch stays.
    pub fn unsaved(&self, with_ignored: bool) -> Result<Option<&'static str>> {
        let git = self.git();
        let losses = self.losses("", &self.snapshot()?.id(), with_ignored)?;
        let has = |kind: &str| losses.iter().any(|loss| loss.ends_with(kind));
        let staged = git.text(&["diff-index", "--cached", "--name-only", "HEAD"])?;
        let is_committed =
            staged.is_empty() && git.resolve("HEAD^{tree}") == Some(self.snapshot()?.after);
        Ok(if !is_committed || has("of its own)") || has("submodule)") {
            Some("it has uncommitted changes")
        } else if has("look at it)") {
            Some("git is told not to look at some of its files")
        } else if !losses.is_empty() {
            Some("it has ignored files; --ignored removes those too")
        } else if git.branch().is_none() {
            Some("its commits are on no branch")
        } else {
            None
        })
    }

    /// Removes the worktree with all that it holds, and then `branch` if one is given.
    pub fn remove(self, branch: Option<&str>) -> Result<()> {
        let git = Git::at(self.checkout());
        git.text(&["worktree", "remove", "--force", &self.top.to_string_lossy()])?;
        let Some(branch) = branch else { return Ok(()) };
        if git.resolve(&format!("refs/heads/{branch}")).is_some() {
            git.text(&["branch", "--quiet", "-D", "--", branch])?;
        }
        self.home.remove(&record_name(&self.top))
    }
}
