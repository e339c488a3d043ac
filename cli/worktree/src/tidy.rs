//! Removing a worktree, and what that would lose.

use anyhow::Result;

use crate::{Snapshot, Worktree, git::Git, record_name};

/// Something that only a worktree holds.
struct Loss {
    path: String,
    kind: LossKind,
}

enum LossKind {
    AddedInSetUpsPlace,
    EditedCopy,
    Repository,
    Submodule,
    Unwatched,
    Ignored,
}

impl Loss {
    fn line(&self) -> String {
        let why = match self.kind {
            LossKind::AddedInSetUpsPlace => "added to git, though set-up made its place",
            LossKind::EditedCopy => "edited since it was copied",
            LossKind::Repository => "a repository of its own",
            LossKind::Submodule => "a submodule",
            LossKind::Unwatched => "git is told not to look at it",
            LossKind::Ignored => "ignored by git",
        };
        format!("{} ({why})", self.path)
    }
}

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
        lost.extend(self.left_out_of(&snapshot, with_ignored)?.iter().map(Loss::line));
        let tip = git.resolve(&format!("refs/heads/{branch}"));
        if tip.is_some_and(|tip| !git.precedes(&tip, "HEAD")) {
            lost.push(format!("the branch {branch}, whose commits the worktree has left"));
        }
        Ok(lost)
    }

    /// What would be lost with the worktree, even if its branch stays.
    pub fn unsaved(&self, with_ignored: bool) -> Result<Option<&'static str>> {
        let (git, snapshot) = (self.git(), self.snapshot()?);
        let losses = self.left_out_of(&snapshot, with_ignored)?;
        let has = |is_it: fn(&LossKind) -> bool| losses.iter().any(|loss| is_it(&loss.kind));
        let staged = git.text(&["diff-index", "--cached", "--name-only", "HEAD"])?;
        let is_committed = staged.is_empty() && git.resolve("HEAD^{tree}") == Some(snapshot.after);
        let has_repository = has(|kind| matches!(kind, LossKind::Repository | LossKind::Submodule));
        Ok(if !is_committed || has_repository {
            Some("it has uncommitted changes")
        } else if has(|kind| matches!(kind, LossKind::Unwatched)) {
            Some("git is told not to look at some of its files")
        } else if !losses.is_empty() {
            Some("it has ignored files; --ignored removes those too")
        } else if git.branch().is_none() {
            Some("its commits are on no branch")
        } else {
            None
        })
    }

    /// What the worktree holds that `snapshot` does not.
    fn left_out_of(&self, snapshot: &Snapshot, with_ignored: bool) -> Result<Vec<Loss>> {
        let (git, mut lost) = (self.git(), Vec::new());
        let mut lose = |path: &[u8], kind| {
            lost.push(Loss { path: String::from_utf8_lossy(path).into(), kind })
        };
        for path in self.added_but_made(&snapshot.before)? {
            lose(&path, LossKind::AddedInSetUpsPlace);
        }
        for (path, then) in self.record.copies.iter().filter(|_| with_ignored) {
            if self.modified(path).is_some_and(|now| now != *then) {
                lose(path.as_bytes(), LossKind::EditedCopy);
            }
        }
        for path in git.fields(&["ls-files", "-z", "--others", "--exclude-standard"])? {
            if path.ends_with(b"/") && !self.made(&path) {
                lose(&path, LossKind::Repository);
            }
        }
        for listed in git.fields(&["ls-files", "-z", "-v", "--stage"])? {
            let listed = String::from_utf8_lossy(&listed);
            let Some((head, path)) = listed.split_once('\t') else { continue };
            if head.contains(" 160000 ") && self.top.join(path).join(".git").exists() {
                lose(path.as_bytes(), LossKind::Submodule);
            } else if !head.starts_with(['H', 'M']) && self.top.join(path).exists() {
                lose(path.as_bytes(), LossKind::Unwatched);
            }
        }
        let ignored = if with_ignored { self.ignored()? } else { Vec::new() };
        for path in ignored.iter().map(String::as_bytes).filter(|path| !self.made(path)) {
            lose(path, LossKind::Ignored);
        }
        Ok(lost)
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
