//! The decision log.

use prost::Message;

use byleave_db::{Db, GroupCommit, Order, Page, Sql, Trail, like, sql};
use byleave_domain::{
    Error, Owner, Result, Visibility,
    time::{self, Micros},
};
use byleave_proto::v1::{
    ActorKind, AuditPage, Decision, ListDecisionsRequest, Verdict, VerdictCount,
};
use byleave_telemetry as telemetry;

use super::{
    contexts::{self, Contexts},
    row::{self, INSERT, SELECT, searchable, source},
};
use crate::audit;

/// A summary reads no more of the log than this.
const SUMMARY_BYTES: usize = 16 << 20;

/// The table of decisions.
pub struct Decisions {
    pub(super) db: Db,
    log: GroupCommit,
    contexts: Contexts,
}

impl Decisions {
    /// Starts the task that commits new decisions in batches.
    pub fn new(db: Db) -> Self {
        Self {
            log: GroupCommit::start(db.clone(), INSERT),
            contexts: Contexts::new(db.clone()),
            db,
        }
    }

    /// Deletes a run's decisions, and says how many.
    pub async fn forget(&self, run_id: &str) -> Result<u64> {
        let mut deleted = 0;
        loop {
            let some = "DELETE FROM permission_decisions WHERE id IN (SELECT id FROM permission_decisions WHERE run_id = ? LIMIT 250)";
            match self.db.purge([sql!(some, run_id)]).await? {
                last @ 0..250 => {
                    return self.contexts.forget(run_id).await.map(|()| deleted + last);
                }
                full => deleted += full,
            }
        }
    }

    /// The decision with this id.
    pub async fn get(&self, id: &str) -> Result<Option<Decision>> {
        Ok(self.select(sql!(SELECT).push("WHERE id = ?", [id.into()]), usize::MAX).await?.pop())
    }

    async fn select(&self, select: Sql, most_bytes: usize) -> Result<Vec<Decision>> {
        let found = self.db.read().await?.records(select, most_bytes, row::decode_with_key).await?;
        Ok(found.into_iter().map(|(_, decision)| decision).collect())
    }

    /// The next decisions of the audit trail.
    pub async fn audit_after(&self, number: i64) -> Result<AuditPage> {
        let entry = |row| {
            let (stored, decision) = row::decode(row)?;
            Ok((stored.audit_number.unwrap_or_default(), audit::of_decision(decision)))
        };
        self.db.audit_after(Trail::Decisions, sql!(SELECT), number, entry).await
    }

    /// Commits `decision` unless the log has its id, and returns that.
    pub async fn insert(&self, decision: &Decision) -> Result<String> {
        self.log.insert(row::values(decision, None)).await?;
        count(decision);
        Ok(decision.id.clone())
    }

    /// Replaces the verdict of a decision, even one that is final.
    pub async fn overrule(&self, decision: &Decision) -> Result<()> {
        let (verdict, source) = (decision.verdict().as_str_name(), source(decision).as_str_name());
        // Without a number it enters the audit trail again, which a retry must not cause.
        let update = sql!(
            "UPDATE permission_decisions
             SET audit_number = CASE WHEN verdict = ? AND source = ? THEN audit_number END,
                 verdict = ?, source = ?, pending = 0, context_id = NULL, body = ? WHERE id = ?",
            verdict,
            source,
            verdict,
            source,
            decision.encode_to_vec(),
            &decision.id,
        );
        self.db.execute(update).await.map(drop)
    }

    /// What an earlier try of the same request recorded.
    pub async fn earlier(&self, decision: &Decision) -> Result<Option<Decision>> {
        match self.get(&decision.id).await? {
            Some(earlier) if earlier.fingerprint != decision.fingerprint => {
                Err(Error::RequestIdReused)
            }
            earlier => Ok(earlier),
        }
    }

    /// Commits `decision`, or returns the one that an earlier try committed.
    pub async fn record(&self, mut decision: Decision) -> Result<Decision> {
        let context_id = self.store_context(&mut decision).await?;
        let is_new = self.log.insert(row::values(&decision, context_id)).await?;
        count(&decision);
        if is_new {
            return Ok(decision);
        }
        Box::pin(self.earlier(&decision))
            .await?
            .ok_or_else(|| Error::not_found("decision", &decision.id))
    }

    /// A context lasts as long as its run. An ask is stored whole, as its gate's copy replaces it.
    async fn store_context(&self, decision: &mut Decision) -> Result<Option<i64>> {
        let context = contexts::encode(decision);
        match decision.stamp.as_ref().map(|stamp| &stamp.run_id) {
            Some(run_id) if !run_id.is_empty() && decision.gate_id.is_empty() => {
                self.contexts.store(run_id, context).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Commits the final verdict of an ask. The row is missing if the server died right after opening the gate.
    pub async fn resolve(&self, decision: &Decision) -> Result<()> {
        count(decision);
        let upsert = sql!(INSERT).list(row::values(decision, None)).push(
            "ON CONFLICT (id) DO UPDATE
             SET verdict = excluded.verdict, source = excluded.source, pending = 0, body = excluded.body,
                 audit_number = NULL
             WHERE permission_decisions.pending = 1",
            [],
        );
        self.db.execute(upsert).await.map(drop)
    }

    /// The open asks of `owner` in the run or project with the id `reach`.
    pub async fn open_asks(
        &self,
        owner: Option<&Owner>,
        reach: Option<&str>,
    ) -> Result<Vec<Decision>> {
        let select = sql!(
            "SELECT body FROM permission_decisions
             WHERE pending = 1 AND owner = ? AND ? IN (run_id, project_id)",
            owner.map_or("", Owner::as_str),
            reach.unwrap_or_default(),
        );
        self.db.read().await?.messages(select).await
    }

    /// How many decisions had each verdict, by day.
    pub async fn counts(
        &self,
        visibility: &Visibility,
        since: Micros,
    ) -> Result<Vec<VerdictCount>> {
        let select = sql!(
            "SELECT position / 86400000000, verdict, COUNT(*) FROM permission_decisions WHERE position >= ?",
            since
        );
        let rows = self
            .db
            .read()
            .await?
            .rows(select.seen_by(visibility).push("GROUP BY 1, 2 ORDER BY 1, 2", []))
            .await?;
        let count = |(day, verdict, count): (i64, String, i64)| VerdictCount {
            day: time::date(day * time::DAY),
            verdict: Verdict::from_str_name(&verdict).unwrap_or_default().into(),
            count: count.unsigned_abs(),
        };
        Ok(rows.into_iter().map(count).collect())
    }

    /// The latest decisions that neither a rule nor a grant settled.
    pub async fn asks(
        &self,
        visibility: &Visibility,
        since: Micros,
        most: u32,
    ) -> Result<Vec<Decision>> {
        let select = sql!(SELECT).push(
            "WHERE source NOT IN ('ACTOR_KIND_RULE', 'ACTOR_KIND_GRANT', 'ACTOR_KIND_SYSTEM') AND position >= ?",
            [since.into()],
        );
        let select =
            select.seen_by(visibility).push("ORDER BY position DESC LIMIT ?", [most.into()]);
        self.select(select, SUMMARY_BYTES).await
    }

    /// A page of decisions, newest first.
    pub async fn list(
        &self,
        visibility: &Visibility,
        request: &ListDecisionsRequest,
    ) -> Result<Page<Decision>> {
        let verdict = Some(request.verdict()).filter(|verdict| *verdict != Verdict::Unspecified);
        let source = Some(request.source()).filter(|source| *source != ActorKind::Unspecified);
        let text = searchable(&request.text);
        let literal = Vec::from_iter(text.split_whitespace().map(like)).join("%");
        let containing = if literal.is_empty() { literal } else { format!("%{literal}%") };
        let until = request.until.map_or(i64::MAX, |until| time::micros(Some(until)));
        let select = sql!(SELECT)
            .push(
                "WHERE position >= ? AND position < ?",
                [time::micros(request.since).into(), until.into()],
            )
            .seen_by(visibility)
            .filter("id = ?", &request.decision_id)
            .filter("run_id = ?", &request.run_id)
            .filter("project_id = ?", &request.project_id)
            .filter("verdict = ?", verdict.map_or("", |verdict| verdict.as_str_name()))
            .filter("source = ?", source.map_or("", |source| source.as_str_name()))
            .filter("tool = ?", &searchable(&request.tool))
            .filter("subject LIKE ? ESCAPE '!'", &containing);
        let mut db = self.db.read().await?;
        let (size, token) = (request.page_size, &request.page_token);
        db.page_of(select, Order::Descending, size, token, row::decode_with_key).await
    }
}

fn count(decision: &Decision) {
    if telemetry::is_measured() {
        let labels =
            [("verdict", decision.verdict().to_string()), ("source", source(decision).to_string())];
        metrics::counter!("byleave_decisions_total", &labels).increment(1);
    }
}
