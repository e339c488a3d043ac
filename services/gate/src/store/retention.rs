//! Deleting evidence and gates that are no longer kept.

use byleave_db::{AuditRecord, Trail, sql};
use byleave_domain::{Caller, Result, RunId, time::Micros};

use super::Store;

/// One deletion stays within the disk's reserve.
const AT_ONCE: u32 = 20;

impl Store {
    /// Deletes the evidence of some gates that were applied before `moment`, and says of how many.
    pub async fn forget_evidence(&self, by: &Caller, moment: Micros) -> Result<u64> {
        let old =
            sql!("SELECT gate_id FROM gate_details WHERE applied_at < ? LIMIT ?", moment, AT_ONCE);
        let old = self.0.read().await?.texts(old).await?;
        if old.is_empty() {
            return Ok(0);
        }
        let record = AuditRecord::pruned(by, "gate-evidence", moment).once(&old.concat());
        let delete = sql!("DELETE FROM gate_details WHERE gate_id IN").list(&old);
        self.0.purge([record.insert_into(Trail::Gate), delete]).await
    }

    pub async fn forget_run(&self, run_id: &RunId) -> Result<()> {
        loop {
            let some = sql!("SELECT id FROM gate_gates WHERE run_id = ? LIMIT ?", run_id, AT_ONCE);
            let ids = self.0.read().await?.texts(some).await?;
            if ids.is_empty() {
                return Ok(());
            }
            let deletes =
                ["DELETE FROM gate_details WHERE gate_id IN", "DELETE FROM gate_gates WHERE id IN"];
            self.0.purge(deletes.map(|delete| sql!(delete).list(&ids))).await?;
        }
    }
}
