//! Deletes the snapshots of runs that have been quiet for long.

use std::{
    collections::BTreeSet,
    fs,
    time::{Duration, Instant},
};

use byleave_domain::time::{self, DAY, Micros};
use byleave_state::Home;

use crate::{
    error::{Error, Result},
    history::History,
    marker, records,
    store::{self, Store},
    turn,
};

/// With more packs than this, a store is packed anew even if nothing was deleted.
const MAX_PACKS: usize = 100;

/// How long `prune` waits for a store that is in use.
const PATIENCE: Duration = Duration::from_secs(60);

/// Deletes the snapshots of the runs that have taken none since `before`, and counts those runs.
pub fn prune(home: &Home, before: Micros) -> Result<usize> {
    sweep(home, before, true)
}

/// The same at most once a day, passing over a store in use and not waiting for git.
pub fn daily(home: &Home, before: Micros) -> Result<()> {
    let stamp = records::path(home, "pruned");
    let is_due = records::modified(&stamp).is_none_or(|at| (time::now() - at).abs() > DAY);
    if is_due && records::path(home, "").exists() {
        records::write(&stamp, b"")?;
        sweep(home, before, false)?;
    }
    Ok(())
}

fn sweep(home: &Home, before: Micros, wait: bool) -> Result<usize> {
    let (mut runs, mut failure) = (BTreeSet::new(), None);
    for root in Store::roots(home, None) {
        let deadline = Instant::now() + if wait { PATIENCE } else { Duration::ZERO };
        match Store::open(home, &root, deadline).and_then(|it| sweep_store(it, before, wait)) {
            Ok(deleted) => runs.extend(deleted),
            Err(Error::Unfinished) if !wait => {}
            Err(error) => failure = Some(error),
        }
    }
    for dir in records::list(&records::path(home, store::TRASH)) {
        // Another process may be removing it too. What is left goes next time.
        let _ = fs::remove_dir_all(dir);
    }
    for marker in records::list(&records::path(home, marker::FOLDER)) {
        if records::modified(&marker).is_some_and(|at| at < before) {
            records::remove(&marker)?;
        }
    }
    failure.map_or(Ok(runs.len()), Err)
}

/// Returns the ids of the runs that it deleted.
fn sweep_store(store: Store, before: Micros, wait: bool) -> Result<Vec<String>> {
    let (mut kept, mut deleted) = (BTreeSet::new(), Vec::new());
    for file in store.history_files() {
        let is_old = records::modified(&file).is_some_and(|at| at < before);
        let history: History = match records::read(&file) {
            Err(_) if is_old => History::default(),
            history => history?.unwrap_or_default(),
        };
        let marker = history.open_turn().map(|start| turn::marker_of(&store, start));
        let last_call = marker.as_ref().and_then(|(marker, turn)| marker.last_call(turn));
        if !is_old || last_call.is_some_and(|at| at >= before) {
            kept.extend(history.trees());
            continue;
        }
        marker.map_or(Ok(()), |(marker, turn)| marker.remove(&turn))?;
        records::remove(&file)?;
        deleted.extend(history.latest.map(|turn| turn.rules.run_id));
    }
    // With no history, the index is that of a first snapshot which is not finished yet.
    if kept.is_empty() && (!deleted.is_empty() || store.index_saved_at() < Some(before)) {
        store.delete()?;
    } else if !deleted.is_empty() || store.git.packs() > MAX_PACKS {
        kept.insert(store.index().tree);
        store.keep_only(&kept, wait)?;
    }
    Ok(deleted)
}
