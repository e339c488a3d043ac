//! The deliveries that are still to be made, shared by all replicas.

use byleave_db::{Db, sql};
use byleave_domain::{
    Result,
    time::{DAY, Micros, SECOND},
};
use byleave_proto::v1::{Gate, GateState};

/// With the pause doubling from a second, the last try comes after about an hour.
const ATTEMPTS: i64 = 13;

/// A replica that dies with a claim gives it up after this long.
const CLAIM: Micros = 30 * SECOND;

/// An event is recorded just after its notification is queued.
const RECORDING: Micros = SECOND / 4;

#[derive(Clone)]
pub struct Queue(pub Db);

/// The run and the key of the event that a delivery is about, unless it is about a gate.
pub fn event_of(id: &str) -> Option<(&str, &str)> {
    id.split_once('/')
}

impl Queue {
    /// Queues the open gates that are new, and forgets those that are settled.
    pub async fn note(&self, gates: &[Gate], receivers: &[&str]) -> Result<()> {
        for gate in gates {
            if gate.state() != GateState::Open {
                self.0
                    .execute(sql!("DELETE FROM gateway_deliveries WHERE gate_id = ?", &gate.id))
                    .await?;
                continue;
            }
            for &receiver in receivers {
                let insert = "INSERT INTO gateway_deliveries (gate_id, receiver, attempts, due_at)
                              VALUES (?, ?, 0, 0) ON CONFLICT DO NOTHING";
                self.0.execute(sql!(insert, &gate.id, receiver)).await?;
            }
        }
        Ok(())
    }

    /// Queues an event of a run, once however often this is called.
    pub async fn add_event(&self, run_id: &str, key: &str, receiver: &str) -> Result<()> {
        let now = self.0.now().await?;
        let insert = sql!(
            "INSERT INTO gateway_deliveries (gate_id, receiver, attempts, due_at, queued_at)
             VALUES (?, ?, 0, ?, ?) ON CONFLICT DO NOTHING",
            &format!("{run_id}/{key}"),
            receiver,
            now + RECORDING,
            now,
        );
        self.0.execute(insert).await.map(drop)
    }

    /// Forgets the events that are too old to be news, or to be queued again.
    pub async fn forget_old_events(&self) -> Result<()> {
        let old = self.0.now().await? - DAY;
        self.0
            .execute(sql!("DELETE FROM gateway_deliveries WHERE queued_at < ?", old))
            .await
            .map(drop)
    }

    /// Some deliveries that are due, each with the number of this attempt, unless the receiver is paused.
    pub async fn due(&self, receiver: &str, most: u32) -> Result<Vec<(String, i64)>> {
        let now = self.0.now().await?;
        let due = sql!(
            "SELECT gate_id, attempts + 1 FROM gateway_deliveries WHERE receiver = ? AND due_at <= ?
             AND NOT EXISTS (SELECT 1 FROM gateway_pauses WHERE receiver = ? AND ends_at > ?)
             ORDER BY due_at LIMIT ?",
            receiver,
            now,
            receiver,
            now,
            most
        );
        self.0.read().await?.rows(due).await
    }

    /// Pauses the receiver for all other replicas. False if one of them was first.
    pub async fn take_turn(&self, receiver: &str) -> Result<bool> {
        let now = self.0.now().await?;
        let take = sql!(
            "INSERT INTO gateway_pauses (receiver, ends_at) VALUES (?, ?) ON CONFLICT (receiver)
             DO UPDATE SET ends_at = excluded.ends_at WHERE gateway_pauses.ends_at <= ?",
            receiver,
            now + CLAIM,
            now
        );
        Ok(self.0.execute(take).await? == 1)
    }

    /// Lets no replica send to the receiver for this long from now.
    pub async fn pause(&self, receiver: &str, seconds: u32) -> Result<()> {
        let pause = sql!(
            "INSERT INTO gateway_pauses (receiver, ends_at) VALUES (?, ?) ON CONFLICT (receiver)
             DO UPDATE SET ends_at = excluded.ends_at",
            receiver,
            self.0.now().await? + Micros::from(seconds) * SECOND
        );
        self.0.execute(pause).await.map(drop)
    }

    /// Those of `due` that no other replica has taken, and that none now will.
    pub async fn claim(
        &self,
        receiver: &str,
        due: Vec<(String, i64)>,
    ) -> Result<Vec<(String, i64)>> {
        let (now, mut claimed) = (self.0.now().await?, Vec::new());
        for (id, attempt) in due {
            let take = sql!(
                "UPDATE gateway_deliveries SET attempts = attempts + 1, due_at = ?
                 WHERE gate_id = ? AND receiver = ? AND attempts + 1 = ?",
                now + CLAIM,
                &id,
                receiver,
                attempt,
            );
            claimed.extend((self.0.execute(take).await? == 1).then_some((id, attempt)));
        }
        Ok(claimed)
    }

    /// After a failure, `least_seconds` is how long the next try must wait at least.
    pub async fn finish(
        &self,
        receiver: &str,
        id: &str,
        attempt: i64,
        least_seconds: Option<u32>,
    ) -> Result<()> {
        let now = self.0.now().await?;
        let again = least_seconds
            .filter(|_| attempt < ATTEMPTS)
            .map(|least| now + SECOND * Micros::from(least).max(1 << (attempt - 1)));
        let update = sql!(
            "UPDATE gateway_deliveries SET due_at = ? WHERE gate_id = ? AND receiver = ?",
            again,
            id,
            receiver
        );
        self.0.execute(update).await.map(drop)
    }
}
