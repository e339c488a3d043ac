//! Reading and writing this crate's files in the state directory.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use byleave_domain::time::{Micros, SECOND};
use byleave_state::Home;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// A file or folder of the state directory's `snapshots`.
pub fn path(home: &Home, name: &str) -> PathBuf {
    home.path("snapshots").join(name)
}

/// The record in a file, if there is such a file.
pub fn read<M: prost::Message + Default>(path: &Path) -> Result<Option<M>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes
            .and_then(|bytes| M::decode(bytes.as_slice()).map(Some).map_err(io::Error::other))
            .map_err(Error::at("read", path)),
    }
}

/// Replaces a file in one step, and waits for the disk.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let dir = path.parent().unwrap_or(path);
    create_dir(dir)?;
    let replace = || {
        let mut file = NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(dir)?.sync_all()
    };
    replace().map_err(Error::at("write", path))
}

/// Removes a file, if it exists.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Error::at("remove", path)),
    }
}

pub fn create_dir(dir: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(Error::at("create", dir))
}

/// What a directory holds, in order. It holds nothing if it is missing.
pub fn list(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    paths
}

/// When a file was last written.
pub fn modified(path: &Path) -> Option<Micros> {
    fs::metadata(path).ok().map(|found| micros(found.mtime(), found.mtime_nsec()))
}

/// One of a file's times.
pub fn micros(seconds: i64, nanos: i64) -> Micros {
    seconds.saturating_mul(SECOND).saturating_add(nanos / 1000)
}
