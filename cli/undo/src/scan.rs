//! Lists the files that a snapshot covers, and marks those that the index already has. It reads no
//! file but ignore files.

use std::{
    fs::{self, DirEntry},
    io,
    num::NonZero,
    os::unix::ffi::OsStringExt,
    path::Path,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use crate::{
    coverage::{Coverage, IgnoreFile, Ignores, holds},
    denies::Denies,
    error::{Error, Result},
    index::{Dir, Entry, Index},
    limits::{MAX_ENTRIES, TOO_MANY_ENTRIES},
    repository::Repository,
    version::Kind,
    work_tree::{Stat, WorkTree, is_out_of_reach, join},
};

const MAX_THREADS: usize = 8;

/// Where ignore rules come from.
#[derive(Clone, Copy)]
pub enum Cover<'a> {
    /// The tree as it is now. These ordered paths are covered in any case.
    Current(&'a [Vec<u8>]),
    /// An earlier snapshot.
    Earlier(&'a Coverage),
}

pub struct Scanner<'a> {
    pub tree: &'a WorkTree,
    pub index: &'a Index,
    pub cover: Cover<'a>,
    pub denies: &'a Denies<'a>,
    pub state_dir: &'a Path,
}

#[derive(Default)]
pub struct Scan {
    pub dirs: Vec<Dir>,
    pub coverage: Coverage,
    pub empty_dirs: Vec<Vec<u8>>,
    /// The directories of the next level.
    next: Vec<Visit>,
}

/// A directory to list.
#[derive(Clone, Default)]
struct Visit {
    path: Vec<u8>,
    ignores: Ignores,
    /// Whether it is entered only for files that are covered in spite of the rules.
    is_ignored: bool,
    is_denied: OnceLock<bool>,
}

impl Scan {
    fn absorb(&mut self, part: Self) {
        self.dirs.extend(part.dirs);
        self.coverage.ignore_files.extend(part.coverage.ignore_files);
        self.coverage.kept.extend(part.coverage.kept);
        self.empty_dirs.extend(part.empty_dirs);
        self.next.extend(part.next);
    }
}

impl Scanner<'_> {
    pub fn scan(&self) -> Result<Scan> {
        let (mut scan, entries) = (self.above_root(), AtomicUsize::new(0));
        let cores = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        while !scan.next.is_empty() {
            let (level, taken) = (std::mem::take(&mut scan.next), AtomicUsize::new(0));
            let work = || {
                let mut part = Scan::default();
                while let Some(visit) = level.get(taken.fetch_add(1, Ordering::Relaxed)) {
                    let found = self.list(visit, &mut part)?;
                    if entries.fetch_add(found + 1, Ordering::Relaxed) + found >= MAX_ENTRIES {
                        return Err(TOO_MANY_ENTRIES);
                    }
                }
                Ok(part)
            };
            thread::scope(|scope| {
                let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
                let helpers = Vec::from_iter((1..cores.min(level.len())).filter_map(start));
                scan.absorb(work()?);
                for helper in helpers {
                    scan.absorb(helper.join().unwrap_or(Err(Error::Unfinished))?);
                }
                Ok::<_, Error>(())
            })?;
        }
        scan.dirs.sort_by(|one, other| one.path.cmp(&other.path));
        scan.coverage.ignore_files.sort_by(|one, other| one.dir.cmp(&other.dir));
        scan.coverage.kept.sort();
        Ok(scan)
    }

    /// Starts with the rules of the repository that the root is a part of, unless they ignore it.
    fn above_root(&self) -> Scan {
        let root = self.tree.absolute(b"");
        let top = match self.cover {
            Cover::Current(_) => Repository::holding(&root).map_or(root.clone(), |found| found.top),
            Cover::Earlier(_) => "/".into(),
        };
        let inward = Vec::from_iter(root.ancestors().take_while(|dir| dir.starts_with(&top)));
        let (mut scan, mut ignores) = (Scan::default(), Ignores::seeded(&self.denies.digest));
        for dir in inward.into_iter().rev() {
            if ignores.ignore(dir, true) {
                (scan, ignores) = (Scan::default(), Ignores::seeded(&self.denies.digest));
                break;
            }
            if let Some(file) = (dir != root).then(|| self.ignore_file(dir, true)).flatten() {
                ignores.push(&file);
                scan.coverage.ignore_files.push(file);
            }
        }
        scan.next.push(Visit { ignores, ..Visit::default() });
        scan
    }

    fn ignore_file(&self, dir: &Path, may_exist: bool) -> Option<IgnoreFile> {
        match self.cover {
            Cover::Current(_) => may_exist.then(|| IgnoreFile::read(dir))?,
            Cover::Earlier(coverage) => coverage.ignore_file(dir).cloned(),
        }
    }

    fn kept(&self) -> &[Vec<u8>] {
        match self.cover {
            Cover::Current(kept) => kept,
            Cover::Earlier(coverage) => &coverage.kept,
        }
    }

    /// Adds one directory to `scan`, and returns how many of its files are covered.
    fn list(&self, visit: &Visit, scan: &mut Scan) -> Result<usize> {
        let absolute = self.tree.absolute(&visit.path);
        let named = |entry: io::Result<DirEntry>| entry.map(|it| (it.file_name().into_vec(), it));
        let listed = fs::read_dir(&absolute).and_then(|entries| entries.map(named).collect());
        let mut entries: Vec<_> = match listed {
            Err(error) if is_out_of_reach(&error) && !visit.path.is_empty() => return Ok(0),
            listed => listed.map_err(Error::at("read", &absolute))?,
        };
        entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        if entries.is_empty() {
            scan.empty_dirs.push(visit.path.clone());
        }
        let has_rules = entries.iter().any(|(name, _)| name == b".git" || name == b".gitignore");
        let mut here = visit.clone();
        if let Some(file) = self.ignore_file(&absolute, has_rules && !visit.is_ignored) {
            here.ignores.push(&file);
            scan.coverage.ignore_files.push(file);
        }
        let (known, mut files) =
            (self.index.dir(&here.path), Vec::<Entry>::with_capacity(entries.len()));
        // git holds no other spelling of `.git` either.
        for (name, entry) in entries.into_iter().filter(|it| !it.0.eq_ignore_ascii_case(b".git")) {
            let mut add = |name: Vec<u8>| -> io::Result<()> {
                match entry.file_type()?.is_dir() {
                    true => scan.next.extend(self.subdirectory(&here, &name, &entry.path())),
                    false => files.extend(self.file(&here, known, name, &entry)?),
                }
                Ok(())
            };
            match add(name) {
                Err(error) if is_out_of_reach(&error) => {}
                added => added.map_err(Error::at("read", &absolute))?,
            }
        }
        let kept = files.iter().filter(|file| file.is_ignored);
        scan.coverage.kept.extend(kept.map(|file| join(&here.path, &file.name)));
        let count = files.len();
        scan.dirs.push(Dir { path: here.path, rules: here.ignores.digest, files });
        Ok(count)
    }

    fn subdirectory(&self, parent: &Visit, name: &[u8], absolute: &Path) -> Option<Visit> {
        let is_submodule = || match self.cover {
            Cover::Current(_) => parent.ignores.tracks(absolute, false),
            Cover::Earlier(earlier) => earlier.ignore_file(absolute).is_some(),
        };
        let is_ignored =
            (parent.is_ignored || parent.ignores.ignore(absolute, true)) && !is_submodule();
        let path = join(&parent.path, name);
        let is_wanted =
            !is_ignored || holds(self.kept(), &path, true) || parent.ignores.tracks(absolute, true);
        (is_wanted && absolute != self.state_dir).then(|| Visit {
            path,
            ignores: parent.ignores.clone(),
            is_ignored,
            is_denied: OnceLock::new(),
        })
    }

    fn file(
        &self,
        dir: &Visit,
        known: Option<&Dir>,
        name: Vec<u8>,
        found: &DirEntry,
    ) -> io::Result<Option<Entry>> {
        let old = known.and_then(|known| known.file(&name));
        // Matching rules costs more than all the rest, so their verdicts are reused.
        let checked = old.filter(|_| known.is_some_and(|known| known.rules == dir.ignores.digest));
        let is_ignored = dir.is_ignored
            || checked.map_or_else(|| dir.ignores.ignore(&found.path(), false), |it| it.is_ignored);
        let only_tracked = is_ignored && !holds(self.kept(), &join(&dir.path, &name), false);
        if (only_tracked && !dir.ignores.tracks(&found.path(), false))
            || (checked.is_none() && self.denies.deny(&found.path(), &dir.is_denied))
        {
            return Ok(None);
        }
        let Some((mut kind, stat)) = Stat::of(&found.metadata()?) else { return Ok(None) };
        if only_tracked && matches!(self.cover, Cover::Earlier(_)) {
            kind = Kind::WasIgnored;
        }
        let saved = old.filter(|old| {
            let is_alike =
                old.kind() == kind || (old.kind(), kind) == (Kind::Unreadable, Kind::File);
            old.is_saved && !old.is_recent && old.stat == stat && is_alike
        });
        let kind = saved.map_or(kind.into(), |old| old.kind);
        Ok(Some(Entry {
            name,
            stat,
            kind,
            is_ignored,
            is_saved: saved.is_some(),
            is_recent: false,
        }))
    }
}
