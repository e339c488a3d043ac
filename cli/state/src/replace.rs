//! Writing a file that other programs read.

use std::{fs, io, io::Write, path::Path};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// Replaces a file in one step. A link to it stays a link, and its mode is kept.
pub fn replace_file(path: &Path, text: &str) -> Result<()> {
    let replace = || -> io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let dir = path.parent().unwrap_or(&path);
        fs::create_dir_all(dir)?;
        let mut staged = NamedTempFile::new_in(dir)?;
        staged.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(&path) {
            staged.as_file().set_permissions(old.permissions())?;
        }
        staged.as_file().sync_all()?;
        Ok(staged.persist(&path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
