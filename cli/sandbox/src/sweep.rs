//! Watches over the writable trees while a command runs.
//!
//! A mount can protect only a file that exists. So a guarded file that appears is taken away, and a
//! protected one that is replaced from outside, which drops its mount, ends the sandbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Permissions},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use byleave_policy::Restriction;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::{
    store::{self, Area, Store},
    view::{
        Survey, git,
        guards::{Guard, is_sample},
        layout::{Access, Layout},
        notable::is_link_in_git,
        walk::{Kind, Tree},
    },
};

/// In trees with more directories than this, a quick sweep looks only near the top.
const QUICK_DIRECTORIES: usize = 1000;
const QUICK_LEVELS: usize = 2;

/// A file that is made this often is there for most of the time.
const MAX_TIMES_TAKEN: usize = 3;

/// Why a sandbox is no longer safe.
pub enum Alarm<'a> {
    /// This protected file is not the one that was mounted on.
    Replaced(&'a Path),
    /// This file is made again each time that it is taken away.
    Persistent(&'a Path),
}

/// A file that a sweep took away.
pub struct Taken {
    pub path: PathBuf,
    /// Where it is now, unless it could only be deleted.
    pub kept: Option<PathBuf>,
}

pub struct Sweeper<'a> {
    survey: Survey<'a>,
    layout: &'a Layout,
    store: &'a Store,
    /// What was there at the start. For a link, which no mount can hold, also its target.
    original: BTreeMap<PathBuf, Option<PathBuf>>,
    /// What the rebases that were under way at the start had yet to run.
    rebase_commands: BTreeSet<(PathBuf, String)>,
    pub taken: Vec<Taken>,
}

impl<'a> Sweeper<'a> {
    pub fn new(survey: Survey<'a>, layout: &'a Layout, store: &'a Store) -> Self {
        let found = survey.found.iter().filter(|(_, kind)| *kind != Kind::GitDirectory);
        let paths = found.map(|(path, _)| path).chain(survey.guarded.keys());
        let original = paths.map(|path| (path.clone(), fs::read_link(path).ok())).collect();
        let rebase_commands = rebase_commands(&survey.found);
        Self { survey, layout, store, original, rebase_commands, taken: Vec::new() }
    }

    /// Becomes readable when something appears where a guarded file is most likely to.
    pub fn watch(&self) -> Option<OwnedFd> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let roots = self.survey.trees.iter().map(|tree| tree.root.as_path());
        let git = self.survey.found.iter().filter(|(_, kind)| *kind == Kind::GitDirectory);
        let writable =
            roots.chain(git.map(|(dir, _)| dir.as_path())).filter(|it| self.is_writable(it));
        let parents = self.survey.protected.iter().filter_map(|file| file.path.parent());
        for dir in BTreeSet::from_iter(writable.chain(parents)) {
            let _ = inotify::add_watch(&events, dir, WatchFlags::CREATE | WatchFlags::MOVED_TO);
        }
        Some(events)
    }

    /// Why the sandbox must end, if it must: a mount has gone, or a file keeps coming back.
    pub fn alarm(&self) -> Option<Alarm<'_>> {
        let replaced = self.survey.protected.iter().find(|file| file.is_replaced());
        let times = |path: &&Path| self.taken.iter().filter(|taken| taken.path == *path).count();
        let mut taken = self.taken.iter().map(|taken| taken.path.as_path());
        let persistent =
            || taken.find(|path| times(path) >= MAX_TIMES_TAKEN).map(Alarm::Persistent);
        replaced.map(|file| Alarm::Replaced(&file.path)).or_else(persistent)
    }

    /// Sweeps as much as takes no noticeable time, and says whether that was all. A host's own
    /// sandbox ends with the command, so within one nothing can be left for later.
    pub fn sweep_quickly(&mut self) -> bool {
        let size: usize = self.survey.trees.iter().map(Tree::size).sum();
        let is_whole = size <= QUICK_DIRECTORIES || !self.store.is_trusted();
        self.sweep(if is_whole { usize::MAX } else { QUICK_LEVELS });
        is_whole
    }

    pub fn sweep_all(&mut self) {
        self.sweep(usize::MAX);
    }

    /// Takes away the plan of a rebase that has gained a command. It is for when a command has
    /// ended, since `git rebase --exec` needs its plan until then.
    pub fn sweep_rebases(&mut self) {
        let found = self.survey.trees.iter().flat_map(Tree::found).collect();
        let now = rebase_commands(&found);
        let files = now.difference(&self.rebase_commands).map(|(file, _)| file.clone());
        let files = BTreeSet::from_iter(files.filter(|file| self.is_writable(file)));
        files.into_iter().for_each(|file| self.take(file));
    }

    /// Saves what the walks have found, for the next command.
    pub fn save(&mut self) {
        self.survey.trees.iter_mut().for_each(|tree| tree.save(self.store));
    }

    fn sweep(&mut self, levels: usize) {
        let mut found = self.look(levels);
        // git can pass through a directory that cannot be listed.
        let is_closed =
            |(dir, kind): &&(PathBuf, Kind)| *kind == Kind::Unreadable && self.is_new(dir);
        let open =
            |(dir, _): &(PathBuf, Kind)| fs::set_permissions(dir, Permissions::from_mode(0o700));
        if found.iter().filter(is_closed).flat_map(open).count() > 0 {
            found = self.look(levels);
        }
        let was_there =
            |dir: &Path| self.survey.found.contains(&(dir.to_owned(), Kind::GitDirectory));
        let mut refused = Vec::new();
        for (path, guard) in self.survey.guards.among(&found, was_there) {
            if self.is_new(&path) {
                self.inspect(&path, guard, &found, &mut refused);
            }
        }
        let files = self.survey.guards.files;
        for (path, kind) in &found {
            let is_git = *kind == Kind::GitDirectory || path.iter().any(|name| name == ".git");
            if is_link_in_git(path, *kind) && self.is_new(path) {
                refused.push(path.clone());
            } else if !is_git && self.is_new(path) {
                let is_directory = |it: &Path| it.is_dir() && !it.is_symlink();
                let is_refused = |it: &Path| {
                    let inner = if it.is_dir() { it.join("…") } else { it.to_owned() };
                    (is_directory(it) && it != path) || files.creating(&inner) >= Restriction::Asked
                };
                collect(path, &is_refused, &mut refused);
            }
        }
        refused.into_iter().for_each(|path| self.take(path));
    }

    fn look(&mut self, levels: usize) -> BTreeSet<(PathBuf, Kind)> {
        let Survey { trees, notable, found: before, .. } = &mut self.survey;
        let mut found = BTreeSet::new();
        for tree in trees.iter_mut().filter(|it| self.layout.has_writable(&it.root)) {
            match tree.refresh(levels, notable) {
                Ok(()) => found.extend(tree.found()),
                // It has outgrown the walk. Its git directories and its top can still be checked.
                Err(_) => found.extend(before.iter().cloned().chain(top_of(&tree.root))),
            }
        }
        found
    }

    /// Adds to `refused` what of a new guarded path could make something run.
    fn inspect(
        &self,
        path: &Path,
        guard: Guard,
        found: &BTreeSet<(PathBuf, Kind)>,
        refused: &mut Vec<PathBuf>,
    ) {
        let is_checked = |dir: PathBuf| found.contains(&(dir, Kind::GitDirectory));
        let is_harmless = match guard {
            Guard::GitLink => {
                // One that leads nowhere yet might later lead anywhere.
                let is_blank = !path.is_symlink() && path.metadata().is_ok_and(|it| it.len() == 0);
                is_blank || path.parent().and_then(git::directory_of).is_some_and(is_checked)
            }
            _ if path.is_symlink() => false,
            Guard::Worktrees => true,
            Guard::GitConfig => git::is_harmless_config(path, |dir| self.is_writable(dir)),
            Guard::CommonDir => {
                let common = path.ancestors().nth(3).map(Path::to_owned);
                matches!(git::text(path).as_str(), "../..\n" | "")
                    && path.is_file()
                    && common.is_some_and(is_checked)
            }
            Guard::Hooks => {
                return collect(path, &|it| !is_sample(it), refused);
            }
            Guard::HostSetting => {
                return collect(path, &|it| self.survey.guards.files.is_host_setting(it), refused);
            }
            Guard::Code => fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()),
        };
        refused.extend((!is_harmless).then(|| path.to_owned()));
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.layout.access(path) == Access::Write
    }

    fn is_new(&self, path: &Path) -> bool {
        self.is_writable(path) && self.original.get(path) != Some(&fs::read_link(path).ok())
    }

    fn take(&mut self, path: PathBuf) {
        // A running job could swap a directory on the way for a link to somewhere else.
        let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { return };
        let Ok(held) = fs::File::open(dir) else { return };
        let via = PathBuf::from(format!("/proc/self/fd/{}", held.as_raw_fd()));
        let source = via.join(name);
        if !fs::read_link(&via).is_ok_and(|it| it == dir) || source.symlink_metadata().is_err() {
            return;
        }
        if let Ok(found) = held.metadata() {
            let _ = held.set_permissions(Permissions::from_mode(found.mode() | 0o700));
        }
        let key = format!("{path:?} {:?}", SystemTime::now());
        let in_store = self.store.entry(Area::Refused, key.as_bytes()).map(|kept| kept.join(name));
        // On another file system than the store, it stays where it is under a name that nothing loads.
        let beside = format!("refused.{}.sample", name.to_string_lossy());
        let kept = in_store.filter(|kept| fs::rename(&source, kept).is_ok());
        let kept = kept
            .or_else(|| fs::rename(&source, via.join(&beside)).ok().map(|()| dir.join(&beside)));
        match &kept {
            Some(kept) => drop(self.original.insert(kept.clone(), fs::read_link(kept).ok())),
            None => store::remove(&source),
        }
        self.taken.push(Taken { path, kept });
    }
}

/// Adds the files and links at or below `path` that `is_refused`, through the directories that are.
fn collect(path: &Path, is_refused: &dyn Fn(&Path) -> bool, refused: &mut Vec<PathBuf>) {
    match path.symlink_metadata() {
        _ if !is_refused(path) => {}
        Ok(found) if found.is_dir() => {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            entries.for_each(|entry| collect(&entry.path(), is_refused, refused));
        }
        Ok(_) => refused.push(path.to_owned()),
        Err(_) => {}
    }
}

fn rebase_commands(found: &BTreeSet<(PathBuf, Kind)>) -> BTreeSet<(PathBuf, String)> {
    let dirs = found.iter().filter(|(_, kind)| *kind == Kind::GitDirectory);
    dirs.flat_map(|(dir, _)| git::rebase_commands(dir)).collect()
}

fn top_of(root: &Path) -> impl Iterator<Item = (PathBuf, Kind)> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.map(|path| if path.is_dir() { (path, Kind::Directory) } else { (path, Kind::File) })
}
