//! The decision log.

use prost::Message;

use byleave_db::{Db, GroupCommit, Order, Page, Param, like, sql};
use byleave_domain::{
    Error, Owner, Result, Visibility,
    time::{self, Micros},
};
use byleave_proto::v1::{ActorKind, Decision, ListDecisionsRequest, Verdict, VerdictCount};
use byleave_telemetry as telemetry;

const INSERT: &str = "INSERT INTO permission_decisions
    (id, run_id, project_id, owner, verdict, source, tool, subject, pending, position, body) VALUES";

/// A summary reads no more of the log than this.
const SUMMARY_BYTES: usize = 16 << 20;

/// The table of decisions.
pub struct Decisions {
    pub(super) db: Db,
    log: GroupCommit,
}

impl Decisions {
    /// Starts the task that commits new decisions in batches.
    pub fn new(db: Db) -> Self {
        Self { log: GroupCommit::start(db.clone(), INSERT), db }
    }

    /// Deletes a run's decisions, and says how many.
    pub async fn forget(&self, run_id: &str) -> Result<u64> {
        let mut deleted = 0;
        loop {
            let some = "DELETE FROM permission_decisions WHERE id IN (SELECT id FROM permission_decisions WHERE run_id = ? LIMIT 250)";
            match self.db.purge([sql!(some, run_id)]).await? {
                last @ 0..250 => return Ok(deleted + last),
                full => deleted += full,
            }
        }
    }

    /// The decision with this id.
    pub async fn get(&self, id: &str) -> Result<Option<Decision>> {
        self.db
            .read()
            .await?
            .message(sql!("SELECT body FROM permission_decisions WHERE id = ?", id))
            .await
    }

    /// Commits `decision` unless the log has its id, and returns that.
    pub async fn insert(&self, decision: &Decision) -> Result<String> {
        self.log.insert(row(decision)).await?;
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
                 verdict = ?, source = ?, pending = 0, body = ? WHERE id = ?",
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
    pub async fn record(&self, decision: Decision) -> Result<Decision> {
        let is_new = self.log.insert(row(&decision)).await?;
        count(&decision);
        if is_new {
            return Ok(decision);
        }
        Box::pin(self.earlier(&decision))
            .await?
            .ok_or_else(|| Error::not_found("decision", &decision.id))
    }

    /// Commits the final verdict of an ask. The row is missing if the server died right after opening the gate.
    pub async fn resolve(&self, decision: &Decision) -> Result<()> {
        count(decision);
        let upsert = sql!(INSERT).list(row(decision)).push(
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
        let select = sql!(
            "SELECT body FROM permission_decisions
             WHERE source NOT IN ('ACTOR_KIND_RULE', 'ACTOR_KIND_GRANT', 'ACTOR_KIND_SYSTEM') AND position >= ?",
            since
        );
        let select =
            select.seen_by(visibility).push("ORDER BY position DESC LIMIT ?", [most.into()]);
        let mut bytes = 0;
        let is_enough = |(body,): &(Vec<u8>,)| {
            bytes += body.len();
            bytes > SUMMARY_BYTES
        };
        let rows = self.db.read().await?.rows_until(select, is_enough).await?;
        rows.into_iter().map(|(body,)| Ok(Decision::decode(body.as_slice())?)).collect()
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
        let select = sql!(
            "SELECT position, id, body FROM permission_decisions WHERE position >= ? AND position < ?",
            time::micros(request.since),
            request.until.map_or(i64::MAX, |until| time::micros(Some(until))),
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
        db.page(select, Order::Descending, request.page_size, &request.page_token).await
    }
}

fn source(decision: &Decision) -> ActorKind {
    decision.decided_by.as_ref().map_or(ActorKind::Unspecified, |by| by.kind())
}

fn count(decision: &Decision) {
    if telemetry::is_measured() {
        let labels =
            [("verdict", decision.verdict().to_string()), ("source", source(decision).to_string())];
        metrics::counter!("byleave_decisions_total", &labels).increment(1);
    }
}

fn row(decision: &Decision) -> Vec<Param> {
    let stamp = decision.stamp.as_ref();
    vec![
        (&decision.id).into(),
        stamp.map_or("", |stamp| &stamp.run_id).into(),
        stamp.map_or("", |stamp| &stamp.bound_project_id).into(),
        stamp.map_or("", |stamp| &stamp.owner).into(),
        decision.verdict().as_str_name().into(),
        source(decision).as_str_name().into(),
        Param::Text(searchable(&decision.tool)),
        Param::Text(searchable(&decision.subject)),
        i64::from(decision.verdict() == Verdict::Ask && !decision.gate_id.is_empty()).into(),
        time::micros(decision.created_at).into(),
        decision.encode_to_vec().into(),
    ]
}

/// The two databases fold case differently, so neither is asked to.
pub(super) fn searchable(text: &str) -> String {
    text.to_lowercase().replace('\0', " ")
}
