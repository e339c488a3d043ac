//! Notices when SQLite's file is deleted, emptied or replaced. SQLite itself does not: it goes on
//! committing to its log.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use sqlx::{AssertSqlSafe, Connection, SqliteConnection, SqlitePool};
use tokio::sync::Mutex;

use crate::failure::failed;
use byleave_domain::Result;

const MAGIC: &[u8] = b"SQLite format 3\0";

pub(super) struct FileWatch {
    path: PathBuf,
    log: PathBuf,
    /// Stays open, since closing any descriptor of the file would drop SQLite's locks on it.
    file: File,
    file_id: FileId,
    log_id: FileId,
    /// The stamp that the header had at the start, and the one that a checkpoint will give it.
    stamps: [u32; 2],
    last_len: AtomicU64,
    /// While one connection is open, SQLite neither removes the log nor copies it on closing.
    connection: Mutex<SqliteConnection>,
}

#[derive(PartialEq)]
struct FileId(u64, u64);

impl FileId {
    fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }

    fn at(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|metadata| Self::of(&metadata))
    }
}

/// The fields that matter here of <https://sqlite.org/fileformat.html#the_database_header>.
struct Header {
    len: u64,
    /// `user_version`, which holds a random number that tells this file from any other.
    stamp: u32,
}

impl Header {
    fn read(file: &File) -> Option<Self> {
        let mut bytes = [0; 64];
        file.read_exact_at(&mut bytes, 0).ok().filter(|()| bytes.starts_with(MAGIC))?;
        let word = |at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
        let page_size = word(16)? >> 16;
        Some(Self { len: u64::from(page_size) * u64::from(word(28)?), stamp: word(60)? })
    }
}

impl FileWatch {
    pub async fn start(path: &Path, writer: &SqlitePool) -> Result<Self> {
        let mut connection =
            SqliteConnection::connect_with(&writer.connect_options()).await.map_err(failed)?;
        let stamp = stamp(&mut connection).await.map_err(failed)?;
        sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)")
            .execute(&mut connection)
            .await
            .map_err(failed)?;
        let open = || {
            // SQLite keeps the log beside the file that a link leads to.
            let (file, log) = (File::open(path)?, beside(&path.canonicalize()?, "-wal"));
            let (metadata, log_id) = (file.metadata()?, FileId::at(&log)?);
            Ok(Self {
                stamps: [Header::read(&file).map_or(stamp, |header| header.stamp), stamp],
                file_id: FileId::of(&metadata),
                last_len: metadata.len().into(),
                connection: connection.into(),
                path: path.to_owned(),
                file,
                log,
                log_id,
            })
        };
        open().map_err(|error| failed(sqlx::Error::Io(error)))
    }

    /// What has happened to the file, if anything. It takes three system calls.
    pub fn damage(&self) -> Option<String> {
        let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
        // Read first: a length that another thread notes meanwhile would make a growing file look cut.
        let last_len = self.last_len.load(Ordering::Acquire);
        let (path, what) = match (fs::metadata(&self.path), FileId::at(&self.log)) {
            (Err(error), _) if is_gone(&error) => (&self.path, "deleted or moved"),
            (Ok(now), _) if FileId::of(&now) != self.file_id => (&self.path, "replaced"),
            (Ok(now), _) if !self.is_whole(now.len(), last_len) => {
                (&self.path, "emptied or overwritten")
            }
            (_, Err(error)) if is_gone(&error) => (&self.log, "deleted or moved"),
            (_, Ok(now)) if now != self.log_id => (&self.log, "replaced"),
            _ => return None,
        };
        Some(format!("{} was {what} while the server ran", path.display()))
    }

    fn is_whole(&self, len: u64, last_len: u64) -> bool {
        // During a checkpoint the header is ahead of a growing file. A vacuum shrinks the two alike.
        let has_shrunk = len < last_len;
        self.last_len.fetch_max(len, Ordering::Release);
        Header::read(&self.file).is_some_and(|header| {
            let is_cut = || self.file.metadata().is_ok_and(|now| now.len() < header.len);
            let is_whole = self.stamps.contains(&header.stamp) && !(has_shrunk && is_cut());
            if is_whole && has_shrunk {
                self.last_len.store(len, Ordering::Relaxed);
            }
            is_whole
        })
    }

    /// Keeps the log from being applied to another file that has taken the database's name.
    pub async fn part_with_log(&self) {
        if self
            .file
            .metadata()
            .is_ok_and(|now| self.is_whole(now.len(), self.last_len.load(Ordering::Acquire)))
        {
            // A file that was only moved gets its latest commits.
            let mut connection = self.connection.lock().await;
            let _ =
                sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(&mut *connection).await;
        }
        if fs::metadata(&self.log).is_ok_and(|log| FileId::of(&log) == self.log_id && log.len() > 0)
        {
            let _ = fs::rename(&self.log, beside(&self.log, &super::loss::aside_suffix()));
        }
    }
}

/// The file's stamp. It gets one if it has none.
async fn stamp(connection: &mut SqliteConnection) -> sqlx::Result<u32> {
    let mut tx = connection.begin_with("BEGIN IMMEDIATE").await?;
    let mut stamp: i32 = sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut *tx).await?;
    if stamp == 0 {
        stamp = rand::random_range(1..i32::MAX);
        let set = AssertSqlSafe(format!("PRAGMA user_version = {stamp}"));
        sqlx::raw_sql(set).execute(&mut *tx).await?;
    }
    tx.commit().await.map(|()| stamp.cast_unsigned())
}

/// `path` with more at the end of its name.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
