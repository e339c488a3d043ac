//! This machine's disk, as a host's module reads it. A repository may have put anything there.

use std::{
    env, fs,
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use byleave_hosts::Disk;

const MAX_BYTES: u64 = 64 << 20;

/// Reads regular files of a bounded size.
pub struct LocalDisk;

impl Disk for LocalDisk {
    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn read(&self, path: &Path) -> io::Result<Option<String>> {
        let found = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        if found.is_dir() {
            return Ok(None);
        }
        // Opening a pipe or a device could block for ever.
        if !found.is_file() || found.len() > MAX_BYTES {
            return Err(ErrorKind::InvalidInput.into());
        }
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn read_end(&self, path: &Path, bytes: u64) -> io::Result<String> {
        let found = fs::metadata(path)?;
        if !found.is_file() {
            return Err(ErrorKind::InvalidInput.into());
        }
        let (mut file, mut end) = (fs::File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(found.len().saturating_sub(bytes)))?;
        file.take(bytes).read_to_end(&mut end)?;
        Ok(String::from_utf8_lossy(&end).into_owned())
    }

    fn list(&self, dir: &Path) -> Vec<PathBuf> {
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }
}

/// The home directory, with its links followed.
pub fn home() -> PathBuf {
    let home = env::home_dir().unwrap_or_default();
    home.canonicalize().unwrap_or(home)
}
