//! A recursive read, to be evaluated by the files that it would really open.

use std::fmt::Debug;

use sha2::{Digest, Sha256};

use super::{FileTool, Location};
use crate::access::Access;
use crate::{Search, Traversal, paths};

#[derive(Debug, Clone)]
pub(crate) struct SearchUse {
    pub search: Search,
    /// Where it starts, as it was written.
    pub root: String,
    pub access: Access,
    pub tool: Option<FileTool>,
    /// It happens only if this is a directory too.
    pub if_directory: Option<String>,
    /// It happens only if a `cd` to each of these fails.
    pub unless_directories: Vec<String>,
}

impl SearchUse {
    /// `None` for a root that is not on the disk.
    pub fn new(
        watch_digest: &str,
        root: Location,
        cwd: &str,
        traversal: Traversal,
    ) -> Option<Self> {
        let (roots, root) = match root {
            Location::Disk(path) => {
                let mut glob = String::new();
                paths::push_glob_literal(&mut glob, &path);
                (glob, path)
            }
            Location::Glob { pattern, literal } => (pattern, literal),
            Location::Name { .. } => return None,
        };
        let id = digest(&(watch_digest, &roots, cwd, &traversal));
        Some(Self {
            search: Search { id, roots, cwd: cwd.to_owned(), traversal },
            root,
            access: Access::Read,
            tool: None,
            if_directory: None,
            unless_directories: Vec::new(),
        })
    }
}

/// A short, collision-resistant digest of a value.
pub(crate) fn digest(value: &impl Debug) -> String {
    format!("{:.32x}", Sha256::digest(format!("{value:?}")))
}
