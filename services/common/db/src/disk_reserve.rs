//! Deleting rows in SQLite needs free disk space, so a file beside the database reserves some.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::{Db, Pools};
use crate::sql;
use byleave_domain::Result;

const RESERVE_BYTES: u64 = 8 << 20;

fn reserve(database: &Path) -> PathBuf {
    database.with_added_extension("reserve")
}

/// Takes the reserve while the disk has room to spare, and gives it up once the disk is full.
pub(super) fn balance(database: &Path) {
    let Some(Ok(disk)) = database.parent().map(statvfs) else { return };
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    if free < RESERVE_BYTES / 8 {
        let _ = fs::remove_file(reserve(database));
    } else if free > 2 * RESERVE_BYTES
        && let Ok(file) = File::create_new(reserve(database))
    {
        let _ = fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES);
    }
}

impl Db {
    /// Empties SQLite's log, for which a writer would otherwise stop. It stops only for what was
    /// written meanwhile.
    pub async fn checkpoint(self) {
        if let (Pools::Sqlite { copier, writer, .. }, Ok(())) = (&self.pools, self.watch.check()) {
            for pool in [copier, writer] {
                // If this fails, the writer does it once the log is longer.
                let _ = sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)").execute(pool).await;
            }
        }
    }

    /// Commits statements that delete, also on a full disk, and gives the room back. Returns how
    /// many rows the last one changed.
    pub async fn purge(&self, statements: impl IntoIterator<Item = super::Sql>) -> Result<u64> {
        self.purge_and_wake(statements, &[]).await
    }

    /// The same, for rows that someone may have cached: the commit wakes `topics`.
    pub async fn purge_and_wake(
        &self,
        statements: impl IntoIterator<Item = super::Sql>,
        topics: &[&str],
    ) -> Result<u64> {
        // A full disk can stop a checkpoint, and then the deletion goes ahead without one.
        let checkpoint = async || drop(self.execute(sql!("PRAGMA wal_checkpoint(TRUNCATE)")).await);
        if let Pools::Sqlite { path, .. } = &self.pools {
            balance(path);
            checkpoint().await;
        }
        let (mut tx, mut deleted) = (self.write().await?, 0);
        for statement in statements {
            deleted = tx.execute(statement).await?;
        }
        topics.iter().for_each(|topic| tx.wake(topic));
        tx.commit().await?;
        if let Pools::Sqlite { path, .. } = &self.pools {
            checkpoint().await;
            let _ = self.execute(sql!("PRAGMA incremental_vacuum(1000)")).await;
            checkpoint().await;
            balance(path);
        }
        Ok(deleted)
    }
}
