//! Copying a checkout's ignored files into a new worktree.

use std::{fs, os::unix::fs::symlink, path::Path};

use anyhow::{Context, Result, ensure};

use crate::{
    Worktree,
    git::{self, Git},
};

impl Worktree {
    /// Copies the ignored files that a path or a glob names, from the project's place `within` its
    /// repository. No other file is copied, since it would become part of the run's change.
    pub fn copy_ignored(&self, within: &Path, pattern: &str) -> Result<()> {
        let (from, to) = (self.checkout().join(within), self.top.join(within));
        let is_inside =
            Path::new(pattern).is_relative() && !pattern.split('/').any(|part| part == "..");
        ensure!(is_inside, "it is not a path within the project");
        let named = format!(":(glob){pattern}");
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", &named];
        let files = Git::at(&from).fields(&list)?;
        ensure!(!files.is_empty(), "{} has no such file that git ignores", from.display());
        // git names a nested repository, and not its files.
        for file in files.iter().filter(|file| !file.ends_with(b"/")).map(|file| git::path(file)) {
            copy(&from.join(file), &to.join(file), &self.top)
                .with_context(|| format!("cannot copy {}", file.display()))?;
        }
        Ok(())
    }
}

fn copy(from: &Path, to: &Path, top: &Path) -> Result<()> {
    let parent = to.parent().unwrap_or(top);
    let is_link = |dir: &Path| dir.is_symlink();
    ensure!(!parent.ancestors().take_while(|dir| *dir != top).any(is_link), "a link is in its way");
    fs::create_dir_all(parent)?;
    match fs::read_link(from) {
        _ if to.symlink_metadata().is_ok() => {}
        Ok(target) => symlink(target, to)?,
        Err(_) => drop(fs::copy(from, to)?),
    }
    Ok(())
}
