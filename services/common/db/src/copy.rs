//! Backups, which are SQLite files, from and into either database.

use std::path::Path;

use futures::{StreamExt, TryStreamExt};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Row, sqlite::SqliteConnectOptions};

use super::{AuditRecord, Connection, Db, Param, Pools, Sql, Trail};
use crate::failure::failed;
use crate::sql;
use byleave_domain::{Error, Result};

const ROWS_AT_ONCE: usize = 32;

/// The tables in the order of their creation, which is one that their references allow.
const TABLES: &str = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '%migrations' AND name NOT LIKE 'sqlite%' ORDER BY rowid";

const MIGRATIONS: &str =
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE '%migrations'";

/// These have one row from the start, which a copy replaces.
fn is_counter(table: &str) -> bool {
    ["_revision", "_folded", "_pruned", "_starter"].iter().any(|ending| table.ends_with(ending))
}

/// The next rows of a stream of either database, as parameters.
macro_rules! values {
    ($stream:expr, $columns:expr) => {
        $stream
            .and_then(|row| {
                let value = |(index, (_, kind)): (usize, &(String, String))| match kind.as_str() {
                    "TEXT" => row.try_get(index).map(Param::Text),
                    "BYTEA" => row.try_get(index).map(Param::Bytea),
                    _ => row.try_get(index).map(Param::BigInt),
                };
                std::future::ready(
                    $columns.iter().enumerate().map(value).collect::<sqlx::Result<Vec<_>>>(),
                )
            })
            .boxed()
    };
}

impl Db {
    /// Writes an SQLite database as of one moment to a file that is empty or missing.
    pub async fn snapshot(&self, to: &Path) -> Result<()> {
        let to = to.to_str().ok_or_else(|| Error::Invalid("the path is not UTF-8".into()))?;
        self.execute(sql!("VACUUM INTO ?", to)).await?;
        // Without the original's stamp, a server notices when the copy is written over its file.
        let mut copy = SqliteConnectOptions::new().filename(to).connect().await.map_err(failed)?;
        sqlx::raw_sql("PRAGMA user_version = 0").execute(&mut copy).await.map_err(failed)?;
        copy.close().await.map_err(failed)
    }

    /// Copies all rows as of one moment into `target`, in one transaction. One of the two is
    /// SQLite, both are migrated, and `target` holds nothing but tokens. `record` commits with them.
    pub async fn copy_into(&self, target: &Self, record: Option<AuditRecord>) -> Result<()> {
        let mut schema = if self.is_sqlite() { self.read().await? } else { target.read().await? };
        let mut source = match &self.pools {
            Pools::Sqlite { readers, .. } => {
                Connection::SqliteTransaction(readers.begin().await.map_err(failed)?)
            }
            Pools::Postgres(pool) => Connection::PostgresTransaction(
                pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                    .await
                    .map_err(failed)?,
            ),
        };
        let mut tx = target.write().await?;
        for table in schema.texts(sql!(MIGRATIONS)).await? {
            let latest = || sql!("SELECT MAX(version) FROM").name(&table);
            if source.number(latest()).await? != tx.number(latest()).await? {
                return Err(Error::Conflict(
                    "the database is of another release; use the byleave that serves it".into(),
                ));
            }
        }
        for table in schema.texts(sql!(TABLES)).await? {
            if is_counter(&table) {
                tx.execute(sql!("DELETE FROM").name(&table)).await?;
            } else if table == "gateway_audit" {
                // Its numbers came from a counter that the copy replaces.
                tx.execute(sql!("UPDATE gateway_audit SET audit_number = NULL")).await?;
            } else if !table.starts_with("gateway_")
                && tx.number(sql!("SELECT COUNT(*) FROM").name(&table)).await? > 0
            {
                return Err(Error::Conflict(format!(
                    "the database is in use ({table} has rows); restore into a new one"
                )));
            }
            let columns: Vec<(String, String)> =
                schema.rows(sql!("SELECT name, type FROM pragma_table_info(?)", &table)).await?;
            let names = |start: Sql| {
                columns.iter().enumerate().fold(start, |list, (index, (name, _))| {
                    list.push(if index == 0 { "" } else { "," }, []).name(name)
                })
            };
            let select = AssertSqlSafe(
                names(sql!("SELECT")).push("FROM", []).name(&table).into_parts(false)?.0,
            );
            let rows = match &mut source {
                Connection::SqliteTransaction(inner) => {
                    values!(sqlx::query(select).fetch(&mut **inner), columns)
                }
                Connection::PostgresTransaction(inner) => {
                    values!(sqlx::query(select).fetch(&mut **inner), columns)
                }
                Connection::Sqlite(_) | Connection::Postgres(_) => continue,
            };
            let mut batches = rows.chunks(ROWS_AT_ONCE);
            while let Some(batch) = batches.next().await {
                let mut insert = names(sql!("INSERT INTO").name(&table).push("(", []));
                for (index, row) in batch.into_iter().enumerate() {
                    insert = insert
                        .push(if index == 0 { ") VALUES" } else { "," }, [])
                        .list(row.map_err(failed)?);
                }
                tx.execute(insert.push("ON CONFLICT DO NOTHING", [])).await?;
            }
        }
        if let Some(record) = record {
            tx.audit(Trail::Gateway, record).await?;
        }
        tx.commit().await
    }
}
