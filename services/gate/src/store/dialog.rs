//! The changes to a gate that shows in a host's dialog, which can come after it was settled.

use byleave_db::sql;
use byleave_domain::{ASK, CanAct, CanAnswer, GateId, Permit, Result, time};
use byleave_proto::v1::{Answer, Gate, GateState};

use super::{Store, require, write::Write};
use crate::dialog;

impl Store {
    /// Settles an open gate. An answer that the host has `acted` on also replaces one that differs.
    pub async fn settle_in_dialog(
        &self,
        id: &Permit<CanAct, GateId>,
        answer: Answer,
        acted: bool,
    ) -> Result<()> {
        let mut write = self.write().await?;
        let mut gate = require(&mut write.tx, id).await?;
        let answer = Answer { at: Some(time::timestamp(write.now)), ..answer };
        match (gate.state(), acted) {
            (GateState::Open, false) => write.settle(&mut gate, answer).await?,
            (GateState::Open, true) => write.record(&mut gate, answer).await?,
            (_, false) => return Ok(()),
            (_, true) => {
                let answer = dialog::overtake(&mut gate, answer);
                return amend(write, &mut gate, answer).await;
            }
        }
        write.commit().await
    }

    /// Adds a person's wish to remember an approval that was given before, and returns the gate.
    pub async fn remember_approval(
        &self,
        id: &Permit<CanAnswer, GateId>,
        later: &Answer,
    ) -> Result<Gate> {
        let mut write = self.write().await?;
        let mut gate = require(&mut write.tx, id).await?;
        let answer = dialog::remembered(&gate, later);
        amend(write, &mut gate, answer).await.map(|()| gate)
    }
}

/// An ask whose evidence has been pruned stays as it is, since its effects need its decision.
async fn amend(mut write: Write, gate: &mut Gate, answer: Option<Answer>) -> Result<()> {
    let Some(answer) = answer else { return Ok(()) };
    let details = sql!("SELECT COUNT(*) FROM gate_details WHERE gate_id = ?", &gate.id);
    if gate.kind == ASK && write.tx.number(details).await? == 0 {
        return Ok(());
    }
    write.record(gate, answer).await?;
    write.commit().await
}
