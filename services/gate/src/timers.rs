//! Deadlines, countdowns and leases. They live in the database, so they survive a restart.

use std::{collections::HashSet, time::Duration};

use byleave_domain::{LeaseGrace, Result, time};
use byleave_telemetry as telemetry;

use crate::store::{Filter, Store, topic};

/// Sweeps from one reading of the gauges to the next.
const MEASURE_EVERY: u32 = 10;

/// Expires gates, answers for autopilot, and cancels those that nobody waits for any more.
pub struct Timers {
    store: Store,
    grace: LeaseGrace,
}

impl Timers {
    pub(crate) fn new(store: Store) -> Self {
        Self { store, grace: LeaseGrace::default() }
    }

    /// Sweeps twice a second, for ever.
    pub async fn run(mut self) {
        for round in (0..MEASURE_EVERY).cycle() {
            if round == 0 && telemetry::is_measured() {
                // A failure shows in the sweep that follows.
                let _ = self.measure().await;
            }
            if let Err(error) = self.sweep().await {
                self.grace = LeaseGrace::default();
                tracing::warn!(%error, "the gate timers could not run");
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    async fn measure(&self) -> Result<()> {
        let oldest = self.store.list(&Filter::all(), "open", 1, "").await?.items.pop();
        let age = oldest.map_or(0, |gate| time::now() - time::micros(gate.created_at));
        metrics::gauge!("byleave_open_gates").set(self.store.open_count().await? as f64);
        metrics::gauge!("byleave_oldest_open_gate_seconds").set(age as f64 / time::SECOND as f64);
        Ok(())
    }

    /// Does what is due by the database's clock.
    pub async fn sweep(&mut self) -> Result<()> {
        let now = self.store.0.now().await?;
        let watched_seconds = self.grace.tick(now);
        self.store.fire_due(now).await?;

        let waning = self.store.waning_leases(now).await?;
        if waning.is_empty() {
            return Ok(());
        }
        // A connected waiter holds its lease, and one statement renews all that are here.
        let waited_on: HashSet<_> = self.store.0.subscribed_topics().into_iter().collect();
        let mut held = Vec::new();
        for lease in waning {
            if waited_on.contains(&topic::applied(&lease.gate_id)) {
                held.push(lease.gate_id);
            } else if lease.until < now && watched_seconds >= lease.seconds {
                self.store.cancel_lapsed(&lease.gate_id, now).await?;
            }
        }
        self.store.renew_leases(&held, now).await
    }
}
