//! Reverses the steps of a history from some time on.
//!
//! The files as they are go into a step of their own before any is touched. That makes an undo
//! reversible, and lets one that was killed be finished.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use byleave_domain::time::Micros;

use crate::{
    error::Result,
    git::EMPTY_TREE,
    history::{History, Step, Undo},
    store::Store,
    version::{Change, Changes, Form, Version},
    work_tree::{Content, Stat, WorkTree},
};

/// What to do with files that were edited after the turn.
pub enum LaterEdits {
    /// Overwrite these, and change nothing at all if there are others.
    OverwriteOnly(Vec<PathBuf>),
    /// Overwrite them all.
    Overwrite,
    /// Leave them, and undo the rest.
    Keep,
}

/// What an undo did with one file.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// It has its earlier content again.
    Restored,
    /// It did not exist before.
    Removed,
    /// It was left on purpose, for this reason.
    Kept(String),
    /// It could not be put back, for this reason.
    Failed(String),
}

/// The net change of several steps to one file.
#[derive(Default)]
struct Net {
    change: Change,
    /// Whether someone edited it between two of them.
    has_gap: bool,
    unsure_after: Option<Micros>,
    /// Whether it was moved here, as from an ignored place, so that it may be the only copy.
    was_moved_in: bool,
}

/// An undo in one work tree, before any file is touched.
pub struct Plan<'a> {
    store: &'a Store,
    tree: WorkTree,
    /// From each file as it is to what it will be.
    changes: Changes,
    seen: BTreeMap<Vec<u8>, Stat>,
    left: Vec<(PathBuf, Action)>,
    empty_dirs: BTreeSet<Vec<u8>>,
    /// The files with later edits that it may neither overwrite nor keep.
    pub unapproved: Vec<PathBuf>,
}

impl<'a> Plan<'a> {
    pub fn new(store: &'a Store, steps: &[&Step], later_edits: &LaterEdits) -> Result<Self> {
        let tree = WorkTree::open(&store.root)?;
        let nets = net_changes(store, steps)?;
        let (mut current, seen) = save_current(store, &tree, nets.keys())?;
        let empty_dirs = steps.iter().flat_map(|step| step.empty_dirs.clone()).collect();
        let (changes, left, unapproved) = Default::default();
        let mut plan = Self { store, tree, changes, seen, left, empty_dirs, unapproved };
        plan.forget_other_spellings(&nets, &mut current);
        for (path, net) in nets {
            let now = current.remove(&path).and_then(|found| found.after);
            if now == net.change.before {
                continue;
            }
            let absolute = plan.tree.absolute(&path);
            if let Some(action) = reason_to_leave(&net, now.as_ref()) {
                plan.left.push((absolute, action));
                continue;
            }
            let is_unsure =
                net.unsure_after.is_some_and(|at| plan.tree.changed_at(&path) > Some(at));
            let is_edited = now != net.change.after || net.has_gap || is_unsure;
            match later_edits {
                LaterEdits::Keep if is_edited => {
                    plan.left.push((absolute, Action::Kept("it was edited later".into())));
                }
                LaterEdits::OverwriteOnly(approved)
                    if is_edited && !approved.contains(&absolute) =>
                {
                    plan.unapproved.push(absolute);
                }
                _ => {
                    _ = plan.changes.insert(path, Change { before: now, after: net.change.before })
                }
            }
        }
        Ok(plan)
    }

    /// Records the undo in `history`, and then changes the files.
    pub fn apply(
        mut self,
        run_id: &str,
        history: &mut History,
        (at, since): (Micros, Micros),
    ) -> Result<Vec<(PathBuf, Action)>> {
        let mut undo = Undo { since, is_finished: false, is_whole: false };
        let mut done = Vec::new();
        if !self.changes.is_empty() {
            let mut step = step_of(self.store, &self.changes, at, undo)?;
            history.steps.push(step.clone());
            self.store.save_history(run_id, history)?;
            history.steps.pop();

            done = self.change_files(&format!(".byleave-undo-{at}"))?;
            if !self.left.is_empty() {
                step = step_of(self.store, &self.changes, at, undo)?;
            }
            history.steps.push(step);
        }
        (undo.is_finished, undo.is_whole) = (true, self.left.is_empty());
        for step in history.steps.iter_mut().filter(|step| step.at == at && step.undo.is_some()) {
            step.undo = Some(undo);
        }
        self.store.save_history(run_id, history)?;
        done.extend(self.left);
        Ok(done)
    }

    /// Moves the files that fail from `changes` to `left`.
    fn change_files(&mut self, staged: &str) -> Result<Vec<(PathBuf, Action)>> {
        let (mut blobs, mut done) = (self.store.git.blobs()?, Vec::new());
        // Removals go first, since a file may take the place of a directory or the reverse.
        let mut changes = Vec::from_iter(std::mem::take(&mut self.changes));
        changes.sort_by_key(|(_, change)| change.after.is_some());
        for (path, change) in changes {
            let (seen, tree) = (self.seen.get(&path).copied(), &self.tree);
            let changed = match &change.after {
                Some(version) => tree
                    .write(&path, seen, (version.form, &blobs.read(version)?), staged)
                    .map(|()| Action::Restored),
                None => tree
                    .remove(&path, seen, |dir| self.empty_dirs.contains(dir))
                    .map(|()| Action::Removed),
            };
            match changed {
                Ok(action) => {
                    done.push((tree.absolute(&path), action));
                    self.changes.insert(path, change);
                }
                Err(error) => {
                    self.left.push((tree.absolute(&path), Action::Failed(error.to_string())))
                }
            }
        }
        Ok(done)
    }

    /// Where case is ignored, a file that was renamed from `a` to `A` is still found as `a`.
    fn forget_other_spellings(&mut self, nets: &BTreeMap<Vec<u8>, Net>, current: &mut Changes) {
        let identity = |path: &[u8], seen: &BTreeMap<Vec<u8>, Stat>| {
            Some((String::from_utf8_lossy(path).to_lowercase(), seen.get(path)?.inode))
        };
        let added = nets.iter().filter(|(_, net)| net.change.before.is_none());
        let added = BTreeSet::from_iter(added.filter_map(|(path, _)| identity(path, &self.seen)));
        for (path, _) in nets.iter().filter(|(_, net)| net.change.after.is_none()) {
            if identity(path, &self.seen).is_some_and(|file| added.contains(&file)) {
                self.seen.remove(path);
                current.remove(path);
            }
        }
    }
}

/// Cuts an undo that was killed down to the files that it had reached.
pub fn trim_unfinished(store: &Store, step: &mut Step) -> Result<()> {
    let Some(undo) = step.undo.filter(|undo| !undo.is_finished) else { return Ok(()) };
    let mut changes = store.git.changes(&step.before, &step.after)?;
    let (current, _) = save_current(store, &WorkTree::open(&store.root)?, changes.keys())?;
    changes.retain(|path, change| {
        current.get(path).and_then(|found| found.after.as_ref()) != change.before.as_ref()
    });
    *step = step_of(store, &changes, step.at, undo)?;
    Ok(())
}

/// Nothing is overwritten or removed unless a snapshot has it, nor restored from a summary.
fn reason_to_leave(net: &Net, now: Option<&Version>) -> Option<Action> {
    let Change { before, after } = &net.change;
    let unsaved = |version: Option<&Version>| version?.form.kind.why_unsaved().map(String::from);
    if let Some(why) = unsaved(before.as_ref()) {
        return Some(Action::Failed(why));
    }
    let was_only_moved = (net.was_moved_in && before.is_none())
        .then(|| "it is older than the turn, which moved it here".to_owned());
    unsaved(now).or(unsaved(now.and(after.as_ref()))).or(was_only_moved).map(Action::Kept)
}

/// The files that the steps changed in all.
fn net_changes(store: &Store, steps: &[&Step]) -> Result<BTreeMap<Vec<u8>, Net>> {
    let mut nets = BTreeMap::<_, Net>::new();
    for step in steps {
        let moved_in = BTreeSet::from_iter(&step.moved_in);
        for (path, Change { before, after }) in store.git.changes(&step.before, &step.after)? {
            let was_moved_in = moved_in.contains(&path);
            let net = nets.entry(path).or_insert_with(|| Net {
                change: Change { before: before.clone(), after: before.clone() },
                ..Net::default()
            });
            net.has_gap |= net.change.after != before;
            net.was_moved_in |= was_moved_in;
            net.unsure_after = net.unsure_after.or(step.unsure_after);
            net.change.after = after;
        }
    }
    nets.retain(|_, net| net.change.before != net.change.after);
    Ok(nets)
}

/// Saves these files as they are now, whether or not they are ignored by now.
fn save_current<'a>(
    store: &Store,
    tree: &WorkTree,
    paths: impl Iterator<Item = &'a Vec<u8>>,
) -> Result<(Changes, BTreeMap<Vec<u8>, Stat>)> {
    let (mut writer, mut seen) = (store.git.edit(EMPTY_TREE)?, BTreeMap::new());
    for path in paths {
        if let Some(Content { kind, stat, bytes }) = tree.read(path)? {
            writer.add(path, Form::new(kind, stat.mode), &bytes);
            seen.insert(path.clone(), stat);
        }
    }
    Ok((store.git.changes(EMPTY_TREE, &writer.finish()?)?, seen))
}

fn step_of(store: &Store, changes: &Changes, at: Micros, undo: Undo) -> Result<Step> {
    let tree = |side: fn(&Change) -> Option<&Version>| {
        let mut writer = store.git.edit(EMPTY_TREE)?;
        for (path, change) in changes {
            side(change).into_iter().for_each(|version| writer.add_saved(path, version));
        }
        writer.finish()
    };
    let (before, after) = (tree(|change| change.before.as_ref())?, tree(|it| it.after.as_ref())?);
    Ok(Step { at, before, after, undo: Some(undo), ..Step::default() })
}
