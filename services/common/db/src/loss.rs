//! A database that is lost while it is in use, and clearing its place for another.

use std::{
    fs, io,
    path::Path,
    sync::{Mutex, OnceLock, PoisonError},
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{
    Db, Pools,
    file_watch::{FileWatch, beside},
};
use crate::sql;
use byleave_domain::{
    Error, Result,
    time::{self, SECOND},
};

const PATROL: Duration = Duration::from_secs(1);

/// What all handles on one database know of its loss.
#[derive(Default)]
pub(super) struct Watch {
    file: OnceLock<FileWatch>,
    required: Mutex<Vec<Required>>,
    /// Once set, it stays: what looks whole again is no longer what was acknowledged.
    cause: OnceLock<String>,
    noticed: CancellationToken,
}

#[derive(Clone)]
enum Required {
    /// A query that counts at least one, and what it means if it does not.
    Rows(&'static str, &'static str),
    /// A service's tables, and when they were made.
    Tables(String, Option<String>),
}

impl Watch {
    /// Fails once the database is lost. It makes no query, so every read and write can afford it.
    pub fn check(&self) -> Result<()> {
        match self.cause.get().cloned().or_else(|| self.file.get()?.damage()) {
            Some(cause) => Err(self.notice(cause)),
            None => Ok(()),
        }
    }

    fn notice(&self, cause: String) -> Error {
        let cause = self.cause.get_or_init(|| cause).clone();
        self.noticed.cancel();
        Error::DatabaseLost(cause)
    }
}

impl Db {
    /// From now on, nothing is read or acknowledged once SQLite's file is gone or another's.
    pub async fn watch_file(&self) -> Result<()> {
        if let Pools::Sqlite { path, writer, .. } = &self.pools {
            let _ = self.watch.file.set(FileWatch::start(path, writer).await?);
        }
        Ok(())
    }

    /// Takes the database for lost, now or later, when the query `count` gives zero.
    pub async fn require(&self, count: &'static str, otherwise: &'static str) -> Result<()> {
        self.add(Required::Rows(count, otherwise));
        self.verify().await
    }

    pub(super) async fn require_tables(&self, service: &str) -> Result<()> {
        self.add(Required::Tables(service.to_owned(), self.first_migrated(service).await?));
        Ok(())
    }

    fn add(&self, required: Required) {
        self.watch.required.lock().unwrap_or_else(PoisonError::into_inner).push(required);
    }

    /// Fails if the database has lost its tables, or rows that it cannot be without.
    pub async fn verify(&self) -> Result<()> {
        let required = self.watch.required.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for required in required {
            match self.lacks(required).await.map_err(Error::or_lost) {
                Ok(None) => {}
                Ok(Some(cause)) | Err(Error::DatabaseLost(cause)) => {
                    return Err(self.watch.notice(cause));
                }
                Err(error) => return Err(error),
            }
        }
        self.watch.check()
    }

    async fn lacks(&self, required: Required) -> Result<Option<String>> {
        Ok(match required {
            Required::Rows(count, otherwise) => {
                (self.read().await?.number(sql!(count)).await? == 0).then(|| otherwise.to_owned())
            }
            Required::Tables(service, made) => (self.first_migrated(&service).await? != made)
                .then(|| format!("its {service} tables were emptied or made anew")),
        })
    }

    /// Returns once the database is lost. An outage is no loss.
    pub async fn lost(&self) {
        let patrol = async {
            loop {
                tokio::time::sleep(PATROL).await;
                let _ = self.verify().await;
            }
        };
        self.watch.noticed.run_until_cancelled(patrol).await;
    }

    /// Ends a server's use of the database, and fails if it was lost.
    pub async fn leave(self) -> Result<()> {
        let checked = self.watch.check();
        if let (Err(_), Some(file)) = (&checked, self.watch.file.get()) {
            file.part_with_log().await;
            // The last connection to close would write the log into whatever the file now holds.
            std::mem::forget(self.watch.clone());
        }
        checked
    }

    /// Reads all of an SQLite file, and fails if part of it is damaged.
    pub async fn check_pages(&self) -> Result<()> {
        if !self.is_sqlite() {
            return Ok(());
        }
        match self.read().await?.texts(sql!("PRAGMA quick_check(1)")).await?.pop() {
            Some(found) if found != "ok" => Err(Error::DatabaseLost("its file is damaged".into())),
            _ => Ok(()),
        }
    }

    /// On PostgreSQL, moves the tables that `like` has too into a new schema, and names that.
    pub async fn set_tables_aside(&self, like: &Self) -> Result<String> {
        let schema = format!("byleave_lost_{}", time::now());
        let own = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        let mut tx = self.write().await?;
        tx.execute(sql!("CREATE SCHEMA").name(&schema)).await?;
        for table in like.read().await?.texts(sql!(own)).await? {
            let alter = sql!("ALTER TABLE IF EXISTS").name(&table);
            tx.execute(alter.push("SET SCHEMA", []).name(&schema)).await?;
        }
        tx.commit().await.map(|()| schema)
    }
}

/// Renames what is left of an SQLite database that nobody has open, and returns the new names.
pub fn set_file_aside(path: &Path) -> io::Result<Vec<String>> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (aside, mut kept) = (beside(&path, &aside_suffix()), Vec::new());
    for part in ["", "-wal", "-shm"] {
        let (from, to) = (beside(&path, part), beside(&aside, part));
        match fs::metadata(&from) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Ok(found) if found.len() == 0 || part == "-shm" => fs::remove_file(from)?,
            _ => {
                fs::rename(from, &to)?;
                kept.push(to.display().to_string());
            }
        }
    }
    Ok(kept)
}

pub(super) fn aside_suffix() -> String {
    format!(".lost-{}", time::now() / (SECOND / 1000))
}
