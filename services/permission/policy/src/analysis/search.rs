//! A recursive read, to be judged by the files that it would really open.

use std::fmt::Debug;

use sha2::{Digest, Sha256};

use super::{Access, Location};
use crate::rules::FileTool;
use crate::{Policy, Search, Traversal, paths};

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
    pub fn new(policy: &Policy, root: Location, cwd: &str, traversal: Traversal) -> Option<Self> {
        let (roots, root) = match root {
            Location::Disk(path) => {
                let mut glob = String::new();
                paths::push_glob_literal(&mut glob, &path);
                (glob, path)
            }
            Location::Glob { pattern, literal } => (pattern, literal),
            Location::Name { .. } => return None,
        };
        let id = digest(&(&policy.watch_digest, &roots, cwd, &traversal));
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

/// A short name for a value, which an agent cannot make two values share.
pub(crate) fn digest(value: &impl Debug) -> String {
    format!("{:.32x}", Sha256::digest(format!("{value:?}")))
}
