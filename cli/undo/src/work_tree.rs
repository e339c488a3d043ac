//! The files that an agent controls. Each is opened a directory at a time, so no link is followed,
//! not even one that appears meanwhile.

use std::{
    ffi::OsStr,
    fs::{self, File, Metadata, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{MetadataExt, PermissionsExt},
        },
    },
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use byleave_domain::time::Micros;
use rustix::{
    fs::{AtFlags, Mode, OFlags, mkdirat, openat, readlinkat, renameat, symlinkat, unlinkat},
    io::Errno,
};

use crate::{
    error::{Error, Result},
    limits::MAX_FILE_BYTES,
    records::micros,
    version::{Form, Kind},
};

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// What tells whether a file has changed, short of reading it.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Stat {
    #[prost(uint32, tag = "1")]
    pub mode: u32,
    #[prost(uint64, tag = "2")]
    pub size: u64,
    #[prost(uint64, tag = "3")]
    pub inode: u64,
    #[prost(sfixed64, tag = "4")]
    pub modified: Micros,
    /// Unlike `modified`, no program can set it.
    #[prost(sfixed64, tag = "5")]
    pub changed: Micros,
}

impl Stat {
    /// Of a file or a link. Snapshots hold nothing else.
    pub fn of(found: &Metadata) -> Option<(Kind, Self)> {
        let kind = match found.file_type() {
            kind if kind.is_symlink() => Kind::Link,
            kind if !kind.is_file() => return None,
            _ if found.len() > MAX_FILE_BYTES => Kind::TooLarge,
            _ => Kind::File,
        };
        let stat = Self {
            mode: found.mode(),
            size: found.len(),
            inode: found.ino(),
            modified: micros(found.mtime(), found.mtime_nsec()),
            changed: micros(found.ctime(), found.ctime_nsec()),
        };
        Some((kind, stat))
    }

    /// What a snapshot holds in place of content that it does not save.
    pub fn summary(&self) -> Vec<u8> {
        format!("{} {} {}", self.size, self.inode, self.modified).into_bytes()
    }
}

/// A file as it was read.
pub struct Content {
    pub kind: Kind,
    pub stat: Stat,
    pub bytes: Vec<u8>,
}

pub struct WorkTree {
    root: PathBuf,
    top: OwnedFd,
}

impl WorkTree {
    /// `root` was canonical when it was recorded, and must still be.
    pub fn open(root: &Path) -> Result<Self> {
        if !root.canonicalize().is_ok_and(|now| now == root) {
            return Err(Error::Gone(root.to_owned()));
        }
        let top = rustix::fs::open(root, DIRECTORY, Mode::empty());
        Ok(Self { root: root.to_owned(), top: top.map_err(Error::at("read", root))? })
    }

    pub fn absolute(&self, path: &[u8]) -> PathBuf {
        match path {
            [] => self.root.clone(),
            _ => self.root.join(OsStr::from_bytes(path)),
        }
    }

    /// The file or link at `path`, if there is one.
    pub fn read(&self, path: &[u8]) -> Result<Option<Content>> {
        let (dir, name) = split(path);
        let read = || -> io::Result<_> {
            let dir = self.dir(dir, false)?;
            let Some((kind, stat)) = self.stat(path) else { return Ok(None) };
            let bytes = match kind {
                Kind::Link => Ok(readlinkat(&dir, name, Vec::new())?.into_bytes()),
                Kind::File => read_at(&dir, OsStr::from_bytes(name).as_ref(), MAX_FILE_BYTES),
                _ => Ok(stat.summary()),
            };
            let unsaved = |kind| Ok(Some(Content { kind, stat, bytes: stat.summary() }));
            match bytes {
                Err(error) if error.kind() == ErrorKind::FileTooLarge => unsaved(Kind::TooLarge),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    unsaved(Kind::Unreadable)
                }
                bytes => Ok(Some(Content { kind, stat, bytes: bytes? })),
            }
        };
        match read() {
            Err(error) if is_out_of_reach(&error) => Ok(None),
            read => read.map_err(Error::at("read", &self.absolute(path))),
        }
    }

    /// When the file at `path` was made or, where that is not recorded, last written.
    pub fn made_at(&self, path: &[u8]) -> Option<Micros> {
        let found = fs::symlink_metadata(self.absolute(path)).ok()?;
        let made = found.created().or_else(|_| found.modified()).ok()?;
        made.duration_since(UNIX_EPOCH).ok()?.as_micros().try_into().ok()
    }

    /// When `path` last changed or, if it is missing, the directory that held it.
    pub fn changed_at(&self, path: &[u8]) -> Option<Micros> {
        let found = self.absolute(path).ancestors().find_map(|at| fs::symlink_metadata(at).ok())?;
        Some(micros(found.ctime(), found.ctime_nsec()))
    }

    /// Removes a file that is still as `seen`, and then the directories that this empties, up to
    /// one that `stays`.
    pub fn remove(
        &self,
        path: &[u8],
        seen: Option<Stat>,
        stays: impl Fn(&[u8]) -> bool,
    ) -> io::Result<()> {
        let (mut dir, name) = split(path);
        let parent = self.dir(dir, false)?;
        self.ensure_as_seen(path, seen)?;
        unlinkat(parent, name, AtFlags::empty())?;
        while !dir.is_empty() && !stays(dir) {
            let (above, name) = split(dir);
            if unlinkat(self.dir(above, false)?, name, AtFlags::REMOVEDIR).is_err() {
                break;
            }
            dir = above;
        }
        Ok(())
    }

    /// Replaces, in one step, a file that is still as `seen`. It is first written as `staged`.
    pub fn write(
        &self,
        path: &[u8],
        seen: Option<Stat>,
        (form, bytes): (Form, &[u8]),
        staged: &str,
    ) -> io::Result<()> {
        let (dir, name) = split(path);
        let dir = self.dir(dir, true).map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::LOOP | Errno::NOTDIR) => {
                io::Error::other("a link or a file is in place of its directory")
            }
            _ => error,
        })?;
        let replace = || {
            if form.kind == Kind::Link {
                symlinkat(bytes, &dir, staged)?;
            } else {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(openat(&dir, staged, flags, Mode::RUSR | Mode::WUSR)?);
                file.write_all(bytes)?;
                file.set_permissions(Permissions::from_mode(form.mode))?;
            }
            self.ensure_as_seen(path, seen)?;
            // This takes only an empty directory out of the way.
            let _ = unlinkat(&dir, name, AtFlags::REMOVEDIR);
            Ok(renameat(&dir, staged, &dir, name)?)
        };
        // An undo that was killed may have left one.
        let unstage = || _ = unlinkat(&dir, staged, AtFlags::empty());
        unstage();
        replace().inspect_err(|_| unstage())
    }

    fn stat(&self, path: &[u8]) -> Option<(Kind, Stat)> {
        Stat::of(&fs::symlink_metadata(self.absolute(path)).ok()?)
    }

    fn ensure_as_seen(&self, path: &[u8], seen: Option<Stat>) -> io::Result<()> {
        // `changed` also moves when another hard link to the file goes.
        let summary = |stat: Stat| stat.summary();
        match self.stat(path).map(|(_, stat)| summary(stat)) == seen.map(summary) {
            true => Ok(()),
            false => Err(io::Error::other("it was edited during the undo")),
        }
    }

    fn dir(&self, path: &[u8], create: bool) -> io::Result<OwnedFd> {
        let mut dir = self.top.try_clone()?;
        for name in path.split(|byte| *byte == b'/').filter(|name| !name.is_empty()) {
            if name == b".." {
                return Err(ErrorKind::InvalidInput.into());
            }
            dir = match openat(&dir, name, DIRECTORY, Mode::empty()) {
                Err(Errno::NOENT) if create => {
                    mkdirat(&dir, name, Mode::RWXU | Mode::RWXG | Mode::RWXO)?;
                    openat(&dir, name, DIRECTORY, Mode::empty())?
                }
                opened => opened?,
            };
        }
        Ok(dir)
    }
}

/// The bytes of a plain file. A link is not followed, and a FIFO is not waited for.
pub fn read_at(dir: impl AsFd, name: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(openat(dir, name, flags, Mode::empty())?);
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    let mut bytes = Vec::with_capacity(found.len().min(max_bytes) as usize + 1);
    match file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        true => Err(ErrorKind::FileTooLarge.into()),
        false => Ok(bytes),
    }
}

/// Whether the error says that a path is gone or closed to this user, and not that the disk fails.
pub fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
        || matches!(
            Errno::from_io_error(error),
            Some(Errno::LOOP | Errno::NOTDIR | Errno::NAMETOOLONG | Errno::INVAL | Errno::NXIO)
        )
}

/// The path of `name` in `dir`, where the top of the tree is the empty path.
pub fn join(dir: &[u8], name: &[u8]) -> Vec<u8> {
    if dir.is_empty() { name.to_vec() } else { [dir, b"/", name].concat() }
}

fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = path.rsplitn(2, |byte| *byte == b'/');
    let name = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), name)
}
