//! Gives a project's commands caches of their own, where tools expect the person's.

use std::{
    fs::{self, File},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    layout::{Access, Layout, Mount},
    tables::LINKED_CACHE,
};
use crate::store::{Area, Store};

/// Holds the caches that the person does not have. One mount and links are quicker than many mounts.
const NEW: &str = "/run/byleave/caches";
/// Where the person's cache is, for links to lead to.
const ORIGINAL: &str = "/run/byleave/original";

/// Two sandboxes cannot share an overlay, so each that runs at the same time has its own.
const MAX_SLOTS: usize = 8;

/// Links for the sandbox's first process to make. From inside, no planted link can mislead it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Links {
    pub from: PathBuf,
    pub to: PathBuf,
    pub levels: usize,
}

/// One project's caches.
pub struct Caches {
    dir: Option<PathBuf>,
    /// The directory of this sandbox's overlays, and the lock on it.
    slot: Option<(PathBuf, File)>,
    pub links: Vec<Links>,
}

impl Caches {
    pub fn open(store: &Store, run_dir: &Path, overlays: bool) -> Self {
        let dir = store.entry(Area::Caches, run_dir.as_os_str().as_bytes());
        let take = |number: usize| {
            let slot = dir.as_ref().filter(|_| overlays)?.join(format!("overlays-{number}"));
            let lock = File::open(made(slot.clone())?).ok()?;
            lock.try_lock().ok().map(|()| (slot, lock))
        };
        Self { slot: (0..MAX_SLOTS).find_map(take), dir, links: Vec::new() }
    }

    pub fn uses_overlays(&self) -> bool {
        self.slot.is_some()
    }

    /// Lets another sandbox have the overlays.
    pub fn release(&mut self) {
        self.slot = None;
    }

    /// Covers the person's cache at the canonical `path`. With `shows_old`, its files can be read.
    pub fn cover(&mut self, path: &Path, shows_old: bool, layout: &mut Layout) {
        let overlay = self.slot.as_ref().filter(|_| shows_old).and_then(|(slot, _)| {
            let [upper, work] = ["upper", "work"].map(|it| made(slot.join(name(path)).join(it)));
            Some(Mount::Overlay { upper: upper?, work: work? })
        });
        let private = || Some(Mount::Private(made(self.dir.as_ref()?.join(name(path)))?));
        let mount = overlay.or_else(private).unwrap_or(Mount::Scratch);
        if shows_old && !matches!(mount, Mount::Overlay { .. }) && path.ends_with(LINKED_CACHE.0) {
            self.link_to_original(path, layout);
        }
        layout.set(path, mount);
    }

    /// Provides a cache at `path`, where the person has none.
    pub fn add(&self, path: &Path, layout: &mut Layout) {
        if !matches!(layout.covering(path), None | Some((_, Mount::Hidden)))
            && layout.covering(path).is_none_or(|(root, _)| root != Path::new("/tmp"))
        {
            return;
        }
        let Some(new) = self.dir.as_ref().and_then(|dir| made(dir.join("new"))) else {
            return layout.set(path, Mount::Scratch);
        };
        // Commands write `new`. Making one directory follows no link of theirs.
        let _ = fs::create_dir(new.join(name(path)));
        layout.set(NEW, Mount::Private(new));
        layout.set(path, Mount::Link(Path::new(NEW).join(name(path))));
    }

    fn link_to_original(&mut self, path: &Path, layout: &mut Layout) {
        if layout.access(path) == Access::Write {
            return;
        }
        layout.set(ORIGINAL, Mount::Moved(path.to_owned()));
        let entries = LINKED_CACHE.1.iter().flat_map(|(inner, _)| fs::read_dir(path.join(inner)));
        let times = entries.flatten().flatten().flat_map(|entry| entry.metadata());
        let changed = format!("{:?}", times.map(|it| (it.mtime(), it.mtime_nsec())).max());
        let marker = self.dir.as_ref().map(|dir| dir.join("linked"));
        if marker.as_ref().and_then(|it| fs::read_to_string(it).ok()).as_ref() != Some(&changed) {
            let _ = marker.map(|marker| fs::write(marker, changed));
            self.links.extend(LINKED_CACHE.1.iter().map(|&(inner, levels)| Links {
                from: Path::new(ORIGINAL).join(inner),
                to: path.join(inner),
                levels,
            }));
        }
    }
}

impl Links {
    /// Makes the links that are missing. A cache that lacks some is only slower.
    pub fn make(&self) {
        let _ = fs::create_dir(&self.to);
        for entry in fs::read_dir(&self.from).into_iter().flatten().flatten() {
            let (from, to) = (entry.path(), self.to.join(entry.file_name()));
            if self.levels > 1 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                Self { from, to, levels: self.levels - 1 }.make();
            } else {
                let _ = std::os::unix::fs::symlink(from, to);
            }
        }
    }
}

/// A plain file name for a cache, which overlay options need no escape for.
fn name(path: &Path) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '-' };
    let name = Vec::from_iter(path.to_string_lossy().chars().map(plain));
    name.iter().skip(name.len().saturating_sub(100)).collect::<String>().trim_matches('-').into()
}

/// The directory, unless a link is in the way.
fn made(dir: PathBuf) -> Option<PathBuf> {
    fs::create_dir_all(&dir).ok()?;
    (dir.canonicalize().ok()? == dir).then_some(dir)
}
