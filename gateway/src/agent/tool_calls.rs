//! Stamps a tool call and has the permission service decide it.

use std::time::Duration;

use byleave_domain::ASK;
use byleave_domain::prelude::*;
use byleave_domain::{Error, Result, time};
use byleave_proto::v1::{
    Actor, ActorKind, DecideRequest, DecideToolCallRequest, DecideToolCallResponse, Dialog,
    GetRunRulesRequest, Place, Run, RunRules, Verdict,
};
use futures::future::OptionFuture;
use tokio::time::Instant;

use super::{Agent, budgets, stops};
use crate::{accounts, events::gate_opened, session_context::SessionContext, unregistered};

/// A decision that took longer checks again whether the session was stopped. A quicker
/// one skips that read: the host
/// takes about as long to act on the reply, and no stop reaches it in that time either.
const RECHECK_STOP_AFTER: Duration = Duration::from_millis(20);

/// What a known host's hook can do with an ask, besides waiting for it.
#[derive(Default)]
pub struct InHost {
    /// Show it in this dialog while its gate is open.
    pub dialog: Dialog,
    /// Else hand it to the host's dialog, with no gate.
    pub hands_over: bool,
    /// Or settle it in the name of this person, who has allowed the call that it repeats.
    pub approved_by: Option<Actor>,
}

impl Agent<'_> {
    pub async fn decide_tool_call(
        &self,
        current: &SessionContext,
        mut request: DecideToolCallRequest,
        in_host: InHost,
    ) -> Result<DecideToolCallResponse> {
        let bound = self.follow_registration(current).await;
        let current = bound.as_deref().unwrap_or(current);
        let counted = self.count_usage(current, request.usage_report.take(), true).await?;
        let current = counted.as_deref().unwrap_or(current);
        let SessionContext { run, session } = current;
        if let Err(refusal) =
            accounts::check(&run.bound_project_id, &run.required_accounts, session.account())
        {
            let reason = format!("The call is denied: {refusal}.");
            return self.deny(current, request.request_id, request.call, reason).await;
        }
        if budgets::need_a_look(current, &request)
            && let Some(held) = Box::pin(self.check_budgets(current, &request)).await?
        {
            return Ok(held);
        }
        let mut call = request.call.ok_or_else(|| Error::missing("call"))?;
        if call.cwd.is_empty() {
            let known = [&session.cwd, &run.dir].into_iter().find(|dir| !dir.is_empty());
            call.cwd = known.map_or("/", String::as_str).to_owned();
        }
        let note = self.needs_note(current, &call).then(|| Box::pin(self.note_activity(current)));
        let timeouts = [request.timeout_seconds, self.settings.ask_timeout_seconds];
        let decide = DecideRequest {
            request_id: request.request_id,
            stamp: Some(current.stamp()),
            run_title: run.given_title().to_owned(),
            project_name: run.project_name.clone(),
            call: Some(call),
            place: Some(Place { safeguards: request.safeguards, ..self.place_of(run) }),
            facts: request.facts,
            attendance: session.attendance,
            timeout_seconds: time::shortest(timeouts),
            lease_seconds: request.lease_seconds,
            ask_in_host: in_host.hands_over,
            dialog: in_host.dialog.into(),
            approved_by: in_host.approved_by,
        };
        let started = Instant::now();
        let (reply, _) = tokio::join!(self.peers.decide(decide), OptionFuture::from(note));
        let reply = reply?.into_inner();
        let Some(mut decision) = reply.decision else {
            return Ok(DecideToolCallResponse {
                need_facts: reply.need_facts,
                ..Default::default()
            });
        };
        if let Some(mode) = decision.unenforced_by() {
            decision.set_verdict(Verdict::Allow);
            decision.reason = format!("Let through by {mode} mode. {}", decision.reason);
        }
        // A retry must not take a reported answer for an approval, as any agent's token can report one.
        if decision.verdict() == Verdict::Allow
            && decision.decided_by.as_ref().is_some_and(|by| by.kind() == ActorKind::HostDialog)
        {
            decision.set_verdict(Verdict::Ask);
        }
        let was_slow = started.elapsed() > RECHECK_STOP_AFTER
            || decision.decided_by.as_ref().is_some_and(|by| by.kind() == ActorKind::Judge);
        if decision.verdict() == Verdict::Ask && !decision.gate_id.is_empty() {
            let opened = gate_opened(&session.id, &decision.gate_id, ASK, &decision.headline());
            self.record_openings(current, vec![opened]).await?;
        } else if decision.verdict() != Verdict::Deny
            && was_slow
            && self.has_been_stopped(&session.id).await?
        {
            self.peers.overrule(&decision.id, stops::STOPPED).await?;
            decision.set_verdict(Verdict::Deny);
            (decision.reason, decision.monitored) = (stops::STOPPED.to_owned(), false);
        }
        Ok(DecideToolCallResponse {
            enforcement: reply.enforcement.filter(|_| decision.verdict() != Verdict::Deny),
            granted: decision.verdict() == Verdict::Allow
                && decision.decided_by.is_some_and(|by| by.kind() == ActorKind::Grant),
            verdict: decision.verdict,
            reason: decision.reason,
            gate_id: decision.gate_id,
            decision_id: decision.id,
            monitored: decision.monitored,
            need_facts: None,
        })
    }

    /// The rules from which a hook can tell the facts of its next calls, if this server needs any.
    /// Without them those calls only take longer.
    pub(super) async fn rules_for_hook(&self, current: &SessionContext) -> Option<RunRules> {
        if self.disk.reads(current.run.machine_id()) {
            return None;
        }
        let (stamp, place) = (Some(current.stamp()), Some(self.place_of(&current.run)));
        let mut permission = self.peers.permission.permission();
        permission.get_run_rules(GetRunRulesRequest { stamp, place }).await.ok()?.into_inner().rules
    }

    fn place_of(&self, run: &Run) -> Place {
        Place {
            machine: run.machine.clone(),
            run_dir: run.dir.clone(),
            inherited: run.inherited.clone(),
            safeguards: None,
            scratch: run.is_in_scratch(),
            registers: unregistered::offered(run, self.settings).unwrap_or_default().to_owned(),
        }
    }
}
