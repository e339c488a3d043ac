//! The sandbox's file system, as a table of mounts.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    path::{Path, PathBuf},
};

/// What is at a path in the sandbox. Where no mount covers a path, there is nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mount {
    /// The machine's own file or directory, to read.
    ReadOnly,
    /// The same, to read and write.
    Writable,
    /// The machine's own directory, with changes kept in `upper`.
    Overlay { upper: PathBuf, work: PathBuf },
    /// An empty, read-only directory.
    Hidden,
    /// A read-only file of newlines.
    Mask { size: u64, mode: u32 },
    /// A file with this text, where no other mount is. It is read-only, as all is there.
    Text(Vec<u8>),
    /// A file or directory from elsewhere on the machine, to read.
    Moved(PathBuf),
    /// A directory of the store, which only sandboxes use.
    Private(PathBuf),
    /// An empty, writable directory that ends with the sandbox.
    Scratch,
    /// The terminal at this path. With no controlling one, it stands in for `/dev/tty`.
    Device(PathBuf),
    /// A symbolic link.
    Link(PathBuf),
}

/// What a command can do with one of the machine's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

/// Mounts by canonical path, which sorts each after those that it lies in.
#[derive(Debug, Clone, Default)]
pub struct Layout(pub BTreeMap<PathBuf, Mount>);

impl Layout {
    pub fn set(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.0.insert(path.into(), mount);
    }

    /// The innermost mount that covers `path`.
    pub fn covering(&self, path: &Path) -> Option<(&Path, &Mount)> {
        let found = path.ancestors().find_map(|above| self.0.get_key_value(above));
        found.map(|(path, mount)| (path.as_path(), mount))
    }

    /// The mount in which the one at `path` is made.
    pub fn around(&self, path: &Path) -> Option<(&Path, &Mount)> {
        self.covering(path.parent()?)
    }

    pub fn access(&self, path: &Path) -> Access {
        match self.covering(path) {
            Some((_, Mount::Writable)) => Access::Write,
            Some((_, Mount::ReadOnly | Mount::Overlay { .. })) => Access::Read,
            _ => Access::None,
        }
    }

    /// Whether a command can write any of the machine's files at or below `dir`.
    pub fn has_writable(&self, dir: &Path) -> bool {
        self.access(dir) == Access::Write
            || self.0.iter().any(|(path, mount)| *mount == Mount::Writable && path.starts_with(dir))
    }

    /// Whether the mount at `path` takes away some of what the one around it allows.
    pub fn restricts(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.access(path) < self.access(parent))
    }

    /// The directories between the writable mount at `root` and the mounts in it. Renaming one
    /// would take its files out from under their rule.
    pub fn pins(&self, root: &Path) -> BTreeSet<&Path> {
        let later = self.0.range::<Path, _>((Bound::Excluded(root), Bound::Unbounded));
        let inside = later.map(|(path, _)| path).take_while(|path| path.starts_with(root));
        let own = inside.filter(|path| self.around(path).is_some_and(|(around, _)| around == root));
        own.flat_map(|path| path.ancestors().skip(1).take_while(|above| *above != root)).collect()
    }

    /// The directory just below `root` that holds the most mounts.
    pub fn busiest(&self, root: &Path) -> PathBuf {
        let mut counts = BTreeMap::<_, usize>::new();
        for first in self.0.keys().filter_map(|path| path.strip_prefix(root).ok()?.iter().next()) {
            *counts.entry(first).or_default() += 1;
        }
        let most =
            counts.into_iter().filter(|(_, count)| *count > 1).max_by_key(|(_, count)| *count);
        most.map_or_else(|| root.to_owned(), |(name, _)| root.join(name))
    }
}
