//! Snapshots and merges in real repositories that are out of the ordinary.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use byleave_state::Home;
use byleave_worktree::{Merged, Worktree};

/// A repository in `main`, and a worktree of it in `run`.
struct Desk {
    root: PathBuf,
    worktree: Worktree,
    _scratch: tempfile::TempDir,
}

fn sh(dir: &Path, script: &str) {
    let ran = Command::new("/bin/sh").args(["-ec", script]).current_dir(dir).output().unwrap();
    assert!(ran.status.success(), "{script}: {ran:?}");
}

impl Desk {
    fn new(script: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        sh(&root, "git init -q -b main main; cd main; git config user.name A; git config user.email a@example.com
            git config commit.gpgSign false; mkdir a b; echo 1 > a/x; echo 1 > b/y; git add .; git commit -qm One");
        sh(&root.join("main"), script);
        let home = Home::open(&root.join("state")).unwrap();
        let mut worktree =
            Worktree::create(&home, &root.join("main"), &root.join("run"), "byleave/run").unwrap();
        worktree.finish_set_up().unwrap();
        Self { root, worktree, _scratch: scratch }
    }

    /// The change after `script` has run in the worktree.
    fn after(&self, script: &str) -> Vec<String> {
        sh(&self.worktree.top, script);
        let files = self.worktree.files(&self.worktree.snapshot().unwrap()).unwrap();
        files.iter().map(|file| format!("{} {}", file.change, file.path)).collect()
    }

    fn merge(&self) -> anyhow::Result<Merged> {
        self.worktree.merge(&self.worktree.snapshot().unwrap(), "Merged")
    }
}

#[test]
fn a_sparse_checkout_deletes_nothing_and_a_link_can_replace_a_directory() {
    assert_eq!(Desk::new("git sparse-checkout set a").after("echo 2 > a/x"), ["modified a/x"]);
    assert_eq!(
        Desk::new("true").after("mv b c; ln -s c b"),
        ["added b", "deleted b/y", "added c/y"]
    );
}

#[test]
fn a_filter_cleans_a_changed_file_with_the_checkouts_script_and_never_the_agents() {
    let desk = Desk::new(
        "echo 'tr a-z A-Z' > clean.sh; echo '*.txt filter=loud' > .gitattributes; git add .
         git commit -qm Filter; git config filter.loud.clean 'sh clean.sh'",
    );
    assert_eq!(
        desk.after("echo 'touch ../ran; cat' > clean.sh; echo quiet > new.txt"),
        ["modified clean.sh", "added new.txt"]
    );
    let files = desk.worktree.files(&desk.worktree.snapshot().unwrap()).unwrap();
    assert!(files[1].patch.ends_with("+QUIET\n") && !desk.root.join("ran").exists(), "{files:?}");
}

#[test]
fn a_conflict_with_an_amended_base_clears_once_it_is_resolved_and_not_before() {
    let desk = Desk::new("echo 2 > a/x; git commit -qam Two");
    sh(&desk.root.join("main"), "echo 3 > a/x; git commit -qam Three --amend");
    desk.after("echo 4 > a/x; git commit -qam Four");
    assert!(
        matches!(desk.merge().unwrap(), Merged::Conflict(conflict) if conflict.paths == ["a/x"])
    );
    desk.after("git merge -q main || true");
    assert!(desk.merge().unwrap_err().to_string().contains("markers in a/x"));
    desk.after("echo 7 > a/x");
    assert!(matches!(desk.merge().unwrap(), Merged::Commit(_)));
    assert_eq!(fs::read_to_string(desk.root.join("main/a/x")).unwrap(), "7\n");
}
