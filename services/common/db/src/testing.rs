//! Runs one suite on both databases, with a clock that the test moves.

use std::sync::atomic::Ordering;

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Db;
use crate::failure::failed;
use byleave_domain::{Error, Result, ids, time::SECOND};

/// Makes two tests of each `async fn(Db)`: one on SQLite, and an ignored one on the PostgreSQL
/// server that `BYLEAVE_TEST_POSTGRES` names.
#[macro_export]
macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                let (db, _dir) = $crate::testing::sqlite().await.unwrap();
                super::$test(db).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL; run tests/full.sh"]
            async fn $test() {
                super::$test($crate::testing::postgres().await.unwrap()).await;
            }
        )*}
    };
}

/// An empty SQLite database, which lasts as long as the directory.
pub async fn sqlite() -> Result<(Db, tempfile::TempDir)> {
    let dir = tempfile::tempdir().map_err(Error::internal)?;
    let db = Db::connect(&format!("sqlite://{}/test.db", dir.path().display())).await?;
    Ok((db, dir))
}

/// An empty database on the throwaway PostgreSQL server.
pub async fn postgres() -> Result<Db> {
    let url = std::env::var("BYLEAVE_TEST_POSTGRES")
        .map_err(|_| Error::Invalid("BYLEAVE_TEST_POSTGRES is not set".into()))?;
    let name = ids::random("test").replace('-', "_");
    let mut server = PgConnection::connect(&url).await.map_err(failed)?;
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut server)
        .await
        .map_err(failed)?;
    let base = url.rsplit_once('/').map_or(url.as_str(), |(base, _)| base);
    Db::connect(&format!("{base}/{name}")).await
}

/// Moves [`Db::now`] forward.
pub fn advance_clock(db: &Db, seconds: i64) {
    db.clock_offset.fetch_add(seconds * SECOND, Ordering::Relaxed);
}
