//! The folder that holds one work tree's snapshots. One process at a time has it open.
//!
//! | Name | Holds |
//! |---|---|
//! | `root` | The work tree's path |
//! | `git/` | The snapshots |
//! | `index` | The files of the latest |
//! | `runs/` | Each run's history |

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::{MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use byleave_domain::{ids, time::Micros};
use byleave_state::Home;
use prost::Message;

use crate::{
    error::{Error, Result},
    git::{EMPTY_TREE, Git},
    history::History,
    index::Index,
    records,
};

const FOLDER: &str = "trees";

/// Where deleted stores wait to be removed, so that none is ever left in part.
pub const TRASH: &str = "trash";

pub struct Store {
    pub home: Home,
    pub root: PathBuf,
    pub git: Git,
    dir: PathBuf,
    lock: Lock,
}

/// Closing the file would not do: a process that another thread is starting has a copy of it.
struct Lock(Option<File>);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(File::unlock);
    }
}

impl Store {
    /// Opens or creates the store of the work tree at `root`, waiting for it until `deadline`.
    pub fn open(home: &Home, root: &Path, deadline: Instant) -> Result<Self> {
        let name = ids::derived("tree", &[&format!("{root:?}")]);
        let dir = records::path(home, FOLDER).join(name);
        let lock = loop {
            match try_lock(&dir)? {
                Some(file) => break Lock(Some(file)),
                None if Instant::now() >= deadline => return Err(Error::Unfinished),
                None => thread::sleep(Duration::from_millis(5)),
            }
        };
        if !dir.join("root").exists() {
            records::write(&dir.join("root"), root.as_os_str().as_bytes())?;
        }
        let git = Git::open(dir.join("git"), root)?;
        Ok(Self { home: home.clone(), root: root.to_owned(), git, dir, lock })
    }

    /// The work trees that have a store: those of one run, or all.
    pub fn roots(home: &Home, run_id: Option<&str>) -> Vec<PathBuf> {
        let dirs = records::list(&records::path(home, FOLDER)).into_iter();
        dirs.filter(|dir| run_id.is_none_or(|run_id| history_file(dir, run_id).exists()))
            .filter_map(|dir| Some(OsString::from_vec(fs::read(dir.join("root")).ok()?).into()))
            .collect()
    }

    pub fn history(&self, run_id: &str) -> Result<History> {
        Ok(records::read(&history_file(&self.dir, run_id))?.unwrap_or_default())
    }

    pub fn save_history(&self, run_id: &str, history: &History) -> Result<()> {
        records::write(&history_file(&self.dir, run_id), &history.encode_to_vec())
    }

    pub fn history_files(&self) -> Vec<PathBuf> {
        let mut files = records::list(&self.dir.join("runs"));
        // A write that was killed leaves a hidden file.
        files
            .retain(|file| file.file_name().is_some_and(|name| !name.as_bytes().starts_with(b".")));
        files
    }

    /// An index that is missing or damaged only makes the next snapshot read every file.
    pub fn index(&self) -> Index {
        let index = records::read::<Index>(&self.dir.join("index")).ok().flatten();
        let index = index.filter(|index| !index.tree.is_empty());
        index.unwrap_or_else(|| Index { dirs: Vec::new(), tree: EMPTY_TREE.to_owned() })
    }

    pub fn save_index(&self, index: &Index) -> Result<()> {
        records::write(&self.dir.join("index"), &index.encode_to_vec())
    }

    pub fn index_saved_at(&self) -> Option<Micros> {
        records::modified(&self.dir.join("index"))
    }

    pub fn forget_index(&self) -> Result<()> {
        records::remove(&self.dir.join("index"))
    }

    /// Deletes every tree but these.
    pub fn keep_only<'a>(
        mut self,
        trees: impl IntoIterator<Item = &'a String>,
        wait: bool,
    ) -> Result<()> {
        self.lock.0.take().map_or(Ok(()), |lock| self.git.keep_only(trees, lock, wait))
    }

    /// Moves all of it to the trash.
    pub fn delete(self) -> Result<()> {
        let trash = records::path(&self.home, TRASH);
        // On a full disk there may be no room for the trash.
        let moved = records::create_dir(&trash).is_ok()
            && fs::rename(&self.dir, trash.join(ids::random("tree"))).is_ok();
        if moved {
            return Ok(());
        }
        self.forget_index()?;
        records::remove(&self.dir.join("git/HEAD"))?;
        fs::remove_dir_all(&self.dir).map_err(Error::at("remove", &self.dir))
    }
}

fn history_file(dir: &Path, run_id: &str) -> PathBuf {
    dir.join("runs").join(ids::derived("run", &[run_id]))
}

fn try_lock(dir: &Path) -> Result<Option<File>> {
    records::create_dir(dir)?;
    let path = dir.join("lock");
    let lock = || {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // Whoever held it may have deleted the store.
        Ok((fs::metadata(&path)?.ino() == file.metadata()?.ino()).then_some(file))
    };
    lock().or_else(|error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => Ok(None),
        _ => Err(Error::at("lock", &path)(error)),
    })
}
