//! What `byleave diff` and `undo` call: one run's turns, in all the directories that it worked in.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use byleave_domain::time::{self, Micros};
use byleave_proto::v1::ChangedFile;
use byleave_state::Home;

use crate::{
    error::{Error, Result},
    git::Git,
    history::Step,
    patch,
    store::Store,
    turn::{self, End},
    undo::{self, Action, LaterEdits, Plan},
    version::Changes,
};

/// How long a command waits for a store, and for the snapshot of an open turn.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// The snapshots that this machine has of one run.
pub struct RunSnapshots {
    home: Home,
    run_id: String,
    roots: Vec<PathBuf>,
}

/// A turn that changed a file or made a commit.
pub struct Turn {
    /// Its place among those, from 1.
    pub number: usize,
    /// The directory that it worked in.
    pub dir: PathBuf,
    /// When its first snapshot was taken.
    pub started_at: Micros,
    /// If not, it is still at work or was cut short, and its changes may include a person's.
    pub reported_end: bool,
    /// Whether it made a commit, or went to another.
    pub committed: bool,
    /// Whether all its changes have been taken back.
    pub is_undone: bool,
    git: Git,
    step: Step,
}

/// What an undo did.
#[derive(Debug)]
pub struct Undone {
    /// The numbers of the turns that it took back. None if it took back an undo.
    pub turns: Vec<usize>,
    /// Whether those turns made commits, which it left.
    pub committed: bool,
    /// Each file by its absolute path, in order.
    pub files: Vec<(PathBuf, Action)>,
}

impl Turn {
    /// The files that it changed, in the order of their paths.
    pub fn files(&self) -> Result<impl Iterator<Item = Result<ChangedFile>>> {
        let changes = self.git.changes(&self.step.before, &self.step.after)?;
        let mut blobs = self.git.blobs()?;
        Ok(changes.into_iter().map(move |(path, change)| patch::diff(&mut blobs, &path, &change)))
    }
}

impl RunSnapshots {
    /// `None` if this machine has no snapshot of the run.
    pub fn find(home: &Home, run_id: &str) -> Option<Self> {
        let roots = Store::roots(home, Some(run_id));
        (!roots.is_empty()).then(|| Self { home: home.clone(), run_id: run_id.to_owned(), roots })
    }

    /// Its steps in one directory. A turn that is open counts as it stands, and stays open.
    fn steps(&self, root: &Path, deadline: Instant) -> Result<(Git, Vec<Step>)> {
        let store = Store::open(&self.home, root, deadline)?;
        let mut history = store.history(&self.run_id)?;
        if let Some(start) = history.open_turn() {
            let open = turn::so_far(&store, start, End::Unreported, deadline)?;
            history.steps.extend(open);
        }
        Ok((store.git.clone(), history.steps))
    }

    /// Each file that it changed, from before its first change to after its last.
    pub fn whole_change(&self) -> Result<Vec<ChangedFile>> {
        let (deadline, mut files) = (Instant::now() + PATIENCE, Vec::new());
        for root in &self.roots {
            let ((git, steps), mut whole) = (self.steps(root, deadline)?, Changes::new());
            for step in steps {
                for (path, change) in git.changes(&step.before, &step.after)? {
                    let after = change.after.clone();
                    whole.entry(path).or_insert(change).after = after;
                }
            }
            let mut blobs = git.blobs()?;
            for (path, change) in whole.iter().filter(|(_, it)| it.before != it.after) {
                files.push(patch::diff(&mut blobs, path, change)?);
            }
        }
        Ok(files)
    }

    /// Its turns, oldest first.
    pub fn turns(&self) -> Result<Vec<Turn>> {
        let (deadline, mut steps) = (Instant::now() + PATIENCE, Vec::new());
        for root in &self.roots {
            let (git, own) = self.steps(root, deadline)?;
            steps.extend(own.into_iter().map(|step| (step, root, git.clone())));
        }
        steps.sort_by_key(|(step, ..)| step.at);
        let undone = undone_turns(&Vec::from_iter(steps.iter().map(|(step, ..)| step)));
        let turns = steps.into_iter().filter(|(step, ..)| step.undo.is_none());
        let turns = turns.zip(1..).map(|((step, root, git), number)| Turn {
            number,
            dir: root.clone(),
            started_at: step.at,
            reported_end: step.unsure_after.is_none(),
            committed: step.moved_head,
            is_undone: undone.contains(&step.at),
            git,
            step,
        });
        Ok(turns.collect())
    }

    /// Takes back the turn numbered `from` and all after it. Without one, it takes back the last
    /// turn or undo that changed a file, or finishes an undo that was killed.
    pub fn undo(&self, from: Option<usize>, later_edits: &LaterEdits) -> Result<Undone> {
        let (deadline, mut places) = (Instant::now() + PATIENCE, Vec::new());
        for root in &self.roots {
            let store = Store::open(&self.home, root, deadline)?;
            let mut history = turn::end(&store, &self.run_id, End::Unreported, deadline)?;
            history.steps.last_mut().map_or(Ok(()), |step| undo::trim_unfinished(&store, step))?;
            places.push((store, history));
        }
        let mut steps = Vec::from_iter(places.iter().flat_map(|(_, history)| &history.steps));
        steps.sort_by_key(|step| step.at);
        let (at, since) = choose(&steps, from)?;
        let turns = steps.iter().filter(|step| step.undo.is_none()).zip(1..);
        let (turns, numbers): (Vec<&Step>, _) = turns.filter(|(step, _)| step.at >= since).unzip();
        let committed = turns.iter().any(|step| step.moved_head);

        let (mut plans, mut unapproved) = (Vec::new(), Vec::new());
        for (store, history) in &mut places {
            let steps = Vec::from_iter(history.steps.iter().filter(|step| step.at >= since));
            if !steps.is_empty() {
                let mut plan = Plan::new(store, &steps, later_edits)?;
                unapproved.append(&mut plan.unapproved);
                plans.push((plan, history));
            }
        }
        if !unapproved.is_empty() {
            return Err(Error::LaterEdits(unapproved));
        }
        let mut files = Vec::new();
        for (plan, history) in plans {
            files.extend(plan.apply(&self.run_id, history, (at, since))?);
        }
        files.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(Undone { turns: numbers, committed, files })
    }
}

/// The time of the undo, and that of the first of the ordered steps that it reverses.
fn choose(steps: &[&Step], from: Option<usize>) -> Result<(Micros, Micros)> {
    // Steps are ordered by their times, even if the clock has been set back.
    let now = time::now().max(steps.last().map_or(0, |step| step.at + 1));
    if let Some(number) = from {
        let mut turns = steps.iter().filter(|step| step.undo.is_none());
        let turn = number.checked_sub(1).and_then(|skipped| turns.nth(skipped));
        return turn.map(|turn| (now, turn.at)).ok_or(Error::NoSuchTurn(number));
    }
    let latest =
        steps.iter().rev().take_while(|step| step.at == steps.last().map_or(0, |it| it.at));
    for step in latest {
        if let Some(undo) = step.undo.filter(|undo| !undo.is_finished) {
            return Ok((step.at, undo.since));
        }
    }
    let last = steps.iter().rfind(|step| step.before != step.after);
    last.map(|step| (now, step.at)).ok_or(Error::NothingToUndo)
}

/// The times of the turns that are undone after all of the ordered steps.
fn undone_turns(steps: &[&Step]) -> BTreeSet<Micros> {
    let mut after_each: Vec<(Micros, BTreeSet<Micros>)> = Vec::new();
    for (step, undo) in steps.iter().filter_map(|step| Some((step, step.undo?))) {
        let earlier = after_each.iter().rfind(|(at, _)| *at < undo.since);
        let mut undone = earlier.map(|(_, undone)| undone.clone()).unwrap_or_default();
        let reversed =
            steps.iter().map(|step| step.at).filter(|at| (undo.since..step.at).contains(at));
        undone.extend(reversed.filter(|_| undo.is_whole));
        after_each.push((step.at, undone));
    }
    after_each.pop().map(|(_, undone)| undone).unwrap_or_default()
}
