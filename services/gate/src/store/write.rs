//! Changing gates under the one lock.

use prost::Message;

use byleave_db::{Db, Transaction, sql};
use byleave_domain::prelude::*;
use byleave_domain::{
    Result,
    time::{self, Micros},
};
use byleave_proto::v1::{ActorKind, Answer, Gate, GateState};

use super::topic;
use crate::answer;

/// A transaction that holds the lock on all gates, so that one answer wins.
pub struct Write {
    pub tx: Transaction,
    pub now: Micros,
    pub revision: i64,
}

impl Write {
    pub async fn begin(db: &Db) -> Result<Self> {
        let now = db.now().await?;
        let mut tx = db.write().await?;
        let lock = sql!("UPDATE gate_revision SET revision = revision RETURNING revision");
        let revision = tx.number(lock).await?;
        Ok(Self { tx, now, revision })
    }

    pub async fn settle(&mut self, gate: &mut Gate, answer: Answer) -> Result<()> {
        // The deadline decides, not whether a sweep has run since.
        let expired = gate.expires_at.is_some() && time::micros(gate.expires_at) <= self.now;
        let answer = if expired { answer::without_pick(ActorKind::Expiry, "") } else { answer };
        self.record(gate, Answer { at: Some(time::timestamp(self.now)), ..answer }).await
    }

    /// Gives a gate this answer whatever its state, and leaves its effects to be carried out.
    pub async fn record(&mut self, gate: &mut Gate, answer: Answer) -> Result<()> {
        (gate.answer, gate.outcome, gate.auto_at) = (Some(answer), None, None);
        gate.set_state(GateState::Settled);
        self.tx.wake(topic::SETTLED);
        self.save(gate).await
    }

    pub async fn save(&mut self, gate: &Gate) -> Result<()> {
        self.revision += 1;
        let update = sql!(
            "UPDATE gate_gates SET revision = ?, body = ?,",
            self.revision,
            gate.encode_to_vec()
        );
        let update = match gate.state() {
            GateState::Settled => {
                update.push("state = 'settled', due_at = NULL, lease_until = NULL", [])
            }
            GateState::Applied => update.push("state = 'applied'", []),
            _ => {
                let timers = gate.expires_at.into_iter().chain(gate.auto_at);
                let due_at = timers.map(|at| time::micros(Some(at))).min();
                update.push("due_at = ?", [due_at.into()])
            }
        };
        self.tx.execute(update.push("WHERE id = ?", [(&gate.id).into()])).await?;
        self.tx.wake(&topic::run(gate.run_id()));
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        self.tx.execute(sql!("UPDATE gate_revision SET revision = ?", self.revision)).await?;
        self.tx.wake(topic::ALL);
        self.tx.commit().await
    }
}
