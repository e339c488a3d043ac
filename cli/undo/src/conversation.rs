//! What the hook and the runner call: a snapshot before a turn's first change, and one at its end.

use std::{path::Path, time::Instant};

use byleave_domain::time;
use byleave_proto::v1::RunRules;
use byleave_state::{Home, Settings};

use crate::{
    error::{Error, Result},
    git,
    marker::{Marker, OpenTurn},
    prune,
    repository::{Repository, is_project},
    store::Store,
    turn::{self, End},
};

/// For how long a conversation's calls ask after its directory proved too large.
const REFUSAL: time::Micros = 60 * 60 * time::SECOND;

/// The snapshots of one conversation. Its methods block, and any number of processes may call them
/// at once.
pub struct Conversation {
    home: Home,
    marker: Marker,
}

impl Conversation {
    /// `id` is any name that is the same at a turn's tool calls and at its ends: the session's id
    /// under a runner, and else the host's own id for the conversation.
    pub fn new(home: &Home, id: &str) -> Self {
        Self { home: home.clone(), marker: Marker::of(home, id) }
    }

    /// Whether a call in `dir` can have a snapshot: git is installed, and `dir` is in a git work
    /// tree or in byleave's `work_dir`. It starts no process.
    pub fn can_snapshot(&self, settings: &Settings, dir: &Path) -> bool {
        let Ok(dir) = dir.canonicalize() else { return false };
        let is_scratch = || {
            let work_dir = settings.work_dir(&self.home).canonicalize();
            work_dir.is_ok_and(|work_dir| dir.starts_with(&work_dir) && dir != work_dir)
        };
        (Repository::holding(&dir).is_some() || is_scratch())
            && git::program(&dir).is_some()
            && !self.marker.was_refused_within(REFUSAL)
    }

    /// Snapshots the run's directory, unless this turn has a snapshot. Deny the call if it fails.
    ///
    /// What was saved by `deadline` is kept, and the next call goes on from there.
    pub fn before_call(&self, rules: &RunRules, deadline: Instant) -> Result<()> {
        let dir = Path::new(rules.place.as_ref().map_or("", |place| &place.run_dir));
        let root = dir.canonicalize().map_err(Error::at("read", dir))?;
        let this = OpenTurn { run_id: rules.run_id.clone(), root };
        match self.marker.read() {
            Some(open) if open == this => return self.marker.touch(),
            // The run has moved. The old directory's turn can also be closed later.
            Some(_) => _ = self.end_turn(End::Reported, deadline),
            None => {}
        }
        let begun = match is_project(&this.root) {
            true => self.begin_turn(&this, rules, deadline),
            false => Err(Error::NotAProject(this.root)),
        };
        if matches!(begun, Err(Error::NotAProject(_) | Error::TooLarge(_))) {
            self.marker.refuse()?;
        }
        begun
    }

    /// Call it when a turn begins, before any of its tool calls. It closes a turn that never
    /// reported its end. A failure need not stop the turn.
    pub fn turn_began(&self, deadline: Instant) -> Result<()> {
        self.end_turn(End::Unreported, deadline)
    }

    /// Call it when a turn or the session ends, or the host has been stopped. Once a day it also
    /// prunes. A failure need not hold the turn.
    pub fn turn_ended(&self, settings: &Settings, deadline: Instant) -> Result<()> {
        let ended = self.end_turn(End::Reported, deadline);
        let pruned = match time::Micros::from(settings.snapshot_days) {
            0 => Ok(()),
            days => prune::daily(&self.home, time::now() - days * time::DAY),
        };
        ended.and(pruned)
    }

    fn begin_turn(&self, this: &OpenTurn, rules: &RunRules, deadline: Instant) -> Result<()> {
        let store = Store::open(&self.home, &this.root, deadline)?;
        // Another hook may have held the lock to take the same snapshot.
        if self.marker.read().as_ref() != Some(this) {
            turn::begin(&store, &self.marker, rules, deadline)?;
            self.marker.write(this)?;
        }
        Ok(())
    }

    fn end_turn(&self, end: End, deadline: Instant) -> Result<()> {
        let Some(open) = self.marker.read() else { return Ok(()) };
        let store = Store::open(&self.home, &open.root, deadline);
        let ended = store.and_then(|store| turn::end(&store, &open.run_id, end, deadline));
        // Even after a failure, the next turn must not count on this one's snapshot.
        self.marker.remove(&open).and(ended.map(drop))
    }
}
