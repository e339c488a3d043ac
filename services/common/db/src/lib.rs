//! One set of queries on two databases.
//!
//! A record is stored as its protobuf encoding beside the columns that queries need. That keeps
//! text byte for byte (PostgreSQL's own text refuses NUL) and lets one schema serve both engines.
//!
//! sqlx's futures are large. They are boxed here, or they would enlarge every request's future,
//! even one that a cache answers.

mod audit;
mod cache;
mod connection;
mod copy;
mod disk_reserve;
mod failure;
mod file_watch;
mod group_commit;
mod listen;
mod loss;
mod migrations;
mod page;
mod signals;
mod sql;
pub mod testing;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use futures::future::BoxFuture;
use sqlx::{
    Connection as _, PgPool, SqlitePool,
    postgres::PgPoolOptions,
    sqlite::{
        SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions,
        SqliteSynchronous,
    },
};

use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use byleave_domain::{
    Error, Result,
    time::{self, Micros},
};

use connection::in_time;
use failure::failed;

pub use audit::{AuditRecord, Trail};
pub use cache::Cache;
pub use connection::{Connection, Transaction};
pub use group_commit::GroupCommit;
pub use loss::set_file_aside;
pub use page::{Key, Order, PAGE_BYTES, Page, page_size};
pub use signals::Subscription;
pub use sql::{Param, Sql, like};

/// How long a replica may go on with a token or a policy when the signal of its change is lost.
pub const REPLICA_LAG: Duration = Duration::from_millis(500);

/// How long a value stays cached when every change to it is signalled.
pub const IDLE_LIFE: Duration = Duration::from_secs(600);

/// The usual size of a pool of connections to PostgreSQL.
pub const CONNECTIONS: u32 = 10;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);

/// A cheaply cloned handle on the database.
#[derive(Clone)]
pub struct Db {
    pools: Pools,
    signals: signals::Signals,
    watch: Arc<loss::Watch>,
    clock_offset: Arc<AtomicI64>,
    _listening: Option<Arc<AbortOnDropHandle<()>>>,
}

#[derive(Clone)]
enum Pools {
    /// SQLite has one writer at a time, and a pool of one queues more fairly than its busy handler.
    Sqlite {
        writer: SqlitePool,
        readers: SqlitePool,
        /// Copies the log into the database while the writer goes on.
        copier: SqlitePool,
        path: Arc<Path>,
    },
    Postgres(PgPool),
}

impl Db {
    /// Opens `postgres://…` or `sqlite://PATH`. A missing SQLite file is created.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_with(url, CONNECTIONS).await
    }

    /// The same, with a pool of this many connections to PostgreSQL.
    pub async fn connect_with(url: &str, connections: u32) -> Result<Self> {
        let pools = match (sqlite_file(url), url.split_once(':')) {
            (Some(file), _) => {
                sqlite(&std::path::absolute(file).map_err(sqlx::Error::Io).map_err(failed)?).await?
            }
            (_, Some(("postgres" | "postgresql", _))) => {
                Pools::Postgres(postgres(url, connections).await?)
            }
            _ => {
                return Err(Error::Invalid(
                    "the database URL must start with postgres:// or sqlite://".into(),
                ));
            }
        };
        let signals = signals::Signals::default();
        let listening = match &pools {
            Pools::Postgres(pool) => Some(Arc::new(AbortOnDropHandle::new(tokio::spawn(
                listen::run(pool.clone(), signals.clone()),
            )))),
            Pools::Sqlite { .. } => None,
        };
        Ok(Self {
            pools,
            signals,
            watch: Arc::default(),
            clock_offset: Arc::default(),
            _listening: listening,
        })
    }

    /// Whether it is SQLite, where each service has one process, which sees every change at once.
    pub fn is_sqlite(&self) -> bool {
        matches!(self.pools, Pools::Sqlite { .. })
    }

    /// Returns once every connection has closed, and SQLite's file is whole by itself.
    pub async fn close(self) {
        match self.pools {
            Pools::Sqlite { writer, readers, copier, .. } => {
                readers.close().await;
                copier.close().await;
                writer.close().await;
            }
            Pools::Postgres(pool) => pool.close().await,
        }
    }

    /// A connection for reading.
    pub fn read(&self) -> BoxFuture<'_, Result<Connection>> {
        Box::pin(async {
            self.watch.check()?;
            Ok(match &self.pools {
                Pools::Sqlite { readers, .. } => {
                    Connection::Sqlite(readers.acquire().await.map_err(failed)?)
                }
                Pools::Postgres(pool) => {
                    Connection::Postgres(pool.acquire().await.map_err(failed)?)
                }
            })
        })
    }

    /// A transaction for writing. Dropping it rolls back.
    pub fn write(&self) -> BoxFuture<'_, Result<Transaction>> {
        Box::pin(async {
            self.watch.check()?;
            let connection = match &self.pools {
                Pools::Sqlite { writer, .. } => Connection::SqliteTransaction(
                    writer.begin_with("BEGIN IMMEDIATE").await.map_err(failed)?,
                ),
                Pools::Postgres(pool) => Connection::PostgresTransaction(
                    in_time(true, async { pool.begin().await.map_err(failed) }).await?,
                ),
            };
            Ok(Transaction::new(connection, self.signals.clone(), self.watch.clone()))
        })
    }

    /// Commits one statement, and returns how many rows it changed.
    pub fn execute(&self, sql: Sql) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async {
            self.watch.check()?;
            let mut connection = match &self.pools {
                Pools::Sqlite { writer, .. } => {
                    Connection::Sqlite(writer.acquire().await.map_err(failed)?)
                }
                Pools::Postgres(pool) => {
                    Connection::Postgres(pool.acquire().await.map_err(failed)?)
                }
            };
            let changed = connection.execute(sql).await;
            self.watch.check().and(changed)
        })
    }

    /// The database's clock, which replicas agree on.
    pub async fn now(&self) -> Result<Micros> {
        let now = match &self.pools {
            Pools::Sqlite { .. } => time::now(),
            Pools::Postgres(pool) => {
                in_time(true, async { postgres_clock(pool).await.map_err(failed) }).await?
            }
        };
        Ok(now + self.clock_offset.load(Ordering::Relaxed))
    }

    /// Whether it answers a query.
    pub async fn is_up(self) -> bool {
        async { self.read().await?.number(crate::sql!("SELECT CAST(1 AS BIGINT)")).await }
            .await
            .is_ok()
    }

    /// Is woken by each commit that signals `topic`. Subscribe before reading, so as to miss none.
    pub fn subscribe(&self, topic: &str) -> Subscription {
        self.signals.subscribe(topic)
    }

    /// The topics that someone in this process is subscribed to.
    pub fn subscribed_topics(&self) -> Vec<String> {
        self.signals.topics()
    }
}

/// The file that `url` names, if it is SQLite's.
pub fn sqlite_file(url: &str) -> Option<&Path> {
    url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")).map(Path::new)
}

async fn postgres(url: &str, connections: u32) -> Result<PgPool> {
    let options = PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false);
    // A busy connection has just proved itself, and a test would double its round trips.
    let options = options.before_acquire(|connection, known| {
        Box::pin(async move {
            let second = Duration::from_secs(1);
            if known.idle_for >= second {
                // After an error the pool drops it, where it would close a rejected one politely.
                timeout(2 * second, connection.ping())
                    .await
                    .map_err(|_| sqlx::Error::PoolTimedOut)??;
            }
            Ok(true)
        })
    });
    // A replica that freezes or is cut off in mid-write must not keep its locks.
    let options = options.after_connect(|connection, _| {
        Box::pin(async move {
            sqlx::raw_sql("SET idle_in_transaction_session_timeout = '20s'")
                .execute(connection)
                .await
                .map(drop)
        })
    });
    options.connect(url).await.map_err(failed)
}

fn postgres_clock(pool: &PgPool) -> BoxFuture<'_, sqlx::Result<Micros>> {
    let select = "SELECT (EXTRACT(EPOCH FROM clock_timestamp()) * 1e6)::BIGINT";
    Box::pin(sqlx::query_scalar(select).fetch_one(pool))
}

async fn sqlite(path: &Path) -> Result<Pools> {
    disk_reserve::balance(path);
    let options = SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // On macOS, a plain sync leaves the data in the drive's own cache.
        .pragma("fullfsync", "ON")
        .pragma("checkpoint_fullfsync", "ON");
    let pool = |size| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
    };
    let writing = options
        .clone()
        .create_if_missing(true)
        .auto_vacuum(SqliteAutoVacuum::Incremental)
        .statement_cache_capacity(256)
        // What is pruned must not linger in the file, where that costs no further write.
        .pragma("secure_delete", "FAST")
        // Room for the newest index page of each active run.
        .pragma("cache_size", "-4000")
        // Past what a group commit logs before it starts a checkpoint of its own.
        .pragma("wal_autocheckpoint", "4000");
    let writer = pool(1)
        .idle_timeout(None)
        .max_lifetime(None)
        .connect_with(writing)
        .await
        .map_err(failed)?;
    Ok(Pools::Sqlite {
        writer,
        copier: pool(1).connect_lazy_with(options.clone()),
        readers: pool(4).connect_lazy_with(options.read_only(true)),
        path: path.into(),
    })
}
