//! A worktree's change, committed or not, as two git trees.

use std::{
    io::{self, BufRead, BufReader, Read},
    process::Stdio,
};

use anyhow::{Context, Result};
use byleave_domain::ids;
use byleave_proto::v1::ChangedFile;
use byleave_undo::patch::{self, MAX_TEXT_BYTES, Side};

use crate::{
    Worktree,
    git::{self, Git},
};

const SUBMODULE: &str = "160000";

/// A worktree's change at one moment. Nothing that happens later alters it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub(crate) before: String,
    pub(crate) after: String,
    pub(crate) unresolved: Vec<String>,
    /// The branch that it would be merged into, or nothing.
    pub target: String,
}

impl Snapshot {
    /// The same for the same change.
    pub fn id(&self) -> String {
        ids::derived("change", &[&self.before, &self.after])
    }

    /// Whether nothing has changed.
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }
}

impl Worktree {
    /// All that it has and its checkout was not given yet. Its own index stays as it is.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let target = Git::at(self.checkout()).branch().unwrap_or_default();
        let before = self.base_tree()?;
        let after = self.tree(&before)?;
        Ok(Snapshot { unresolved: self.unresolved(&after)?, before, after, target })
    }

    /// The base moves on when the agent merges newer commits of the checkout into its branch.
    fn base_tree(&self) -> Result<String> {
        let (git, record) = (self.git(), &self.record);
        let tip = Git::at(self.checkout()).resolve("HEAD");
        let heads = ["HEAD", "MERGE_HEAD"].map(|name| git.resolve(name));
        let newer = tip.and_then(|tip| {
            let heads = heads.iter().flatten().map(String::as_str);
            let shared =
                git.text(&Vec::from_iter(["merge-base", &tip].into_iter().chain(heads))).ok()?;
            // The person may have amended the base or rebased it since.
            let is_older = shared != record.base && git.precedes(&shared, &record.base);
            (!is_older).then_some(shared)
        });
        let tree = |name: &String| git.resolve(&format!("{name}^{{tree}}"));
        let mut candidates = newer.iter().chain(&record.merged_tree).chain([&record.base]);
        candidates.find_map(tree).context("the commit that the worktree was made from is gone")
    }

    /// The files in conflict that still have git's markers in `tree`.
    fn unresolved(&self, tree: &str) -> Result<Vec<String>> {
        let git = self.git();
        let unmerged = git.fields(&[
            "diff-index",
            "-z",
            "--cached",
            "--name-only",
            "--diff-filter=U",
            "HEAD",
        ])?;
        let paths = unmerged.iter().map(|path| String::from_utf8_lossy(path).into_owned());
        let has_markers = |path: &String| {
            let text =
                git.text(&["cat-file", "blob", &format!("{tree}:{path}")]).unwrap_or_default();
            text.lines().any(|line| line.starts_with("<<<<<<< "))
        };
        Ok(paths.filter(has_markers).collect())
    }

    /// The files of `snapshot`, in the order of their paths.
    pub fn files(&self, snapshot: &Snapshot) -> Result<Vec<ChangedFile>> {
        let (git, Snapshot { before, after, .. }) = (self.git(), snapshot);
        let compare =
            ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after];
        let listed = git.fields(&compare)?;
        let entries = Vec::from_iter(listed.chunks_exact(2).filter_map(entry));
        let blobs = entries.iter().flat_map(|(_, sides)| sides.iter().flatten());
        let blobs = blobs.filter(|(mode, _)| mode != SUBMODULE).map(|(_, id)| format!("{id}\n"));
        let mut read = git.command(&["cat-file", "--batch"]);
        read.stdin(git::file_of(String::from_iter(blobs).as_bytes())?).stdout(Stdio::piped());
        let mut reading = read.spawn().context("cannot run git")?;
        let mut output = BufReader::new(reading.stdout.take().context("git has no output")?);
        let mut side = |(mode, id): (String, String)| {
            let bytes = match mode.as_str() {
                SUBMODULE => format!("Subproject commit {id}\n").into_bytes(),
                _ => next_blob(&mut output)?,
            };
            anyhow::Ok(Side { mode, id, bytes, unsaved: None })
        };
        let files = entries.into_iter().map(|(path, [old, new])| {
            let old = old.map(&mut side).transpose()?;
            Ok(patch::between(&path, old, new.map(&mut side).transpose()?))
        });
        let files = files.collect();
        drop(output);
        reading.wait()?;
        files
    }
}

/// A path, with its mode and id on each side that has it.
type Entry = (Vec<u8>, [Option<(String, String)>; 2]);

fn entry(fields: &[Vec<u8>]) -> Option<Entry> {
    let [head, path] = fields else { return None };
    let words = Vec::from_iter(str::from_utf8(head).ok()?.trim_start_matches(':').split(' '));
    let [old_mode, new_mode, old, new, ..] = words[..] else { return None };
    let side = |mode: &str, id: &str| (mode != "000000").then(|| (mode.to_owned(), id.to_owned()));
    Some((path.clone(), [side(old_mode, old), side(new_mode, new)]))
}

/// Of a file that is too large to compare, only enough to show that.
fn next_blob(output: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut head = String::new();
    output.read_line(&mut head)?;
    let size = head.trim().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok());
    let size = size.context("git has lost a file of the change")?;
    let (mut bytes, kept) = (Vec::new(), size.min(MAX_TEXT_BYTES as u64 + 1));
    output.by_ref().take(kept).read_to_end(&mut bytes)?;
    io::copy(&mut output.by_ref().take(size - kept + 1), &mut io::sink())?;
    Ok(bytes)
}
