//! Git worktrees. Nothing here forces git, so nothing uncommitted can be lost.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use byleave_disk::git;
use tokio::process::Command;

/// Where `checkout` lies within its repository, if it is in one that has a commit.
pub async fn place_in_repository(checkout: &Path) -> Result<Option<PathBuf>> {
    ensure!(
        checkout.is_dir(),
        "{} is gone; if it has moved, run `byleave project move`",
        checkout.display()
    );
    let is_bare = checkout.join("HEAD").is_file() && checkout.join("objects").is_dir();
    if !is_bare && !checkout.ancestors().any(|above| above.join(".git").exists()) {
        return Ok(None);
    }
    let within = run(checkout, &["rev-parse", "--show-prefix"]).await?;
    // A worktree would not hold a directory that has never been committed.
    let committed =
        run(checkout, &["rev-parse", "--quiet", "--verify", &format!("HEAD:{within}")]).await;
    Ok(committed.ok().map(|_| within.into()))
}

/// Makes `top` a worktree on `branch`, or finds that an earlier try has.
pub async fn add(checkout: &Path, top: &Path, branch: &str) -> Result<()> {
    if top.join(".git").exists() {
        return Ok(());
    }
    let top = top.to_str().context("the worktree's path is not UTF-8")?;
    let exists =
        run(checkout, &["rev-parse", "--quiet", "--verify", &format!("refs/heads/{branch}")]).await;
    if exists.is_err() {
        return run(checkout, &["worktree", "add", "--quiet", "-b", branch, top]).await.map(drop);
    }
    // git may still list a worktree that someone deleted by hand.
    let _ = run(checkout, &["worktree", "remove", top]).await;
    run(checkout, &["worktree", "add", "--quiet", top, branch]).await.map(drop)
}

/// Renames the branch of the worktree at `top`.
pub async fn rename_branch(top: &Path, from: &str, to: &str) -> Result<()> {
    run(top, &["branch", "--move", "--", from, to]).await.map(drop)
}

/// Points a repository's worktrees at the place that it has moved to.
pub async fn repair(checkout: &Path) -> Result<()> {
    match place_in_repository(checkout).await? {
        Some(_) => run(checkout, &["worktree", "repair"]).await.map(drop),
        None => Ok(()),
    }
}

/// What would be lost with the worktree at `top`, if anything.
pub async fn unsaved(top: &Path, spare_ignored: bool) -> Result<Option<&'static str>> {
    let status = run(
        top,
        &[
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--ignored",
            "--ignore-submodules=none",
        ],
    )
    .await?;
    // `status` does not look at files that are marked as unchanged.
    let files = run(top, &["ls-files", "-v"]).await?;
    Ok(if status.lines().any(|line| !line.starts_with("!!")) {
        Some("it has uncommitted changes")
    } else if files.lines().any(|line| !line.starts_with('H')) {
        Some("git is told not to look at some of its files")
    } else if spare_ignored && !status.is_empty() {
        Some("it has ignored files; --ignored removes those too")
    } else if run(top, &["symbolic-ref", "--quiet", "HEAD"]).await.is_err() {
        Some("its commits are on no branch")
    } else {
        None
    })
}

/// Removes a worktree. Its branch stays.
pub async fn remove(top: &Path) -> Result<()> {
    run(top, &["worktree", "remove", "."]).await.map(drop)
}

async fn run(dir: &Path, args: &[&str]) -> Result<String> {
    let output =
        Command::from(git::command(dir)).args(args).output().await.context("cannot run git")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git failed: {}",
        said.trim().lines().last().unwrap_or_default()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
