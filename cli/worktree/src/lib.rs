//! A run's git worktree: making it, reading its change, merging that, and removing it.
//!
//! This code runs outside the sandbox, on a tree that an agent controls. So git runs no hook, and
//! nothing here looks into a repository that is nested in the worktree.

mod copy;
mod git;
mod merge;
mod snapshot;
mod tidy;
mod tree;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use byleave_domain::ids;
use byleave_state::Home;
use serde::{Deserialize, Serialize};

use git::Git;

pub use merge::Merged;
pub use snapshot::Snapshot;

/// A worktree that byleave has made.
#[derive(Clone)]
pub struct Worktree {
    /// Its top directory.
    pub top: PathBuf,
    home: Home,
    record: Record,
}

/// What git does not know of a worktree. It is in the state directory, out of the agent's reach.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// The work tree that it was made from, and is merged into.
    checkout: PathBuf,
    /// The commit that it was made from, or else that of its last merge.
    base: String,
    /// The worktree's own tree at that merge.
    merged_tree: Option<String>,
    /// The id of the change that was merged then.
    merged_id: String,
    /// The id of the change that a person was last shown.
    shown_id: Option<String>,
    /// The commit and that tree of a merge that has begun.
    merging: Option<(String, String)>,
    /// The ignored paths that `copy` and `setup` made, once both are over.
    made: Option<Vec<String>>,
    /// Those of them that are copies, each with the time of its last change then.
    copies: BTreeMap<String, SystemTime>,
}

/// Where `checkout` lies within its repository, if it is in one that has a commit.
pub fn place_in_repository(checkout: &Path) -> Result<Option<PathBuf>> {
    ensure!(
        checkout.is_dir(),
        "{} is gone; if it has moved, run `byleave project move`",
        checkout.display()
    );
    let is_bare = checkout.join("HEAD").is_file() && checkout.join("objects").is_dir();
    if !is_bare && !checkout.ancestors().any(|above| above.join(".git").exists()) {
        return Ok(None);
    }
    let git = Git::at(checkout);
    let within = git.text(&["rev-parse", "--show-prefix"])?;
    // A worktree would not hold a directory that has never been committed.
    Ok(git.resolve(&format!("HEAD:{within}")).map(|_| within.into()))
}

/// Points a repository's worktrees at the place that it has moved to.
pub fn repair(checkout: &Path) -> Result<()> {
    match place_in_repository(checkout)? {
        Some(_) => Git::at(checkout).text(&["worktree", "repair"]).map(drop),
        None => Ok(()),
    }
}

/// Whether tracked files in `checkout` differ from its last commit.
pub fn has_uncommitted_changes(checkout: &Path) -> bool {
    let status = ["--no-optional-locks", "status", "--porcelain", "-uno", "--ignore-submodules"];
    Git::at(checkout).text(&status).is_ok_and(|listed| !listed.is_empty())
}

impl Worktree {
    /// Makes `top` a worktree of `checkout` on `branch`, or finds that an earlier try has.
    pub fn create(home: &Home, checkout: &Path, top: &Path, branch: &str) -> Result<Self> {
        let git = Git::at(checkout);
        if !top.join(".git").exists() {
            let path = top.to_str().context("the worktree's path is not UTF-8")?;
            if git.resolve(&format!("refs/heads/{branch}")).is_some() {
                // git may still list a worktree that someone deleted by hand.
                let _ = git.text(&["worktree", "remove", path]);
                git.without_filters().0.text(&["worktree", "add", "--quiet", path, branch])?;
            } else {
                let base = git.text(&["rev-parse", "HEAD"])?;
                let checkout = git
                    .text(&["rev-parse", "--show-toplevel"])
                    .map_or(checkout.into(), PathBuf::from);
                let record = Record { checkout, base: base.clone(), ..Record::default() };
                Self { top: top.into(), home: home.clone(), record }.save()?;
                git.text(&["worktree", "add", "--quiet", "-b", branch, path, &base])?;
            }
        }
        Self::open(home, top)
    }

    /// The worktree at `top`.
    pub fn open(home: &Home, top: &Path) -> Result<Self> {
        ensure!(top.join(".git").is_file(), "the worktree {} is gone", top.display());
        let (git, kept) = (Git::at(top), home.read(&record_name(top))?);
        let mut record = match &kept {
            Some(kept) => serde_json::from_str(kept).context("a worktree's record is damaged")?,
            // An agent may have worked in it, so it counts as set up.
            None => Record { made: Some(Vec::new()), ..Record::default() },
        };
        if !record.checkout.is_dir() {
            let listed = git.fields(&["worktree", "list", "--porcelain", "-z"])?;
            let main = listed.first().and_then(|first| first.strip_prefix(b"worktree "));
            record.checkout = git::path(main.context("git lists no checkout")?).into();
        }
        if record.base.is_empty() {
            let tip = Git::at(&record.checkout).text(&["rev-parse", "HEAD"])?;
            record.base = git.text(&["merge-base", &tip, "HEAD"])?;
        }
        Ok(Self { top: top.into(), home: home.clone(), record })
    }

    /// The work tree that it was made from.
    pub fn checkout(&self) -> &Path {
        &self.record.checkout
    }

    /// Whether its set-up is over, so that an agent may have changed it.
    pub fn is_set_up(&self) -> bool {
        self.record.made.is_some()
    }

    /// Notes that its set-up is over, and which ignored files that has left.
    pub fn finish_set_up(&mut self) -> Result<()> {
        let made = self.ignored()?;
        let copies = made.iter().filter(|path| self.checkout().join(path).is_file());
        self.record.copies =
            copies.filter_map(|path| Some((path.clone(), self.modified(path)?))).collect();
        self.record.made = Some(made);
        self.save()
    }

    /// Notes that a person has been shown the change with this id.
    pub fn mark_shown(&self, id: &str) -> Result<()> {
        let mut current = Self::open(&self.home, &self.top)?;
        current.record.shown_id = Some(id.to_owned());
        current.save()
    }

    /// The id of the change that a person was last shown.
    pub fn shown(&self) -> Option<&str> {
        self.record.shown_id.as_deref()
    }

    /// The commit that holds the change with this id, if it was the last to be merged.
    pub fn merged_as(&self, id: &str) -> Option<&str> {
        (self.record.merged_id == id).then_some(&self.record.base)
    }

    fn modified(&self, path: &str) -> Option<SystemTime> {
        self.top.join(path).symlink_metadata().ok()?.modified().ok()
    }

    /// Renames its branch.
    pub fn rename_branch(&self, from: &str, to: &str) -> Result<()> {
        self.git().text(&["branch", "--move", "--", from, to]).map(drop)
    }

    /// What git ignores in it. A directory stands for all that it holds, and ends in a slash.
    fn ignored(&self) -> Result<Vec<String>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let listed = self.git().fields(&list)?;
        let mut paths =
            Vec::from_iter(listed.iter().map(|it| String::from_utf8_lossy(it).into_owned()));
        // git also lists a directory that merely holds nothing but ignored files.
        let all = paths.clone();
        let holds_next = |dir: &String| {
            let next = all.get(all.partition_point(|path| path <= dir));
            dir.ends_with('/') && next.is_some_and(|next| next.starts_with(dir.as_str()))
        };
        paths.retain(|path| !holds_next(path));
        Ok(paths)
    }

    /// Whether its set-up made `path`.
    fn made(&self, path: &[u8]) -> bool {
        self.record.made.iter().flatten().any(|made| {
            path == made.as_bytes() || (made.ends_with('/') && path.starts_with(made.as_bytes()))
        })
    }

    fn git(&self) -> Git {
        Git::at(&self.top)
    }

    fn save(&self) -> Result<()> {
        std::fs::create_dir_all(self.home.path("worktrees"))?;
        self.home.write(&record_name(&self.top), &serde_json::to_string(&self.record)?)
    }
}

fn record_name(top: &Path) -> String {
    format!("worktrees/{}", ids::digest(&[&top.to_string_lossy()]))
}
