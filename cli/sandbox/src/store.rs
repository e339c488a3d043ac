//! What sandboxes keep between commands, and its removal.

use std::{
    env,
    fs::{self, DirBuilder, File, Permissions},
    io::Write,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::fs::Access;
use sha2::{Digest, Sha256};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A directory of the store.
#[derive(Clone, Copy)]
pub(crate) enum Area {
    /// Each run's `/tmp`.
    Temp,
    /// Each project's caches.
    Caches,
    /// What walks and git have found.
    Findings,
    /// The files that sweeps have taken away.
    Refused,
}

impl Area {
    const ALL: [Self; 4] = [Self::Temp, Self::Caches, Self::Findings, Self::Refused];

    /// Its name, and for how many days an unused entry stays.
    fn about(self) -> (&'static str, u32) {
        match self {
            Self::Temp => ("tmp", 7),
            Self::Caches => ("caches", 14),
            Self::Findings => ("findings", 7),
            Self::Refused => ("refused", 30),
        }
    }
}

/// `sandbox` in the state directory. Within a host's own sandbox, where that is read-only, it is a
/// private directory among the temporary files.
pub(crate) struct Store {
    dir: Option<PathBuf>,
    /// Whether no agent's command can have written it.
    is_trusted: bool,
}

impl Store {
    pub fn open(state_dir: &Path) -> Self {
        let user = rustix::process::geteuid().as_raw();
        let usable = |dir: PathBuf| {
            let _ = DirBuilder::new().mode(0o700).create(&dir);
            let found = dir.symlink_metadata().ok()?;
            rustix::fs::access(&dir, Access::WRITE_OK).ok()?;
            (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(dir)
        };
        let own = usable(state_dir.join("sandbox"));
        let spare = || usable(env::temp_dir().canonicalize().ok()?.join(format!("byleave-{user}")));
        Self { is_trusted: own.is_some(), dir: own.or_else(spare) }
    }

    /// Whether it is in the state directory.
    pub fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    /// Where it is, which no command may see.
    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// The directory for `key`, made if need be, and marked as in use.
    pub fn entry(&self, area: Area, key: &[u8]) -> Option<PathBuf> {
        let dir = self.path(area, key)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).ok()?;
        // Whoever else can write a spare store could have put a link in it.
        (self.is_trusted || dir.canonicalize().ok()? == dir).then_some(())?;
        let _ = File::open(&dir).and_then(|dir| dir.set_modified(SystemTime::now()));
        Some(dir)
    }

    /// What [`Self::remember`] saved under `key`.
    pub fn recall(&self, key: &[u8]) -> Option<Vec<u8>> {
        fs::read(self.path(Area::Findings, key).filter(|_| self.is_trusted)?).ok()
    }

    /// Saves a finding. Without it the next command only takes longer.
    pub fn remember(&self, key: &[u8], value: &[u8]) -> Option<()> {
        let path = self.path(Area::Findings, key).filter(|_| self.is_trusted)?;
        fs::create_dir_all(path.parent()?).ok()?;
        let mut staged = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
        staged.write_all(value).ok()?;
        staged.persist(path).ok().map(drop)
    }

    /// Removes what has not been used for long, at most once a day.
    pub fn prune(&self) {
        let Some(dir) = self.dir.as_ref().filter(|_| self.is_trusted) else { return };
        let marker = dir.join("pruned");
        if age(&marker).is_none_or(|age| age > DAY) && fs::write(marker, "\n").is_ok() {
            for (name, days) in Area::ALL.map(Area::about) {
                remove_older(&dir.join(name), DAY * days);
            }
        }
    }

    fn path(&self, area: Area, key: &[u8]) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(area.about().0).join(format!("{:.24x}", Sha256::digest(key))))
    }
}

/// The time since `path` last changed.
pub(crate) fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Removes what in `dir` has not changed for longer than `limit`.
pub(crate) fn remove_older(dir: &Path, limit: Duration) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| age(path).is_some_and(|age| age > limit)).for_each(|path| remove(&path));
}

/// Removes a file or a tree as far as it can, with the read-only directories of Go and overlays.
pub(crate) fn remove(path: &Path) {
    if fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok() {
        return;
    }
    let mut dirs = vec![path.to_owned()];
    while let Some(dir) = dirs.pop() {
        if dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&dir, Permissions::from_mode(0o700));
            dirs.extend(fs::read_dir(dir).into_iter().flatten().flatten().map(|it| it.path()));
        }
    }
    let _ = fs::remove_dir_all(path);
}
