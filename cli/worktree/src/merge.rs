//! Merging a snapshot into the checkout, as one commit.
//!
//! The commit is made without touching any file. The checkout then moves to it by a fast-forward,
//! which git refuses whole if it would overwrite anything that is not committed.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use byleave_proto::v1::Conflict;

use crate::{
    Snapshot, Worktree,
    git::{self, Git},
};

/// What came of a merge that git could try.
#[derive(Debug, PartialEq)]
pub enum Merged {
    /// The checkout is at this commit, which holds the change.
    Commit(String),
    /// Nothing was changed.
    Conflict(Conflict),
}

impl Worktree {
    /// Merges exactly `snapshot`, whatever the worktree holds by now. A failure changes nothing.
    pub fn merge(&self, snapshot: &Snapshot, message: &str) -> Result<Merged> {
        let unresolved = snapshot.unresolved.join(", ");
        ensure!(unresolved.is_empty(), "the agent has left a conflict's markers in {unresolved}");
        let git = Git::at(self.checkout());
        let lock = File::open(git.text(&["rev-parse", "--absolute-git-dir"])?)?;
        lock.lock().context("cannot lock the checkout")?;
        let mut this = Self::open(&self.home, &self.top)?;
        let place = self.checkout().display();
        ensure!(
            git.branch().is_some_and(|branch| branch == snapshot.target),
            "{place} is not on the branch {}; switch it back, or review the change again",
            snapshot.target
        );
        let head = git.text(&["rev-parse", "HEAD"])?;
        if let Some((commit, tree)) = this.record.merging.clone() {
            if git.precedes(&commit, &head) && tree == snapshot.after {
                return this.finish(commit, snapshot);
            }
            adopt_written_files(&git, &head, &commit)?;
        }
        let tree = match merged_tree(&git, &head, snapshot)? {
            Ok(tree) => tree,
            Err(paths) => return Ok(Merged::Conflict(Conflict { commit: head, paths })),
        };
        if git.resolve("HEAD^{tree}").as_ref() == Some(&tree) {
            return this.finish(head, snapshot);
        }
        let sign = git.text(&["config", "--bool", "commit.gpgSign"]).is_ok_and(|on| on == "true");
        let sign = if sign { "--gpg-sign" } else { "--no-gpg-sign" };
        let commit = git.fed(&["commit-tree", sign, "-p", &head, &tree], message.as_bytes())?;
        this.record.merging = Some((commit.clone(), snapshot.after.clone()));
        this.save()?;
        let options = format!("branch.{}.mergeOptions=", snapshot.target);
        let mut forward = git.command(&["-c", &options, "merge", "--quiet", "--ff-only"]);
        forward.args([
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
            &commit,
        ]);
        // Should this process be killed, git goes on, and holds the lock until it is done.
        if let Err(error) = git::checked(forward.stdin(lock.try_clone()?)) {
            match error.to_string().split_once("would be overwritten by merge: ") {
                Some((_, rest)) => {
                    let files = rest.split(" Please ").next().unwrap_or(rest);
                    bail!(
                        "it would overwrite uncommitted work in {place} ({files}); commit or move that first"
                    )
                }
                None => return Err(error),
            }
        }
        this.finish(commit, snapshot)
    }

    fn finish(&mut self, commit: String, snapshot: &Snapshot) -> Result<Merged> {
        (self.record.base, self.record.merged_tree) =
            (commit.clone(), Some(snapshot.after.clone()));
        (self.record.merging, self.record.merged_id) = (None, snapshot.id());
        self.save().map(|()| Merged::Commit(commit))
    }
}

/// `head` with the snapshot's change, or the paths in conflict. Three commits that nothing refers
/// to give git the base, so that no history of the agent's takes part.
fn merged_tree(git: &Git, head: &str, snapshot: &Snapshot) -> Result<Result<String, Vec<String>>> {
    let commit = |tree: &str, parent: &[&str]| {
        let start = [
            "-c",
            "user.name=byleave",
            "-c",
            "user.email=",
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "-",
        ];
        git.text(&[&start, parent, &[tree]].concat())
    };
    let base = commit(&snapshot.before, &[])?;
    let ours = commit(&format!("{head}^{{tree}}"), &["-p", &base])?;
    let theirs = commit(&snapshot.after, &["-p", &base])?;
    let merge =
        ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours, &theirs];
    let output = git.command(&merge).output().context("cannot run git")?;
    let fields = git::fields(&output.stdout);
    let mut fields = fields.iter().map(|field| String::from_utf8_lossy(field).into_owned());
    match (output.status.code(), fields.next()) {
        (Some(0), Some(tree)) => Ok(Ok(tree)),
        (Some(1), Some(_)) => Ok(Err(fields.take(100).collect())),
        _ => {
            let said = String::from_utf8_lossy(&output.stderr);
            bail!(
                "merging needs git 2.38 or later, and git said: {}",
                said.lines().next().unwrap_or_default()
            )
        }
    }
}

/// After git itself was killed while it moved the checkout to `commit`: stages the files that it
/// had written, so that the next fast-forward does not take them for the person's work.
fn adopt_written_files(git: &Git, head: &str, commit: &str) -> Result<()> {
    if git.resolve(&format!("{commit}^")).as_deref() != Some(head) {
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    let top = git.text(&["rev-parse", "--show-toplevel"])?;
    let after = Git::at(top.as_ref()).with_index(scratch.path().join("index"));
    after.text(&["read-tree", commit])?;
    let _ = after.text(&["update-index", "-q", "--ignore-submodules", "--refresh"]);
    let others = after.fields(&["diff-files", "-z", "--name-only", "--ignore-submodules"])?;
    let staged = git.fields(&["diff-index", "-z", "--name-only", "--cached", head])?;
    let changed =
        git.fields(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", head, commit])?;
    let written = changed.iter().filter(|path| !others.contains(path) && !staged.contains(path));
    git.fed(&["update-index", "-z", "--add", "--replace", "--stdin"], &git::list(written)).map(drop)
}
