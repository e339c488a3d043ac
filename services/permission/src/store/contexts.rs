//! What many decisions of a run have in common, stored once.

use std::mem::swap;

use prost::Message;

use byleave_db::{self as db, Cache, Db, GroupCommit, sql};
use byleave_domain::{Result, ids};
use byleave_proto::v1::Decision;

const INSERT: &str = "INSERT INTO permission_contexts (run_id, id, body) VALUES";

/// The topic that a deletion wakes.
const DELETED: &str = "decision-contexts";

/// The table of contexts. Each is a [`Decision`] with only the fields that [`swap_context`] names.
pub struct Contexts {
    db: Db,
    inserts: GroupCommit,
    /// Those that the table is known to have.
    stored: Cache<()>,
}

impl Contexts {
    pub fn new(db: Db) -> Self {
        let inserts = GroupCommit::start(db.clone(), INSERT);
        Self { db, inserts, stored: Cache::new(db::IDLE_LIFE) }
    }

    /// Commits a run's context unless the table has it, and returns its id.
    pub async fn store(&self, run_id: &str, body: Vec<u8>) -> Result<i64> {
        let id = ids::number(&body);
        let key = format!("{run_id} {id}");
        if self.stored.get(&key).is_none() {
            let deletions = self.db.subscribe(DELETED);
            self.inserts.insert(vec![run_id.into(), id.into(), body.into()]).await?;
            self.stored.put(&key, deletions, ());
        }
        Ok(id)
    }

    /// Deletes those of a run that has no decisions left.
    pub async fn forget(&self, run_id: &str) -> Result<()> {
        let delete = sql!(
            "DELETE FROM permission_contexts WHERE run_id = ?
             AND NOT EXISTS (SELECT 1 FROM permission_decisions WHERE run_id = ?)",
            run_id,
            run_id,
        );
        self.db.purge_and_wake([delete], &[DELETED]).await.map(drop)
    }
}

/// The context of `decision`, encoded. It only borrows the fields, and puts them back.
pub fn encode(decision: &mut Decision) -> Vec<u8> {
    let mut context = Decision::default();
    swap_context(decision, &mut context);
    let body = context.encode_to_vec();
    swap_context(decision, &mut context);
    body
}

/// Exchanges the fields that make up a context.
pub fn swap_context(one: &mut Decision, other: &mut Decision) {
    swap(&mut one.stamp, &mut other.stamp);
    swap(&mut one.place, &mut other.place);
    swap(&mut one.policy_versions, &mut other.policy_versions);
    swap(&mut one.cwd, &mut other.cwd);
    swap(&mut one.lineage, &mut other.lineage);
    swap(&mut one.agent, &mut other.agent);
}
