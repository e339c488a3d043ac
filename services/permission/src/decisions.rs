//! The decision log.

use prost::Message;

use byleave_proto::v1::{Decision, ListDecisionsRequest, Verdict};
use byleave_runtime::{
    Db, Error, Result,
    db::{Order, Page, Sql},
    sql, time,
};

pub struct Decisions(pub Db);

impl Decisions {
    /// What an earlier try of the same request recorded.
    pub async fn earlier(&self, decision: &Decision) -> Result<Option<Decision>> {
        let select = sql!("SELECT body FROM permission_decisions WHERE id = ?", &decision.id);
        match self.0.read().await?.message::<Decision>(select).await? {
            Some(earlier) if earlier.fingerprint != decision.fingerprint => {
                Err(Error::RequestIdReused)
            }
            earlier => Ok(earlier),
        }
    }

    /// Commits `decision`, or returns the one that an earlier try committed.
    pub async fn record(&self, decision: Decision) -> Result<Decision> {
        if self.0.execute(insert(&decision).push("ON CONFLICT DO NOTHING", [])).await? == 1 {
            return Ok(decision);
        }
        self.earlier(&decision).await?.ok_or_else(|| Error::not_found("decision", &decision.id))
    }

    /// Commits the final verdict of an ask. The row is missing if we died right after opening it.
    pub async fn resolve(&self, decision: &Decision) -> Result<()> {
        let upsert = insert(decision).push(
            "ON CONFLICT (id) DO UPDATE SET verdict = excluded.verdict, body = excluded.body
             WHERE permission_decisions.verdict = ?",
            [Verdict::Ask.as_str_name().into()],
        );
        self.0.execute(upsert).await.map(drop)
    }

    pub async fn list(
        &self,
        owner: &str,
        request: &ListDecisionsRequest,
    ) -> Result<Page<Decision>> {
        let select = sql!("SELECT position, id, body FROM permission_decisions WHERE TRUE")
            .filter("owner = ?", owner)
            .filter("run_id = ?", &request.run_id);
        let mut db = self.0.read().await?;
        db.page(select, Order::Descending, request.page_size, &request.page_token).await
    }
}

fn insert(decision: &Decision) -> Sql {
    let stamp = decision.stamp.as_ref();
    sql!(
        "INSERT INTO permission_decisions (id, run_id, owner, verdict, position, body)
         VALUES (?, ?, ?, ?, ?, ?)",
        &decision.id,
        stamp.map_or("", |stamp| &stamp.run_id),
        stamp.map_or("", |stamp| &stamp.owner),
        decision.verdict().as_str_name(),
        time::micros(decision.created_at),
        decision.encode_to_vec(),
    )
}
