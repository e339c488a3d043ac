//! Waiting for a gate's outcome, and giving up on it.

use byleave_domain::ASK;
use byleave_domain::prelude::*;
use byleave_domain::{Error, GateId, Result};
use byleave_hosts::{Host, Reply};
use byleave_proto::v1::{
    ActorKind, Gate, Outcome, OutcomeKind, Verdict, WaitRequest, WaitResponse, WithdrawRequest,
};

use super::{
    Agent, budgets, host_events,
    stops::{self, STOPPED},
};
use crate::{kinds::host_question, session_context::SessionContext};

/// The outcomes after which a tool call goes on.
const GO_AHEAD: [OutcomeKind; 3] =
    [OutcomeKind::Allowed, OutcomeKind::Answered, OutcomeKind::Approved];

impl Agent<'_> {
    pub async fn wait(&self, request: WaitRequest) -> Result<WaitResponse> {
        let host =
            (!request.host.is_empty()).then(|| host_events::host(&request.host)).transpose()?;
        let seconds =
            if request.timeout_seconds == 0 { 60 } else { request.timeout_seconds.min(3600) };
        let id = GateId::try_from(request.gate_id)?;
        if budgets::is_card(&id) {
            return Ok(after_card(Box::pin(self.wait_on_card(&id, seconds)).await?.outcome, host));
        }
        // Boxed, so that 10,000 waiters stay small.
        let response = Box::pin(self.respond(self.peers.wait_gate(&id, seconds).await?, host));
        response.await
    }

    /// What the agent receives for an applied gate. This reads the run at most once.
    async fn final_outcome(&self, gate: &Gate, outcome: Outcome) -> Result<Option<Outcome>> {
        // An answer that the agent has not received yet is no permission to continue after a stop.
        let continues = |outcome: &Outcome| outcome.reprompt || GO_AHEAD.contains(&outcome.kind());
        let (kind, message) = (OutcomeKind::Cancelled.into(), STOPPED.to_owned());
        let stopped = Outcome { kind, message, ..Outcome::default() };
        if gate.kind != ASK && !host_question::is_one(gate) {
            let current = self.session(gate.session_id()).await?;
            let is_stopped = stops::is_stopped(&current.run, gate.session_id());
            let outcome = self.with_pending_messages(&current, &gate.id, Some(outcome)).await?;
            return Ok(outcome.map(|it| if is_stopped && continues(&it) { stopped } else { it }));
        }
        if !continues(&outcome) || !self.has_been_stopped(gate.session_id()).await? {
            return Ok(Some(outcome));
        }
        let ask = self.peers.get_gate(&gate.id.as_str().try_into()?).await?.ask;
        if let Some(decision) = ask.and_then(|ask| ask.decision) {
            self.peers.overrule(&decision.id, STOPPED).await?;
        }
        Ok(Some(stopped))
    }

    async fn respond(&self, mut gate: Gate, host: Option<&dyn Host>) -> Result<WaitResponse> {
        let in_dialog = gate.answer.as_ref().is_some_and(|it| it.source() == ActorKind::HostDialog);
        let outcome = match gate.outcome.take() {
            // Any agent's token can report such an answer, so it lets no waiter go ahead.
            Some(outcome) if in_dialog => {
                let message = "It was answered in the host's dialog.".to_owned();
                Some(Outcome { kind: OutcomeKind::Cancelled.into(), message, ..outcome })
            }
            Some(outcome) => self.final_outcome(&gate, outcome).await?,
            None => None,
        };
        let Some(outcome) = outcome else { return Ok(WaitResponse::default()) };
        let reason = outcome.message.clone();
        let (verdict, reply) = match (gate.kind == ASK, outcome.kind()) {
            (true, OutcomeKind::Allowed) => (Verdict::Allow, Reply::Allow { reason }),
            (true, _) => (Verdict::Deny, Reply::Deny { reason }),
            (false, _) => (Verdict::Unspecified, host_events::after_turn(&outcome)),
        };
        Ok(WaitResponse {
            outcome: Some(outcome),
            verdict: verdict.into(),
            answer: gate.answer.filter(|_| host.is_some()),
            host_reply: host.map(|host| host.encode(&reply)).unwrap_or_default(),
            repeat_call: false,
        })
    }

    /// Cancels the main agent's asks, which a new prompt shows that the person has interrupted.
    pub(super) async fn withdraw_asks(&self, current: &SessionContext) -> Result<()> {
        if current.run.open_gate_ids.is_empty() {
            return Ok(());
        }
        for gate in self.peers.open_gates(&current.run).await? {
            if (gate.kind == ASK || gate.budget.is_some())
                && gate.lineage.is_empty()
                && gate.session_id() == current.session.id
            {
                self.peers
                    .cancel_gate(&gate.id.try_into()?, "the user interrupted the call")
                    .await?;
            }
        }
        Ok(())
    }

    pub async fn withdraw(&self, request: WithdrawRequest) -> Result<()> {
        let id = GateId::optional(request.gate_id).ok_or_else(|| Error::missing("gate_id"))?;
        let reason =
            if request.reason.is_empty() { "the agent withdrew it" } else { &request.reason };
        self.peers.cancel_gate(&id, reason).await
    }
}

/// A budget's card allows nothing by itself, whatever its answer.
fn after_card(outcome: Option<Outcome>, host: Option<&dyn Host>) -> WaitResponse {
    let Some(outcome) = outcome else { return WaitResponse::default() };
    let reply = Reply::Deny { reason: outcome.message.clone() };
    WaitResponse {
        outcome: Some(outcome),
        verdict: Verdict::Deny.into(),
        answer: None,
        host_reply: host.map(|host| host.encode(&reply)).unwrap_or_default(),
        repeat_call: true,
    }
}
