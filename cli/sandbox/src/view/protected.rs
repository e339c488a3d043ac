//! The files that a mount protects. If one is replaced from outside, the kernel drops that mount.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::layout::Layout;

/// A file as it was before the mounts were made.
pub struct Protected {
    pub path: PathBuf,
    identity: (u64, Option<SystemTime>),
}

impl Protected {
    /// All those of `layout`, but for the `replaceable` ones.
    pub fn all(layout: &Layout, replaceable: &[PathBuf]) -> Vec<Self> {
        let paths =
            layout.0.keys().filter(|path| layout.restricts(path) && !replaceable.contains(path));
        paths
            .filter_map(|path| Some(Self { identity: identity(path)?, path: path.clone() }))
            .collect()
    }

    pub fn is_replaced(&self) -> bool {
        identity(&self.path) != Some(self.identity)
    }
}

/// A new file may get the number of a deleted one, but not its time of birth.
fn identity(path: &Path) -> Option<(u64, Option<SystemTime>)> {
    path.symlink_metadata().ok().map(|found| (found.ino(), found.created().ok()))
}
