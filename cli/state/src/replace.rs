//! Writing a file that other programs read.

use std::{fs, io, io::Write, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// Replaces a file in one step. A link to it stays a link, and its mode is kept. A new script
/// can be run.
pub fn replace_file(path: &Path, text: &str) -> Result<()> {
    let replace = || -> io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let dir = path.parent().unwrap_or(&path);
        fs::create_dir_all(dir)?;
        let mut staged = NamedTempFile::new_in(dir)?;
        staged.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(&path) {
            staged.as_file().set_permissions(old.permissions())?;
        } else if text.starts_with("#!") {
            staged.as_file().set_permissions(fs::Permissions::from_mode(0o700))?;
        }
        staged.as_file().sync_all()?;
        Ok(staged.persist(&path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
