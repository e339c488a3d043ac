//! One set of queries on two databases.
//!
//! A record is stored as its protobuf encoding beside the columns that queries need. That keeps
//! text byte for byte (PostgreSQL's own text refuses NUL) and lets one schema serve both engines.

mod connection;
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

use sqlx::{
    PgPool, SqlitePool,
    migrate::Migrator,
    postgres::PgPoolOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{
    Error, Result,
    time::{self, Micros},
};

pub use connection::{Connection, Transaction};
pub use page::{Order, PAGE_BYTES, Page, page_size};
pub use signals::Subscription;
pub use sql::{Param, Sql, like};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);

/// A cheaply cloned handle on the database.
#[derive(Clone)]
pub struct Db {
    pools: Pools,
    signals: signals::Signals,
    clock_offset: Arc<AtomicI64>,
}

#[derive(Clone)]
enum Pools {
    /// SQLite has one writer at a time, and a pool of one queues more fairly than its busy handler.
    Sqlite {
        writer: SqlitePool,
        readers: SqlitePool,
    },
    Postgres(PgPool),
}

impl Db {
    /// Opens `postgres://…` or `sqlite://PATH`. A missing SQLite file is created.
    pub async fn connect(url: &str) -> Result<Self> {
        let pools = match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Pools::Postgres(
                PgPoolOptions::new().acquire_timeout(ACQUIRE_TIMEOUT).connect(url).await?,
            ),
            Some(("sqlite", path)) => {
                sqlite(Path::new(path.strip_prefix("//").unwrap_or(path))).await?
            }
            _ => {
                return Err(Error::Invalid(
                    "the database URL must start with postgres:// or sqlite://".into(),
                ));
            }
        };
        Ok(Self { pools, signals: signals::Signals::default(), clock_offset: Arc::default() })
    }

    /// Brings one service's tables up to date, tracked in `<service>_migrations`.
    pub async fn migrate(&self, service: &str, mut migrator: Migrator) -> Result<()> {
        migrator.dangerous_set_table_name(format!("{service}_migrations"));
        match &self.pools {
            Pools::Sqlite { writer, .. } => migrator.run(writer).await?,
            Pools::Postgres(pool) => migrator.run(pool).await?,
        }
        Ok(())
    }

    /// A connection for reading.
    pub async fn read(&self) -> Result<Connection> {
        Ok(match &self.pools {
            Pools::Sqlite { readers, .. } => Connection::Sqlite(readers.acquire().await?),
            Pools::Postgres(pool) => Connection::Postgres(pool.acquire().await?),
        })
    }

    /// A transaction for writing. Dropping it rolls back.
    pub async fn write(&self) -> Result<Transaction> {
        let connection = match &self.pools {
            Pools::Sqlite { writer, .. } => {
                Connection::SqliteTransaction(writer.begin_with("BEGIN IMMEDIATE").await?)
            }
            Pools::Postgres(pool) => Connection::PostgresTransaction(pool.begin().await?),
        };
        Ok(Transaction::new(connection, self.signals.clone()))
    }

    /// Commits one statement, and returns how many rows it changed.
    pub async fn execute(&self, sql: Sql) -> Result<u64> {
        let mut connection = match &self.pools {
            Pools::Sqlite { writer, .. } => Connection::Sqlite(writer.acquire().await?),
            Pools::Postgres(pool) => Connection::Postgres(pool.acquire().await?),
        };
        connection.execute(sql).await
    }

    /// The database's clock, which replicas agree on.
    pub async fn now(&self) -> Result<Micros> {
        let now = match &self.pools {
            Pools::Sqlite { .. } => time::now(),
            Pools::Postgres(pool) => {
                sqlx::query_scalar("SELECT (EXTRACT(EPOCH FROM clock_timestamp()) * 1e6)::BIGINT")
                    .fetch_one(pool)
                    .await?
            }
        };
        Ok(now + self.clock_offset.load(Ordering::Relaxed))
    }

    /// Hears of each commit that wakes `topic`. Subscribe before reading, so as to miss none.
    pub fn subscribe(&self, topic: &str) -> Subscription {
        self.signals.subscribe(topic)
    }

    /// The topics that someone in this process is subscribed to.
    pub fn subscribed_topics(&self) -> Vec<String> {
        self.signals.topics()
    }
}

async fn sqlite(path: &Path) -> Result<Pools> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    let pool = |size| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
    };
    let writer = pool(1).connect_with(options.clone()).await?;
    Ok(Pools::Sqlite { writer, readers: pool(4).connect_lazy_with(options.read_only(true)) })
}
