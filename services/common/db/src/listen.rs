//! Carries wake-ups between replicas, by PostgreSQL's LISTEN and NOTIFY.

use std::{collections::BTreeSet, time::Duration};

use sqlx::{
    PgConnection, PgPool,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::time::{sleep, timeout};

use super::signals::Signals;

const CHANNEL: &str = "byleave";

/// A connection that has been quiet this long must prove that it is alive, within as long again.
const QUIET: Duration = Duration::from_secs(5);

/// PostgreSQL delivers these when, and only if, the transaction commits.
pub(super) async fn announce(tx: &mut PgConnection, topics: &BTreeSet<String>) -> sqlx::Result<()> {
    if !topics.is_empty() {
        let notify = sqlx::query("SELECT pg_notify($1, topic) FROM unnest($2::TEXT[]) AS topic");
        notify.bind(CHANNEL).bind(Vec::from_iter(topics.iter().cloned())).execute(tx).await?;
    }
    Ok(())
}

/// Listens on a connection of its own, for ever.
pub(super) async fn run(pool: PgPool, signals: Signals) {
    loop {
        if let Err(error) = listen(&pool, &signals).await {
            tracing::debug!(%error, "other replicas cannot be heard for now");
        }
        sleep(Duration::from_millis(200)).await;
    }
}

async fn listen(like: &PgPool, signals: &Signals) -> sqlx::Result<()> {
    let own = PgPoolOptions::new().max_connections(1).acquire_timeout(QUIET);
    let mut listener =
        PgListener::connect_with(&own.connect_lazy_with((*like.connect_options()).clone())).await?;
    listener.eager_reconnect(false);
    timeout(QUIET, listener.listen(CHANNEL)).await.map_err(|_| sqlx::Error::PoolTimedOut)??;
    // What was announced while nobody listened is lost, so every waiter reads again.
    signals.wake_all();
    loop {
        match timeout(QUIET, listener.try_recv()).await {
            Ok(heard) => signals.wake(heard?.ok_or(sqlx::Error::PoolClosed)?.payload()),
            Err(_) => {
                let alive = timeout(QUIET, sqlx::query("SELECT 1").execute(&mut listener)).await;
                alive.map_err(|_| sqlx::Error::PoolTimedOut)??;
            }
        }
    }
}
