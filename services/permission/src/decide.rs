//! From a call to a committed decision.

use std::num::NonZeroU32;

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result, Stamp, ids, time};
use byleave_policy::{Action, Grants};
use byleave_proto::v1::{
    Actor, ActorKind, Ask, Decision, Dialog, Enforcement, Gate, NeedFacts, OpenGateRequest, Verdict,
};
use byleave_tool_call::{AsCallRef, RedactedCall, Tool};

use crate::{
    ask,
    call::{self, Purpose},
    chain::AuthorizerAnswer,
    evaluation::Evaluation,
    log_entry::LogEntry,
    request::{AskOptions, AskRoute, ToDecide, WorkNames},
    service::Permissions,
    wire,
};

/// A record keeps the strictest parts; an ask names many more, and its evidence has the whole call.
const RECORDED_PARTS: usize = 200;
const ASKED_PARTS: usize = 5000;

/// A committed decision, and how its call is to run.
pub type Decided = (Decision, Enforcement);

/// A call that rules and grants leave open.
struct Unsettled<'a> {
    evaluation: &'a Evaluation<'a>,
    redacted: &'a RedactedCall,
    grants: &'a Grants,
    stamp: &'a Stamp,
    purpose: Option<Purpose>,
    options: AskOptions,
    work: WorkNames,
    needs_second_person: bool,
}

impl Permissions {
    /// The committed decision, or the facts that the caller must send first.
    pub async fn decide_call(&self, request: ToDecide) -> Result<Result<Decided, NeedFacts>> {
        let ToDecide {
            id,
            fingerprint,
            call,
            purpose,
            stamp,
            mut place,
            facts,
            mut asking,
            approved_by,
            work,
        } = request;
        place.machine = Some(self.disk.machine(place.machine)?);
        let snapshot = self.rules.snapshot().await?;
        let rules = snapshot.rules(&stamp, call.agent.as_deref());
        let inherited = snapshot.inherited(&stamp, call.agent.as_deref(), &place);
        let evaluated = Evaluation::of(&rules.policy, &inherited, &call, &place, &self.disk, facts);
        let mut evaluation = match evaluated.await? {
            Ok(evaluation) => evaluation,
            Err(need) => return Ok(Err(need)),
        };
        let policy_verdict = wire::verdict(evaluation.verdict.action);
        let grants = self.apply_grants(&mut evaluation, &stamp).await?;

        let redacted = rules.policy.without_contents(call.tool_call.as_call_ref());
        let entry = LogEntry::new(&evaluation, &redacted, &grants);
        let monitored = (rules.monitor && evaluation.passes_in_monitor_mode())
            || evaluation.is_left_to_the_host();
        let mut decision = Decision {
            created_at: Some(time::timestamp(time::now())),
            tool: call.tool_call.name().to_owned(),
            subject: call::subject(&entry.call),
            verdict: wire::verdict(evaluation.verdict.action).into(),
            decided_by: Some(match evaluation.deciding_grant() {
                Some(id) => self.grant_as_actor(id, &stamp).await?,
                None => Actor::unnamed(ActorKind::Rule),
            }),
            parts: wire::parts(&entry.verdict)
                .into_iter()
                .take(RECORDED_PARTS)
                .map(wire::part)
                .collect(),
            reason: entry.verdict.reason.clone(),
            gate_id: String::new(),
            settled_at: None,
            lineage: call.lineage.clone(),
            agent: call.agent.clone().unwrap_or_default(),
            cwd: call.cwd.clone(),
            fingerprint,
            input_pruned: false,
            input_json: serde_json::to_string(entry.call.input()).map_err(Error::internal)?,
            policy_verdict: policy_verdict.into(),
            policy_versions: rules.versions.clone(),
            monitored,
            confined: evaluation.verdict.enforcement.confined && !monitored,
            stamp: Some(stamp.clone().into()),
            place: Some(place.clone()),
            facts: Some(entry.facts),
            id,
        };
        let needs_second_person =
            decision.verdict() == Verdict::Ask && evaluation.needs_second_person();
        if needs_second_person {
            decision.reason += " Someone other than the run's owner must allow it.";
            if asking.route == AskRoute::HostDialog {
                asking.route = AskRoute::Inbox;
            }
        }
        if let Some(by) =
            approved_by.filter(|_| decision.verdict() == Verdict::Ask && !needs_second_person)
        {
            decision.set_verdict(Verdict::Allow);
            decision.reason = format!("Allowed by {by}, with the call that it follows.");
            decision.decided_by = Some(by);
        }
        // No host has a dialog for a connection, and its person is not the second one.
        if needs_second_person || decision.tool == Tool::Network.name() {
            asking.dialog = Dialog::Unspecified;
        }
        // A host's own dialog shows nothing but the reason.
        if decision.verdict() == Verdict::Ask
            && (asking.route == AskRoute::HostDialog || asking.dialog != Dialog::Unspecified)
            && place.safeguards.as_ref().is_some_and(|it| it.sandbox)
            && let Some(side) = decision.sandbox_side().filter(|_| !monitored)
        {
            decision.reason = format!("{} It would run {side}.", decision.reason);
        }
        let is_settled = decision.verdict() != Verdict::Ask
            || decision.monitored
            || (rules.policy.authorizer_chain().is_empty()
                && settle_without_a_gate(&mut decision, asking.route));
        let decision = if is_settled {
            self.decisions.record(decision).await?
        } else {
            let unsettled = Unsettled {
                evaluation: &evaluation,
                redacted: &redacted,
                stamp: &stamp,
                options: asking,
                work,
                grants: &grants,
                purpose,
                needs_second_person,
            };
            // Boxed, so that the future stays small for the many calls that are settled.
            Box::pin(self.ask(decision, unsettled)).await?
        };
        let enforcement =
            self.enforcement(&decision, &evaluation, &stamp, (&rules, &inherited)).await?;
        Ok(Ok((decision, enforcement)))
    }

    /// Sends a call to the authorizers, and then to a person.
    async fn ask(&self, mut decision: Decision, open: Unsettled<'_>) -> Result<Decision> {
        if let Some(earlier) = self.decisions.earlier(&decision).await? {
            return Ok(earlier);
        }
        let Unsettled {
            evaluation,
            redacted,
            grants,
            stamp,
            purpose,
            options,
            work,
            needs_second_person,
        } = open;
        let (policy, call) = (evaluation.policy, &evaluation.call.tool_call);
        let asking_parts =
            evaluation.verdict.parts.iter().filter(|part| part.action == Action::Ask);
        let mut ask = Ask {
            decision: Some(decision.clone()),
            evidence: ask::evidence(call),
            annotations: Vec::new(),
            parts: asking_parts.take(ASKED_PARTS).map(wire::part).collect(),
            input_json: ask::input_json(call, redacted),
            facts: Some(evaluation.facts.clone()),
        };
        if let Some(answer) =
            self.chain.consult(policy.authorizer_chain(), &ask, &evaluation.verdict).await
        {
            return self.record_answer(decision, answer).await;
        }
        if settle_without_a_gate(&mut decision, options.route) {
            return self.decisions.record(decision).await;
        }

        decision.decided_by = None;
        decision.gate_id = ids::derived("ask", &[&decision.id]);
        ask.decision = Some(decision.clone());
        let by_policy = policy.prompt_timeout().map(|timeout| timeout.as_millis().div_ceil(1000));
        let timeouts = [
            options.timeout_seconds.map_or(0, NonZeroU32::get),
            by_policy.and_then(|seconds| seconds.try_into().ok()).unwrap_or(0),
        ];
        let open = OpenGateRequest {
            gate: Some(Gate {
                run_title: work.run_title,
                project_name: work.project_name,
                needs_second_person,
                dialog: options.dialog.into(),
                grant_limits: policy.grant_limits().map(wire::grant_limits),
                ..ask::gate(ask, purpose, evaluation.grant_patterns(grants))
            }),
            timeout_seconds: time::shortest(timeouts),
            lease_seconds: options.lease_seconds.map_or(0, NonZeroU32::get),
            ..Default::default()
        };
        // The gate comes first, so that no decision ever names a gate that does not exist.
        self.gate.gate().open_gate(open).await?;
        let decision = self.decisions.record(decision).await?;
        // A grant made since `apply_grants` missed this ask, which was not yet recorded.
        if !self.grants.applying_to(stamp).await?.is_empty() {
            self.settle_granted(std::slice::from_ref(&decision)).await?;
        }
        Ok(decision)
    }

    async fn record_answer(
        &self,
        mut decision: Decision,
        answer: AuthorizerAnswer,
    ) -> Result<Decision> {
        let verb = if answer.verdict == Verdict::Allow { "Allowed" } else { "Denied" };
        decision.set_verdict(answer.verdict);
        decision.reason = format!("{verb} by the authorizer {:?} (no person).", answer.authorizer);
        decision.decided_by = Some(Actor {
            kind: ActorKind::Judge.into(),
            name: answer.authorizer,
            ..Default::default()
        });
        let mut recorded = self.decisions.record(decision).await?;
        // An authorizer's reason may quote the evidence, so it reaches the agent and not the log.
        if recorded.verdict() == answer.verdict && !answer.reason.is_empty() {
            recorded.reason = format!("{} Its reason: {}", recorded.reason, answer.reason);
        }
        Ok(recorded)
    }
}

/// Settles an ask that goes to no inbox, and says whether this is one.
fn settle_without_a_gate(decision: &mut Decision, route: AskRoute) -> bool {
    let by = match route {
        AskRoute::Inbox => return false,
        AskRoute::HostDialog => ActorKind::HostDialog,
        AskRoute::Nobody => {
            decision.set_verdict(Verdict::Deny);
            decision.reason += " Nobody can approve it in a headless run, so it is denied.";
            ActorKind::Headless
        }
    };
    decision.decided_by = Some(Actor::unnamed(by));
    true
}
