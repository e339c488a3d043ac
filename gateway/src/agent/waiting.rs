//! Waiting for a gate's outcome, and giving up on it.

use byleave_domain::ASK;
use byleave_domain::prelude::*;
use byleave_domain::{Error, Result};
use byleave_hosts::{Host, Reply};
use byleave_proto::v1::{
    Gate, GetGateRequest, Outcome, OutcomeKind, Verdict, WaitRequest, WaitResponse, WithdrawRequest,
};

use super::{Agent, host_events, stops::STOPPED};
use crate::peers::SessionContext;

impl Agent<'_> {
    pub async fn wait(&self, request: WaitRequest) -> Result<WaitResponse> {
        let host =
            (!request.host.is_empty()).then(|| host_events::host(&request.host)).transpose()?;
        let seconds =
            if request.timeout_seconds == 0 { 60 } else { request.timeout_seconds.min(3600) };
        // Boxed, so that thousands of waiters do not each hold room for it.
        let telling =
            Box::pin(self.tell(self.peers.wait_gate(&request.gate_id, seconds).await?, host));
        telling.await
    }

    async fn tell(&self, gate: Gate, host: Option<&dyn Host>) -> Result<WaitResponse> {
        let mut outcome = gate.outcome.clone();
        if outcome.is_some() && gate.kind != ASK {
            let current = self.session(gate.session_id()).await?;
            outcome = self.with_messages(&current, &gate.id, outcome).await?;
        }
        let Some(mut outcome) = outcome else { return Ok(WaitResponse::default()) };
        // An answer that the agent had not yet heard gives no leave to go on after a stop.
        if (outcome.reprompt || outcome.kind() == OutcomeKind::Allowed)
            && self.has_been_stopped(gate.session_id()).await?
        {
            if gate.kind == ASK {
                let find = GetGateRequest { gate_id: gate.id.clone() };
                let whole = self.peers.gate.gate().get_gate(find).await?.into_inner().gate;
                let ask = whole.and_then(|gate| gate.ask);
                if let Some(decision) = ask.and_then(|ask| ask.decision) {
                    self.peers.overrule(&decision.id, STOPPED).await?;
                }
            }
            let (kind, message) = (OutcomeKind::Cancelled.into(), STOPPED.to_owned());
            outcome = Outcome { kind, message, ..Outcome::default() };
        }

        let reason = outcome.message.clone();
        let (verdict, reply) = match (gate.kind == ASK, outcome.kind()) {
            (true, OutcomeKind::Allowed) => (Verdict::Allow, Reply::Allow { reason }),
            (true, _) => (Verdict::Deny, Reply::Deny { reason }),
            (false, _) => (Verdict::Unspecified, host_events::after_turn(&outcome)),
        };
        Ok(WaitResponse {
            outcome: Some(outcome),
            verdict: verdict.into(),
            host_reply: host.map(|host| host.encode(&reply)).unwrap_or_default(),
        })
    }

    /// Cancels the main agent's asks, which a new prompt shows that the person has interrupted.
    pub(super) async fn withdraw_asks(&self, current: &SessionContext) -> Result<()> {
        for id in &current.run.open_gate_ids {
            let gate = self.peers.wait_gate(id, 0).await?;
            if gate.kind == ASK
                && gate.lineage.is_empty()
                && gate.session_id() == current.session.id
            {
                self.peers.cancel_gate(id, "the user interrupted the call").await?;
            }
        }
        Ok(())
    }

    pub async fn withdraw(&self, request: WithdrawRequest) -> Result<()> {
        if request.gate_id.is_empty() {
            return Err(Error::missing("gate_id"));
        }
        let reason =
            if request.reason.is_empty() { "the agent withdrew it" } else { &request.reason };
        self.peers.cancel_gate(&request.gate_id, reason).await
    }
}
