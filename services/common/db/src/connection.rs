//! Runs statements on whichever database is in use.

use std::{
    collections::BTreeSet,
    ops::{ControlFlow, Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use futures::{TryStreamExt, future::BoxFuture};
use prost::Message;
use sqlx::{
    AssertSqlSafe, FromRow, Postgres, Sqlite, pool::PoolConnection, postgres::PgRow,
    sqlite::SqliteRow,
};

use super::{Param, Sql, listen, loss::Watch, signals::Signals};
use crate::failure::failed;
use byleave_domain::{Error, Result};

/// How long PostgreSQL has to answer, since a link that goes silent reports no error.
const PATIENCE: Duration = Duration::from_secs(10);

/// A tuple that a row of either database can be read as.
pub trait Row:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static
{
}

impl<T> Row for T where
    T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static
{
}

/// Runs `work`, with a timeout on PostgreSQL.
pub(super) async fn in_time<T>(
    is_postgres: bool,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    if !is_postgres {
        return work.await;
    }
    let timed_out = |_| Err(failed(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into())));
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(timed_out)
}

/// A connection, alone or inside a [`Transaction`].
#[allow(missing_docs, reason = "named after what they hold")]
pub enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(sqlx::Transaction<'static, Sqlite>),
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(sqlx::Transaction<'static, Postgres>),
}

/// Expands `$run` once for each kind of connection, with `$query` built and bound for it.
macro_rules! run {
    ($connection:expr, $build:path, $sql:expr, |$query:ident, $executor:ident| $run:expr) => {{
        let (text, params) = $sql.into_parts($connection.is_postgres())?;
        macro_rules! on {
            ($inner:ident) => {{
                let $executor = &mut **$inner;
                let $query = params.into_iter().fold(
                    $build(AssertSqlSafe(text)),
                    |query, param| match param {
                        Param::Text(value) => query.bind(value),
                        Param::BigInt(value) => query.bind(value),
                        Param::Bytea(value) => query.bind(value),
                    },
                );
                $run
            }};
        }
        match $connection {
            Connection::Sqlite(inner) => on!(inner),
            Connection::SqliteTransaction(inner) => on!(inner),
            Connection::Postgres(inner) => on!(inner),
            Connection::PostgresTransaction(inner) => on!(inner),
        }
    }};
}

impl Connection {
    fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_) | Self::PostgresTransaction(_))
    }

    /// Runs a statement, and returns how many rows it changed.
    pub fn execute(&mut self, sql: Sql) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async move {
            let is_postgres = self.is_postgres();
            let changed = async {
                Ok(run!(self, sqlx::query, sql, |query, on| query
                    .execute(on)
                    .await
                    .map_err(failed)?
                    .rows_affected()))
            };
            let changed = in_time(is_postgres, changed).await;
            changed.inspect_err(|error| self.discard_after(error))
        })
    }

    /// Fetches all rows, as tuples.
    pub async fn rows<T: Row>(&mut self, sql: Sql) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        let keep = &mut |row| {
            rows.push(row);
            Ok(ControlFlow::Continue(()))
        };
        self.for_each_row(sql, keep).await?;
        Ok(rows)
    }

    /// Fetches records, each with a key, until they have `most_bytes`, so that the rest take no
    /// memory. If it stops early, it has more than that and at least two.
    pub async fn records<T: Row, K: Send, M: Message>(
        &mut self,
        sql: Sql,
        most_bytes: usize,
        decode: fn(T) -> Result<(K, M)>,
    ) -> Result<Vec<(K, M)>> {
        let (mut records, mut bytes) = (Vec::new(), 0);
        let keep = &mut |row| {
            let (key, record) = decode(row)?;
            bytes += record.encoded_len();
            records.push((key, record));
            let is_enough = bytes > most_bytes && records.len() > 1;
            Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        self.for_each_row(sql, keep).await?;
        Ok(records)
    }

    fn for_each_row<'a, T: Row>(
        &'a mut self,
        sql: Sql,
        take: &'a mut (dyn FnMut(T) -> Result<ControlFlow<()>> + Send),
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let is_postgres = self.is_postgres();
            let fetched = async {
                let mut stream = run!(self, sqlx::query_as, sql, |query, on| query.fetch(on));
                while let Some(row) = stream.try_next().await.map_err(failed)?
                    && take(row)?.is_continue()
                {}
                Ok(())
            };
            let fetched = in_time(is_postgres, fetched).await;
            fetched.inspect_err(|error| self.discard_after(error))
        })
    }

    /// The pool would wait for a silent connection to finish its statement.
    fn discard_after(&mut self, error: &Error) {
        if let (Self::Postgres(connection), Error::Database(_)) = (self, error) {
            connection.close_on_drop();
        }
    }

    /// Fetches one number, such as a count. No row reads as zero.
    pub async fn number(&mut self, sql: Sql) -> Result<i64> {
        Ok(self.rows::<(i64,)>(sql).await?.pop().map_or(0, |(number,)| number))
    }

    /// Fetches one column of text.
    pub async fn texts(&mut self, sql: Sql) -> Result<Vec<String>> {
        Ok(self.rows::<(String,)>(sql).await?.into_iter().map(|(text,)| text).collect())
    }

    /// Fetches one column of encoded messages.
    pub async fn messages<M: Message + Default>(&mut self, sql: Sql) -> Result<Vec<M>> {
        let rows = self.rows::<(Vec<u8>,)>(sql).await?;
        rows.into_iter().map(|(body,)| Ok(M::decode(body.as_slice())?)).collect()
    }

    /// Fetches at most one encoded message.
    pub async fn message<M: Message + Default>(&mut self, sql: Sql) -> Result<Option<M>> {
        Ok(self.messages(sql).await?.pop())
    }
}

/// A write in progress.
pub struct Transaction {
    connection: Connection,
    signals: Signals,
    topics: BTreeSet<String>,
    watch: Arc<Watch>,
}

impl Transaction {
    pub(super) fn new(connection: Connection, signals: Signals, watch: Arc<Watch>) -> Self {
        Self { connection, signals, topics: BTreeSet::new(), watch }
    }

    /// Wakes the subscribers of `topic` once this commits.
    pub fn wake(&mut self, topic: &str) {
        self.topics.insert(topic.to_owned());
    }

    /// Commits, then wakes subscribers, in other processes too.
    pub async fn commit(mut self) -> Result<()> {
        if let Connection::PostgresTransaction(inner) = &mut self.connection {
            in_time(true, async { listen::announce(inner, &self.topics).await.map_err(failed) })
                .await?;
        }
        // A handler is dropped when its client hangs up. In a task of its own, a commit cannot
        // be parted from its wake-ups.
        let commit = tokio::spawn(async move {
            let committed = match self.connection {
                Connection::SqliteTransaction(inner) => inner.commit().await.map_err(failed),
                Connection::PostgresTransaction(inner) => {
                    in_time(true, async { inner.commit().await.map_err(failed) }).await
                }
                Connection::Sqlite(_) | Connection::Postgres(_) => Ok(()),
            };
            // A commit whose reply was lost may have gone through, and a needless wake is harmless.
            self.topics.iter().for_each(|topic| self.signals.wake(topic));
            self.watch.check().and(committed)
        });
        commit.await.map_err(Error::internal)?
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}
