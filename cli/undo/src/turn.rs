//! A turn's two snapshots.

use std::{collections::HashSet, time::Instant};

use byleave_domain::time::{self, Micros, SECOND};
use byleave_proto::v1::RunRules;

use crate::{
    error::{Error, Result},
    git::EMPTY_TREE,
    history::{History, Step, TurnStart},
    index::Index,
    marker::{Marker, OpenTurn},
    repository::Repository,
    scan::Cover,
    snapshot::{self, Snapshot},
    store::Store,
    work_tree::{WorkTree, join},
};

/// How long after its last call a turn that never reported its end is taken to have been at work.
const LAST_CALL: Micros = 3 * SECOND;

/// How a turn's end became known.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// As it happened.
    Reported,
    /// Later, so a person may have edited files since.
    Unreported,
}

/// Takes a turn's first snapshot, after closing any turn that the run has open here.
pub fn begin(store: &Store, marker: &Marker, rules: &RunRules, deadline: Instant) -> Result<()> {
    let mut history = end(store, &rules.run_id, End::Unreported, deadline)?;
    // Steps are ordered by their times, even if the clock has been set back.
    let at = time::now().max(history.steps.last().map_or(0, |step| step.at + 1));
    let earlier = history.latest.take();
    let kept = earlier.as_ref().map_or(&[][..], |turn| &turn.coverage.kept);
    let mut taken = snapshot::take(store, rules, Cover::Current(kept), deadline)?;
    // What the run's last turn found stays covered, whatever has been ignored since.
    if let Some(earlier) = earlier
        && earlier.coverage.ignore_files != taken.coverage.ignore_files
    {
        let kept = Vec::from_iter(store.git.changes(EMPTY_TREE, &earlier.tree)?.into_keys());
        taken = snapshot::take(store, rules, Cover::Current(&kept), deadline)?;
    }
    let Snapshot { index, coverage, empty_dirs } = taken;
    history.latest = Some(TurnStart {
        at,
        inodes: index.files().map(|(_, file)| file.stat.inode).collect(),
        tree: index.tree,
        head: head(store),
        marker: marker.name.clone(),
        rules: rules.clone(),
        coverage,
        empty_dirs,
        is_open: true,
    });
    store.save_history(&rules.run_id, &history)
}

/// Closes the run's open turn, if it has one, and returns its history.
pub fn end(store: &Store, run_id: &str, end: End, deadline: Instant) -> Result<History> {
    let mut history = store.history(run_id)?;
    if let Some(start) = history.latest.as_mut().filter(|turn| turn.is_open) {
        history.steps.extend(so_far(store, start, end, deadline)?);
        let (marker, turn) = marker_of(store, start);
        marker.remove(&turn)?;
        (start.is_open, start.inodes) = (false, Vec::new());
        store.save_history(run_id, &history)?;
    }
    Ok(history)
}

/// What an open turn has changed, if anything.
pub fn so_far(
    store: &Store,
    start: &TurnStart,
    end: End,
    deadline: Instant,
) -> Result<Option<Step>> {
    let taken = snapshot::take(store, &start.rules, Cover::Earlier(&start.coverage), deadline);
    let after = match taken {
        Err(Error::Gone(_)) => return Ok(None),
        taken => taken?.index,
    };
    let last_call = || {
        let (marker, turn) = marker_of(store, start);
        marker.last_call(&turn).unwrap_or(start.at)
    };
    let step = Step {
        at: start.at,
        before: start.tree.clone(),
        moved_in: moved_in(store, start, &after)?,
        after: after.tree,
        moved_head: head(store) != start.head,
        unsure_after: (end == End::Unreported).then(|| last_call() + LAST_CALL),
        empty_dirs: start.empty_dirs.clone(),
        undo: None,
    };
    Ok((step.before != step.after || step.moved_head).then_some(step))
}

fn moved_in(store: &Store, start: &TurnStart, after: &Index) -> Result<Vec<Vec<u8>>> {
    if after.tree == start.tree {
        return Ok(Vec::new());
    }
    let (tree, known) = (WorkTree::open(&store.root)?, HashSet::<&u64>::from_iter(&start.inodes));
    let unknown = after.files().filter(|(_, file)| !known.contains(&file.stat.inode));
    let paths = unknown.map(|(dir, file)| join(&dir.path, &file.name));
    Ok(paths.filter(|path| tree.made_at(path).is_some_and(|at| at < start.at)).collect())
}

pub fn marker_of(store: &Store, start: &TurnStart) -> (Marker, OpenTurn) {
    let turn = OpenTurn { run_id: start.rules.run_id.clone(), root: store.root.clone() };
    (Marker::named(&store.home, &start.marker), turn)
}

fn head(store: &Store) -> String {
    Repository::holding(&store.root).map(|repository| repository.head()).unwrap_or_default()
}
