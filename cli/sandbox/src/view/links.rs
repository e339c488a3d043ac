//! Follows a path's symbolic links, and keeps them, so that it leads to the same file in the sandbox.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Where a path leads.
pub struct Resolved {
    pub path: PathBuf,
    /// Each link on the way, by its canonical path, with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// `None` if nothing is there, or the path is relative.
pub fn resolve(path: &Path) -> Option<Resolved> {
    (path.is_absolute() && path.exists()).then_some(())?;
    let mut resolved = Resolved { path: PathBuf::new(), links: Vec::new() };
    let mut rest = Vec::from_iter(path.iter().rev().map(OsString::from));
    while let Some(name) = rest.pop() {
        if name == ".." {
            resolved.path.pop();
        } else if name != "." {
            resolved.path.push(name);
            if let Ok(target) = fs::read_link(&resolved.path) {
                (resolved.links.len() < MAX_LINKS).then_some(())?;
                rest.extend(target.iter().rev().map(OsString::from));
                resolved.links.push((resolved.path.clone(), target));
                resolved.path.pop();
            }
        }
    }
    Some(resolved)
}
