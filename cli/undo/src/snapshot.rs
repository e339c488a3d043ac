//! Takes one snapshot: saves the files that differ from the index, a batch at a time.

use std::time::{Duration, Instant};

use byleave_domain::time::{self, Micros, SECOND};
use byleave_proto::v1::RunRules;
use byleave_sandbox::Rules;

use crate::{
    coverage::Coverage,
    denies::Denies,
    error::{Error, Result},
    git::TreeWriter,
    index::{Entry, Index},
    limits::{MAX_TREE_BYTES, TOO_MANY_BYTES},
    scan::{Cover, Scan, Scanner},
    store::Store,
    version::{Form, Kind},
    work_tree::{Content, WorkTree, join},
};

/// The most work that a killed hook loses.
const BATCH: Duration = Duration::from_secs(2);

pub struct Snapshot {
    pub index: Index,
    pub coverage: Coverage,
    pub empty_dirs: Vec<Vec<u8>>,
}

/// However near `deadline` is, it saves something, so that trying again always ends.
pub fn take(store: &Store, rules: &RunRules, cover: Cover, deadline: Instant) -> Result<Snapshot> {
    let (tree, old) = (WorkTree::open(&store.root)?, store.index());
    let compiled = Rules::compile(rules).map_err(|error| Error::Policy(error.to_string()))?;
    let (denies, state_dir) = (&Denies::new(&compiled, rules), store.home.dir());
    let scanner = Scanner { tree: &tree, index: &old, cover, denies, state_dir };
    let Scan { dirs, coverage, empty_dirs, .. } = scanner.scan()?;
    let mut index = Index { dirs, tree: old.tree.clone() };
    apply_limit(&mut index, cover)?;
    if index != old || index.files().any(|(_, file)| !file.is_saved) {
        let saved = save(store, &tree, &old, &mut index, deadline);
        if let Err(Error::Git { .. }) = saved {
            // The index may name a tree that git has lost.
            store.forget_index()?;
        }
        saved?;
    }
    Ok(Snapshot { index, coverage, empty_dirs })
}

/// A tree over the limit gets no first snapshot. If a turn takes it over, what the turn changed
/// within the limit can still be undone.
fn apply_limit(index: &mut Index, cover: Cover) -> Result<()> {
    let mut bytes = 0;
    let files = index.dirs.iter_mut().flat_map(|dir| &mut dir.files);
    for file in files.filter(|file| file.kind() == Kind::File) {
        match cover {
            Cover::Earlier(_) if file.is_saved => {}
            _ if bytes + file.stat.size <= MAX_TREE_BYTES => bytes += file.stat.size,
            Cover::Earlier(_) => file.set_kind(Kind::TooLarge),
            Cover::Current(_) => return Err(TOO_MANY_BYTES),
        }
    }
    Ok(())
}

fn save(
    store: &Store,
    tree: &WorkTree,
    old: &Index,
    index: &mut Index,
    deadline: Instant,
) -> Result<()> {
    let mut writer = store.git.edit(&index.tree)?;
    for dir in &old.dirs {
        let now = index.dir(&dir.path);
        for file in dir.files.iter().filter(|file| file.is_saved) {
            if !now.and_then(|now| now.file(&file.name)).is_some_and(|now| now.is_saved) {
                writer.remove(&join(&dir.path, &file.name), file.form());
            }
        }
    }
    loop {
        let is_done = add_batch(tree, &mut writer, index, deadline.min(Instant::now() + BATCH))?;
        index.tree = writer.finish()?;
        store.save_index(index)?;
        if is_done {
            return Ok(());
        } else if Instant::now() >= deadline {
            return Err(Error::Unfinished);
        }
        writer = store.git.edit(&index.tree)?;
    }
}

/// Adds unsaved files until `end`, and says whether that was all of them.
fn add_batch(
    tree: &WorkTree,
    writer: &mut TreeWriter,
    index: &mut Index,
    end: Instant,
) -> Result<bool> {
    let mut has_added = false;
    for dir in &mut index.dirs {
        for file in dir.files.iter_mut().filter(|file| !file.is_saved) {
            if has_added && Instant::now() >= end {
                return Ok(false);
            }
            has_added |= add(tree, writer, &join(&dir.path, &file.name), file)?;
        }
        // Any that is still unsaved has gone since the scan.
        dir.files.retain(|file| file.is_saved);
    }
    Ok(true)
}

fn add(tree: &WorkTree, writer: &mut TreeWriter, path: &[u8], file: &mut Entry) -> Result<bool> {
    let read_at = time::now();
    let content = match file.kind() {
        Kind::File | Kind::Link => tree.read(path)?,
        kind => Some(Content { kind, stat: file.stat, bytes: file.stat.summary() }),
    };
    let Some(Content { kind, stat, bytes }) = content else { return Ok(false) };
    writer.add(path, Form::new(kind, stat.mode), &bytes);
    file.set_kind(kind);
    (file.stat, file.is_saved) = (stat, true);
    file.is_recent = read_at.saturating_sub(stat.changed) < clock_tick(stat.changed);
    Ok(true)
}

/// How coarse the clock that gave this time may be. Some file systems count in steps of two seconds.
fn clock_tick(time: Micros) -> Micros {
    if time % SECOND == 0 { 3 * SECOND } else { SECOND / 20 }
}
