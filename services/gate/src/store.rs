//! The gate service's tables, and the transitions from open to settled to applied.

mod dialog;
mod retention;
mod write;

use std::collections::BTreeMap;

use prost::Message;

use byleave_db::{Connection, Db, Order, Page, Sql, sql};
use byleave_domain::{
    Caller, CanAnswer, CanSee, Error, GateId, Permit, Result, RunId, SessionId, Visibility, limits,
    permit::Right,
    time::{self, Micros, SECOND},
};
use byleave_proto::v1::{ActorKind, Answer, Gate, GateOption, GateState, OpenGateRequest, Outcome};

use self::write::Write;
use crate::answer;

/// The topics that signal changes.
pub mod topic {
    /// Any gate changed.
    pub const ALL: &str = "gates";
    /// A gate was settled.
    pub const SETTLED: &str = "gates-settled";

    /// One of a run's gates changed.
    pub fn run(id: &str) -> String {
        format!("gates-of:{id}")
    }

    /// This gate was applied.
    pub fn applied(id: &str) -> String {
        format!("gate-applied:{id}")
    }
}

/// Which gates a list or a watch covers.
#[derive(Clone)]
pub struct Filter {
    pub id_prefix: String,
    pub run: Option<RunId>,
    pub visibility: Visibility,
}

impl Filter {
    /// Every gate, for background work.
    pub fn all() -> Self {
        Self { id_prefix: String::new(), run: None, visibility: Visibility::everything() }
    }

    fn on(&self, select: Sql) -> Sql {
        select
            .id_prefix(&self.id_prefix)
            .filter_by("run_id = ?", self.run.as_ref())
            .seen_by(&self.visibility)
    }
}

/// Which open gates to cancel. The gateway has checked the caller's right to a session or a run.
pub enum CancelScope {
    Gate(Permit<CanSee, GateId>),
    Session(SessionId),
    Run(RunId),
}

/// A gate's lease.
pub struct Lease {
    pub gate_id: String,
    pub seconds: i64,
    pub until: Micros,
}

#[derive(Clone)]
pub struct Store(pub Db);

impl Store {
    /// Reads a gate, if `caller` has the right `R` to it.
    pub async fn get<R: Right<Gate>>(
        &self,
        caller: &Caller,
        id: &GateId,
    ) -> Result<Permit<R, Gate>> {
        caller.permit(require(&mut self.0.read().await?, id).await?)
    }

    /// The current state of a gate that was checked earlier.
    pub async fn reload<R>(&self, id: &Permit<R, GateId>) -> Result<Gate> {
        require(&mut self.0.read().await?, id).await
    }

    /// `gate` with its evidence and its document.
    pub async fn with_details(&self, gate: Permit<CanSee, Gate>) -> Result<Gate> {
        let gate = gate.into_inner();
        let select = sql!("SELECT body FROM gate_details WHERE gate_id = ?", &gate.id);
        let details: Gate = self.0.read().await?.message(select).await?.unwrap_or_default();
        let evidence_pruned = gate.kind == byleave_domain::ASK
            && details.ask.is_none()
            && gate.state() == GateState::Applied;
        let Gate { ask, document, agent_message, .. } = details;
        Ok(Gate { ask, document, agent_message, evidence_pruned, ..gate })
    }

    /// Gates in `state` (in any, if it is empty), oldest first.
    pub async fn list(
        &self,
        filter: &Filter,
        state: &str,
        size: u32,
        token: &str,
    ) -> Result<Page<Gate>> {
        let select = filter.on(sql!("SELECT position, id, body FROM gate_gates WHERE TRUE"));
        let select = select.filter("state = ?", state);
        self.0.read().await?.page(select, Order::Ascending, size, token).await
    }

    /// How many gates are open.
    pub async fn open_count(&self) -> Result<i64> {
        self.0
            .read()
            .await?
            .number(sql!("SELECT COUNT(*) FROM gate_gates WHERE state = 'open'"))
            .await
    }

    /// The revision of the latest change.
    pub async fn revision(&self) -> Result<i64> {
        self.0.read().await?.number(sql!("SELECT revision FROM gate_revision")).await
    }

    /// Some of the gates that changed after revision `after`, and the revision to go on from.
    pub async fn changes(&self, filter: &Filter, after: i64) -> Result<(Vec<Gate>, i64)> {
        let head = self.revision().await?;
        let select = sql!(
            "SELECT revision, body FROM gate_gates WHERE revision > ? AND revision <= ?",
            after,
            head
        );
        let select = filter.on(select).push("ORDER BY revision LIMIT 100", []);
        let rows = self.0.read().await?.rows::<(i64, Vec<u8>)>(select).await?;
        let reached = rows.last().map_or(head, |(revision, _)| *revision);
        let gates = rows.iter().map(|(_, body)| Gate::decode(body.as_slice()));
        Ok((gates.collect::<Result<_, _>>()?, reached))
    }

    /// Opens a gate, or returns the one that has its id.
    pub async fn open(&self, request: OpenGateRequest) -> Result<Gate> {
        let mut gate = request.gate.ok_or_else(|| Error::missing("gate"))?;
        let stamp = gate.stamp.clone().ok_or_else(|| Error::missing("gate.stamp"))?;
        let mut write = self.write().await?;
        if let Some(existing) = load(&mut write.tx, &gate.id).await? {
            return Ok(existing);
        }
        let open = sql!(
            "SELECT COUNT(*) FROM gate_gates WHERE run_id = ? AND state = 'open'",
            &stamp.run_id
        );
        if write.tx.number(open).await? >= limits::OPEN_GATES as i64 {
            return Err(Error::Limit { name: "a run's open gates", limit: limits::OPEN_GATES });
        }

        let document = std::mem::take(&mut gate.document);
        let agent_message = std::mem::take(&mut gate.agent_message);
        let details = Gate { ask: gate.ask.take(), document, agent_message, ..Gate::default() };
        let details = details.encode_to_vec();
        gate.set_state(GateState::Open);
        gate.created_at = Some(time::timestamp(write.now));
        gate.expires_at = time::after(write.now, request.timeout_seconds).map(time::timestamp);
        gate.auto_at = time::after(write.now, request.countdown_seconds).map(time::timestamp);
        let insert = sql!(
            "INSERT INTO gate_gates (id, run_id, session_id, owner, project_id, state, position, revision,
             lease_seconds, lease_until, body) VALUES (?, ?, ?, ?, ?, 'open', ?, 0, ?, ?, ?)",
            &gate.id,
            &stamp.run_id,
            &stamp.session_id,
            &stamp.owner,
            &stamp.bound_project_id,
            write.revision,
            request.lease_seconds,
            time::after(write.now, request.lease_seconds),
            Vec::new(),
        );
        write.tx.execute(insert).await?;
        if !details.is_empty() {
            let insert =
                sql!("INSERT INTO gate_details (gate_id, body) VALUES (?, ?)", &gate.id, details);
            write.tx.execute(insert).await?;
        }
        match request.preset {
            Some(answer) => write.settle(&mut gate, answer).await?,
            None => write.save(&gate).await?,
        }
        write.commit().await.map(|()| gate)
    }

    /// Settles a gate with `answer` if it is still open, and returns it whichever answer won.
    /// `options` are those that the answer was checked against.
    pub async fn settle(
        &self,
        id: &Permit<CanAnswer, GateId>,
        answer: Answer,
        options: Vec<GateOption>,
    ) -> Result<Gate> {
        let mut write = self.write().await?;
        let mut gate = require(&mut write.tx, id).await?;
        if gate.state() != GateState::Open {
            return Ok(gate);
        }
        gate.options = options;
        write.settle(&mut gate, answer).await?;
        write.commit().await.map(|()| gate)
    }

    /// Gives each gate that is still open its answer, in one commit.
    pub async fn settle_each(&self, answers: BTreeMap<String, Answer>) -> Result<()> {
        let select =
            sql!("SELECT body FROM gate_gates WHERE state = 'open' AND id IN").list(answers.keys());
        self.settle_all(select, |gate| answers.get(&gate.id).cloned()).await.map(drop)
    }

    /// Cancels the open gates that match, and returns their ids.
    pub async fn cancel(&self, scope: &CancelScope, reason: &str) -> Result<Vec<String>> {
        let select = sql!("SELECT body FROM gate_gates WHERE state = 'open' AND");
        let select = match scope {
            CancelScope::Gate(id) => select.push("id = ?", [id.as_str().into()]),
            CancelScope::Session(id) => select.push("session_id = ?", [id.into()]),
            CancelScope::Run(id) => select.push("run_id = ?", [id.into()]),
        };
        self.settle_all(select, |_| Some(answer::without_pick(ActorKind::Cancellation, reason)))
            .await
    }

    /// Stops the countdown of a gate that is still open, and returns the gate either way.
    pub async fn hold(&self, id: &Permit<CanAnswer, GateId>, by: &str) -> Result<Gate> {
        let mut write = self.write().await?;
        let mut gate = require(&mut write.tx, id).await?;
        if gate.auto_at.take().is_some() {
            by.clone_into(&mut gate.held_by);
            write.save(&gate).await?;
            write.commit().await?;
        }
        Ok(gate)
    }

    /// Settles the gates whose deadline or countdown ends at or before `now`.
    pub async fn fire_due(&self, now: Micros) -> Result<()> {
        let due = || sql!("SELECT body FROM gate_gates WHERE due_at <= ? LIMIT 500", now);
        while self.0.read().await?.message::<Gate>(due()).await?.is_some() {
            self.settle_all(due(), |gate| Some(answer::of_timer(gate, now))).await?;
        }
        Ok(())
    }

    /// Cancels a gate, unless its lease was renewed after `now`.
    pub async fn cancel_lapsed(&self, id: &str, now: Micros) -> Result<()> {
        let lapsed = sql!("SELECT body FROM gate_gates WHERE id = ? AND lease_until < ?", id, now);
        let answer = answer::without_pick(ActorKind::Cancellation, "nobody waits for it any more");
        self.settle_all(lapsed, |_| Some(answer.clone())).await.map(drop)
    }

    async fn settle_all(
        &self,
        select: Sql,
        answer: impl Fn(&Gate) -> Option<Answer>,
    ) -> Result<Vec<String>> {
        let mut write = self.write().await?;
        let mut settled = Vec::new();
        for mut gate in write.tx.messages::<Gate>(select).await? {
            let Some(answer) = answer(&gate) else { continue };
            write.settle(&mut gate, answer).await?;
            settled.push(gate.id);
        }
        if !settled.is_empty() {
            write.commit().await?;
        }
        Ok(settled)
    }

    /// Records the outcome of `answer`, unless the gate has been given another since.
    pub async fn mark_applied(
        &self,
        id: &GateId,
        outcome: Outcome,
        answer: Option<Answer>,
    ) -> Result<()> {
        let mut write = self.write().await?;
        let mut gate = require(&mut write.tx, id).await?;
        match gate.state() {
            GateState::Settled if answer.is_some() && answer != gate.answer => Ok(()),
            GateState::Settled => {
                gate.set_state(GateState::Applied);
                gate.outcome = Some(outcome);
                write.save(&gate).await?;
                write
                    .tx
                    .execute(sql!(
                        "UPDATE gate_details SET applied_at = ? WHERE gate_id = ?",
                        write.now,
                        id
                    ))
                    .await?;
                write.tx.wake(&topic::applied(id));
                write.commit().await
            }
            GateState::Applied => Ok(()),
            _ => Err(Error::Invalid(format!("gate {id} has no answer yet"))),
        }
    }

    /// The leases that are at least half used up.
    pub async fn waning_leases(&self, now: Micros) -> Result<Vec<Lease>> {
        let select = sql!(
            "SELECT id, lease_seconds, lease_until FROM gate_gates
             WHERE lease_until IS NOT NULL AND lease_until < ? + lease_seconds * ?",
            now,
            SECOND / 2,
        );
        let rows = self.0.read().await?.rows(select).await?;
        Ok(rows
            .into_iter()
            .map(|(gate_id, seconds, until)| Lease { gate_id, seconds, until })
            .collect())
    }

    pub async fn renew_leases(&self, gate_ids: &[String], now: Micros) -> Result<()> {
        for batch in gate_ids.chunks(500) {
            let renew = sql!(
                "UPDATE gate_gates SET lease_until = ? + lease_seconds * ?
                 WHERE lease_until IS NOT NULL AND id IN (''",
                now,
                SECOND,
            );
            let renew = batch.iter().fold(renew, |renew, id| renew.push(", ?", [id.into()]));
            self.0.execute(renew.push(")", [])).await?;
        }
        Ok(())
    }

    async fn write(&self) -> Result<Write> {
        Write::begin(&self.0).await
    }
}

async fn load(db: &mut Connection, id: &str) -> Result<Option<Gate>> {
    db.message(sql!("SELECT body FROM gate_gates WHERE id = ?", id)).await
}

async fn require(db: &mut Connection, id: &GateId) -> Result<Gate> {
    load(db, id).await?.ok_or_else(|| Error::not_found("gate", id))
}
