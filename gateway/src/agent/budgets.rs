//! Holds the tool calls of a session whose budget is used up, and warns before that.
//!
//! This comes before the policy, so no rule, grant, pause, monitor mode or dialog has a say in it.

use std::time::Duration;

use byleave_domain::prelude::*;
use byleave_domain::{GateId, Result, budget_card, ids, time};
use byleave_proto::v1::{event::Body, *};
use byleave_tool_call::Tool;

use super::Agent;
use crate::{
    events::{event, gate_opened},
    kinds::{Unattended, budget},
    notify::Kind,
    session_context::SessionContext,
};

/// How often a held call looks whether its budget has room again.
const RECHECK: Duration = Duration::from_secs(1);

/// Whether a call needs [`Agent::check_budgets`]. Most do not, and this reads nothing.
pub(super) fn need_a_look(current: &SessionContext, request: &DecideToolCallRequest) -> bool {
    let is_due = |budget: &Budget| budget.is_spent() || (budget.is_low() && !budget.warned);
    // A connection is made by a command that is already running, and costs no tokens.
    current.run.budgets_of(&current.session).any(is_due)
        && request.call.as_ref().is_some_and(|call| call.tool != Tool::Network.name())
}

/// Whether this is the id of a gate that a budget opened.
pub(super) fn is_card(gate_id: &str) -> bool {
    gate_id.split_once('-').is_some_and(|(prefix, _)| prefix == budget_card::KIND)
}

/// What tells one limit from the next: after a raise, a new setting, or a new day or month.
fn edition(budget: &Budget) -> String {
    let (set_at, start) = (time::micros(budget.set_at), time::micros(budget.period_start));
    format!("{}:{set_at}:{start}:{}", budget.id, budget.ceiling())
}

impl Agent<'_> {
    /// The reply to a call that a budget keeps from the policy, if one does.
    pub(super) async fn check_budgets(
        &self,
        current: &SessionContext,
        request: &DecideToolCallRequest,
    ) -> Result<Option<DecideToolCallResponse>> {
        let SessionContext { run, session } = current;
        let Some(spent) = run.spent_budget(session) else {
            return self.warn(current).await.map(|()| None);
        };
        let why = spent.sentence(run.project_label());
        let reason = if session.attendance() == Attendance::Headless {
            let key = format!("budget-pause:{}:{}", session.id, session.start_seq);
            let pause = BudgetPause { reason: why.clone(), account: String::new() };
            self.peers.append(run, vec![event(key, &session.id, Body::BudgetPause(pause))]).await?;
            format!("The call is denied, as {why}. The run is paused. End your turn.")
        } else {
            let gate = self.open_card(current, request, spent).await?;
            let Some(outcome) = gate.outcome else {
                return Ok(Some(DecideToolCallResponse {
                    verdict: Verdict::Ask.into(),
                    reason: format!("The call is held, as {why}."),
                    gate_id: gate.id,
                    ..Default::default()
                }));
            };
            // The call has been repeated after its card, which left the budget as it was.
            match outcome.kind() {
                OutcomeKind::Approved => format!("The call is denied, as {why}."),
                _ => outcome.message,
            }
        };
        self.deny(current, request.request_id.clone(), request.call.clone(), reason).await.map(Some)
    }

    /// Opens the card for a call, or returns the one that it has had.
    async fn open_card(
        &self,
        current: &SessionContext,
        request: &DecideToolCallRequest,
        spent: &Budget,
    ) -> Result<Gate> {
        let SessionContext { run, session } = current;
        let request_id = ids::request_id_or_new(&request.request_id)?;
        let id = ids::derived(budget_card::KIND, &[&session.id, &request_id, &edition(spent)]);
        let lineage = request.call.as_ref().map(|call| call.lineage.clone()).unwrap_or_default();
        let gate =
            Gate { id, lineage, ..budget::gate(spent, run.project_label(), session.rehomes) };
        let mut open =
            self.opening(current, gate, Unattended::NeedsPerson { otherwise: Vec::new() });
        let timeouts =
            [open.timeout_seconds, request.timeout_seconds, self.settings.ask_timeout_seconds];
        (open.timeout_seconds, open.lease_seconds) =
            (time::shortest(timeouts), request.lease_seconds);
        let gate =
            self.peers.gate.gate().open_gate(open).await?.into_inner().gate.unwrap_or_default();
        let opened = gate_opened(&session.id, &gate.id, &gate.kind, &gate.title);
        self.record_openings(current, vec![opened]).await?;
        Ok(gate)
    }

    async fn warn(&self, SessionContext { run, session }: &SessionContext) -> Result<()> {
        let due = run.budgets_of(session).filter(|budget| budget.is_low() && !budget.warned);
        for budget in Vec::from_iter(due.cloned()) {
            let key = format!("budget-warning:{}", edition(&budget));
            self.outbox.announce(Kind::BudgetWarning, &run.id, &key).await;
            let warning = BudgetWarning { budget: Some(budget), repeated: false };
            let warning = event(key, &session.id, Body::BudgetWarning(warning));
            self.peers.append(run, vec![warning]).await?;
        }
        Ok(())
    }

    /// Waits on a card, and closes it if its budget gets room in another way: by another run's
    /// card, by being set higher or removed, or with a new day or month.
    pub(super) async fn wait_on_card(&self, id: &GateId, seconds: u32) -> Result<Gate> {
        let card = self.peers.wait_gate(id, 0).await?;
        let shown = card.budget.as_ref().map_or("", |budget| &budget.id);
        let release = async {
            loop {
                tokio::time::sleep(RECHECK).await;
                let SessionContext { run, session } = self.session(card.session_id()).await?;
                let holds = |budget: &Budget| budget.id == shown && budget.is_spent();
                if !run.budgets_of(&session).any(holds) {
                    break;
                }
            }
            let by = Some(Actor::unnamed(ActorKind::System));
            let answer =
                Answer { by, reason: "the budget has room now".into(), ..Answer::default() };
            let settle = SettleGateRequest {
                gate_id: card.id.clone(),
                answer: Some(answer),
                more: Vec::new(),
            };
            self.peers.gate.gate().settle_gate(settle).await?;
            std::future::pending::<Result<Gate>>().await
        };
        tokio::select! {
            waited = self.peers.wait_gate(id, seconds) => waited,
            failed = release => failed,
        }
    }
}
