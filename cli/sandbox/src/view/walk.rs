//! Finds the notable files of a tree. A directory whose times have not changed is not read again.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File},
    io::ErrorKind,
    num::NonZero,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use prost::Message;
use rustix::fs::{Access, AtFlags};

use crate::{
    error::{Error, Result},
    store::Store,
};

/// From this many directories on, their times are read on several threads.
const PER_THREAD: usize = 500;

/// The parts of a git directory that hold only its history.
const HISTORY: [&str; 5] = ["objects", "refs", "logs", "lfs", "rr-cache"];

/// What a walk came across.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, prost::Enumeration)]
pub enum Kind {
    File = 0,
    Directory = 1,
    Link = 2,
    /// A directory that git would take for a repository's own.
    GitDirectory = 3,
    /// A directory that cannot be listed, and so may hold anything.
    Unreadable = 4,
}

/// What a walk looks for.
pub trait Interest {
    /// Differs whenever the other answers might.
    fn digest(&self) -> &[u8];

    /// Whether to stay out of a directory.
    fn skips(&self, dir: &Path) -> bool;

    /// Keeps those of the entries of `dir` that are to be reported.
    fn select(&self, dir: &Path, entries: &mut Vec<(PathBuf, Kind)>);
}

/// How far a walk goes.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// 1 is the root's own entries.
    pub levels: usize,
    /// With more directories than this it fails.
    pub directories: usize,
}

/// What is known of a tree.
pub struct Tree {
    pub root: PathBuf,
    bounds: Bounds,
    key: Vec<u8>,
    listing: Listing,
    is_saved: bool,
}

#[derive(Message)]
struct Listing {
    /// Each comes after its parent.
    #[prost(message, repeated, tag = "1")]
    directories: Vec<Directory>,
}

#[derive(Message)]
struct Directory {
    /// From the root.
    #[prost(bytes = "vec", tag = "1")]
    path: Vec<u8>,
    #[prost(fixed64, tag = "2")]
    inode: u64,
    /// Its change time in nanoseconds, which no command can set. Zero if too recent to rely on.
    #[prost(sfixed64, tag = "3")]
    changed: i64,
    #[prost(message, repeated, tag = "4")]
    found: Vec<Found>,
}

#[derive(Message)]
struct Found {
    /// Empty for the directory itself.
    #[prost(bytes = "vec", tag = "1")]
    name: Vec<u8>,
    #[prost(enumeration = "Kind", tag = "2")]
    kind: i32,
}

impl Tree {
    /// Walks the canonical `root`, starting from what the store remembers of it.
    pub fn walk(
        root: &Path,
        bounds: Bounds,
        interest: &dyn Interest,
        store: &Store,
    ) -> Result<Self> {
        let key =
            [root.as_os_str().as_bytes(), &bounds.levels.to_le_bytes(), interest.digest()].concat();
        let known = store.recall(&key).and_then(|bytes| Listing::decode(bytes.as_slice()).ok());
        let mut tree = Self {
            root: root.to_owned(),
            bounds,
            key,
            listing: known.unwrap_or_default(),
            is_saved: true,
        };
        tree.refresh(usize::MAX, interest).map(|()| tree)
    }

    /// How many directories it has.
    pub fn size(&self) -> usize {
        self.listing.directories.len()
    }

    /// The notable files, by absolute path.
    pub fn found(&self) -> impl Iterator<Item = (PathBuf, Kind)> {
        self.listing.directories.iter().flat_map(|dir| {
            dir.found
                .iter()
                .map(|found| (join(&join(&self.root, &dir.path), &found.name), found.kind()))
        })
    }

    /// Reads the directories that have changed, of those up to `levels` below the root.
    pub fn refresh(&mut self, levels: usize, interest: &dyn Interest) -> Result<()> {
        let stale = self.stale(levels);
        if self.size() > 0 && !stale.contains(&true) {
            return Ok(());
        }
        self.is_saved = false;
        let old = std::mem::take(&mut self.listing.directories);
        let known = HashSet::<Vec<u8>>::from_iter(old.iter().map(|dir| dir.path.clone()));
        let mut new = if old.is_empty() { vec![Vec::new()] } else { Vec::new() };
        let mut gone = HashSet::new();
        for (dir, is_stale) in old.into_iter().zip(stale) {
            if !gone.is_empty() && gone.contains(parent(&dir.path)) {
                gone.insert(dir.path);
            } else if !is_stale {
                self.listing.directories.push(dir);
            } else if let Some(inner) = self.read(&dir.path, interest) {
                new.extend(inner.into_iter().filter(|inner| !known.contains(inner)));
            } else {
                gone.insert(dir.path);
            }
        }
        while let Some(path) = new.pop() {
            if self.size() >= self.bounds.directories {
                // What was not reached would be missed for good, so the next walk starts again.
                self.listing.directories.clear();
                let (root, limit) = (self.root.clone(), self.bounds.directories);
                return Err(Error::TooManyDirectories { root, limit });
            }
            new.extend(self.read(&path, interest).into_iter().flatten());
        }
        Ok(())
    }

    /// Saves what it knows for the next command.
    pub fn save(&mut self, store: &Store) {
        if !std::mem::replace(&mut self.is_saved, true) {
            store.remember(&self.key, &self.listing.encode_to_vec());
        }
    }

    fn stale(&self, levels: usize) -> Vec<bool> {
        let directories = &self.listing.directories;
        let Ok(root) = File::open(&self.root) else { return vec![true; directories.len()] };
        let is_stale = |dir: &Directory| {
            let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
            (levels == usize::MAX || depth(&dir.path) <= levels)
                && !rustix::fs::statat(&root, dir.path.as_slice(), flags)
                    .is_ok_and(|now| identity(&now) == (dir.inode, dir.changed))
        };
        let check = |share: &[Directory]| Vec::from_iter(share.iter().map(is_stale));
        if directories.len() < 2 * PER_THREAD || levels != usize::MAX {
            return check(directories);
        }
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let shares = directories.chunks(directories.len().div_ceil(cores).max(PER_THREAD));
        thread::scope(|scope| {
            let threads =
                Vec::from_iter(shares.map(|it| (it.len(), scope.spawn(move || check(it)))));
            threads
                .into_iter()
                .flat_map(|(size, it)| it.join().unwrap_or(vec![true; size]))
                .collect()
        })
    }

    /// Adds one directory to the listing, and gives those in it. `None` if it is no longer one.
    fn read(&mut self, relative: &[u8], interest: &dyn Interest) -> Option<Vec<Vec<u8>>> {
        let path = join(&self.root, relative);
        let mark = |kind: Kind| Found { name: Vec::new(), kind: kind.into() };
        let mut dir = Directory { path: relative.to_vec(), ..Directory::default() };
        let mut entries = match list(&path, &mut dir) {
            Ok(entries) => entries,
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => return None,
            Err(_) => {
                (dir.changed, dir.found) = (0, vec![mark(Kind::Unreadable)]);
                self.listing.directories.push(dir);
                return Some(Vec::new());
            }
        };
        let has = |name: &str| entries.iter().any(|(entry, _)| entry.ends_with(name));
        let is_git = has("HEAD") && (has("objects") || has("commondir"));
        dir.found.extend(is_git.then(|| mark(Kind::GitDirectory)));
        // Any directory can be made to look like git's, but no masked file can be moved into `.git`.
        let skips_history = is_git && path.iter().any(|name| name == ".git");
        let goes_deeper = depth(relative) + 1 < self.bounds.levels;
        let inner = entries.iter().filter(|(entry, kind)| {
            goes_deeper
                && *kind == Kind::Directory
                && !(skips_history && HISTORY.iter().any(|name| entry.ends_with(name)))
                && !interest.skips(entry)
        });
        let inner = inner.filter_map(|(entry, _)| entry.strip_prefix(&self.root).ok());
        let inner = inner.map(|entry| entry.as_os_str().as_bytes().to_vec()).collect();
        interest.select(&path, &mut entries);
        dir.found.extend(entries.into_iter().map(|(entry, kind)| Found {
            name: entry.file_name().unwrap_or_default().as_bytes().to_vec(),
            kind: kind.into(),
        }));
        self.listing.directories.push(dir);
        Some(inner)
    }
}

/// The entries of the directory at `path`, whose identity goes into `dir`.
fn list(path: &Path, dir: &mut Directory) -> Result<Vec<(PathBuf, Kind)>, ErrorKind> {
    let status = rustix::fs::lstat(path).map_err(|error| error.kind())?;
    if !rustix::fs::FileType::from_raw_mode(status.st_mode).is_dir() {
        return Err(ErrorKind::NotADirectory);
    }
    (dir.inode, dir.changed) = identity(&status);
    if !is_settled(dir.changed) {
        dir.changed = 0;
    }
    rustix::fs::access(path, Access::EXEC_OK).map_err(|error| error.kind())?;
    let entry = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        let kind = match entry.file_type()? {
            kind if kind.is_dir() => Kind::Directory,
            kind if kind.is_symlink() => Kind::Link,
            _ => Kind::File,
        };
        Ok((entry.path(), kind))
    };
    let entries = fs::read_dir(path).and_then(|entries| entries.map(entry).collect());
    entries.map_err(|error| error.kind())
}

#[allow(clippy::unnecessary_cast, reason = "the types differ by processor")]
fn identity(status: &rustix::fs::Stat) -> (u64, i64) {
    let nanoseconds = (status.st_ctime as i64).wrapping_mul(1_000_000_000);
    (status.st_ino as u64, nanoseconds.wrapping_add(status.st_ctime_nsec as i64))
}

/// A second change within one tick of the file system's clock would leave the time as it is.
fn is_settled(changed: i64) -> bool {
    let tick = Duration::from_millis(if changed % 1_000_000_000 == 0 { 2000 } else { 20 });
    let changed = SystemTime::UNIX_EPOCH + Duration::from_nanos(changed.unsigned_abs());
    changed.elapsed().is_ok_and(|age| age > tick)
}

fn join(dir: &Path, name: &[u8]) -> PathBuf {
    if name.is_empty() { dir.to_owned() } else { dir.join(OsStr::from_bytes(name)) }
}

fn parent(relative: &[u8]) -> &[u8] {
    relative.rsplitn(2, |byte| *byte == b'/').nth(1).unwrap_or_default()
}

fn depth(relative: &[u8]) -> usize {
    relative.split(|byte| *byte == b'/').filter(|name| !name.is_empty()).count()
}
