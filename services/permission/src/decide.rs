//! From a call to a committed decision.

use std::borrow::Cow;

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result, ids, limits, time};
use byleave_policy::{Action, Grants};
use byleave_proto::v1::{
    Actor, ActorKind, Ask, Attendance, DecideRequest, Decision, Gate, NeedFacts, OpenGateRequest,
    Verdict,
};

use crate::{
    ask,
    call::{self, Purpose, Submitted},
    chain::Ruled,
    judgement::Judgement,
    policy_cache::Rules,
    service::Permissions,
    wire,
};

/// A record keeps the strictest parts; an ask names many more, and its evidence has the whole call.
const RECORDED_PARTS: usize = 200;
const ASKED_PARTS: usize = 5000;

/// A call that rules and grants leave open.
struct Unsettled<'a> {
    call: &'a Submitted,
    rules: &'a Rules,
    judgement: &'a Judgement<'a>,
    grants: &'a Grants,
    purpose: Purpose,
    needs_second_person: bool,
}

impl Permissions {
    /// The committed decision, or the facts that the caller must send first.
    pub async fn decide_call(
        &self,
        mut request: DecideRequest,
    ) -> Result<Result<Decision, NeedFacts>> {
        let call = request.call.take().ok_or_else(|| Error::missing("call"))?;
        let request_id = ids::request_id_or_new(&request.request_id)?;
        let fingerprint = call::fingerprint(&call, &request_id);
        let (call, purpose) = call::read(call)?;
        let stamp = request.stamp.take().unwrap_or_default();
        for name in [&stamp.owner, &stamp.run_id, &stamp.bound_project_id] {
            limits::check("the bytes in a name", name, limits::NAME_BYTES)?;
        }
        let mut place = request.place.take().unwrap_or_default();
        place.machine = Some(self.disk.machine(place.machine)?);
        let snapshot = self.rules.snapshot().await?;
        let rules = snapshot.rules(&stamp, &call.agent);
        let inherited = snapshot.inherited(&stamp, &call.agent, &place);
        let judged = Judgement::of(
            &rules.policy,
            &inherited,
            &call,
            &place,
            &self.disk,
            request.facts.take(),
        );
        let mut judgement = match judged.await? {
            Ok(judgement) => judgement,
            Err(need) => return Ok(Err(need)),
        };
        let policy_verdict = wire::verdict(judgement.verdict.action);
        let grants = self.apply_grants(&mut judgement, &stamp).await?;

        let (input, masked) = judgement.for_the_record(&call, &place, &grants)?;
        let (shown, facts) = match masked {
            Some((verdict, facts)) => (Cow::Owned(verdict), facts),
            None => (Cow::Borrowed(&judgement.verdict), judgement.facts.clone()),
        };
        let id = call::decision_id(&request_id, &stamp);
        let mut decision = Decision {
            created_at: Some(time::timestamp(time::now())),
            tool: call.tool.clone(),
            subject: call::subject(&input),
            verdict: wire::verdict(judgement.verdict.action).into(),
            decided_by: Some(match judgement.deciding_grant() {
                Some(id) => Actor { kind: ActorKind::Grant.into(), name: id.to_owned() },
                None => Actor::unnamed(ActorKind::Rule),
            }),
            parts: wire::parts(&shown).into_iter().take(RECORDED_PARTS).map(wire::part).collect(),
            reason: shown.reason.clone(),
            gate_id: String::new(),
            settled_at: None,
            lineage: call.lineage.clone(),
            agent: call.agent.clone(),
            cwd: call.cwd.clone(),
            fingerprint,
            input_pruned: false,
            input_json: serde_json::to_string(&input).map_err(Error::internal)?,
            policy_verdict: policy_verdict.into(),
            policy_versions: rules.versions.clone(),
            monitored: rules.monitor && judgement.only_monitored(),
            stamp: Some(stamp),
            place: Some(place),
            facts: Some(facts),
            id,
        };
        let needs_second_person =
            decision.verdict() == Verdict::Ask && judgement.needs_second_person();
        if needs_second_person {
            decision.reason += " Someone other than the run's owner must allow it.";
            request.ask_in_host = false;
        }
        let is_settled = decision.verdict() != Verdict::Ask
            || decision.monitored
            || (rules.policy.authorizer_chain().is_empty()
                && settle_without_a_gate(&mut decision, &request));
        if is_settled {
            return self.decisions.record(decision).await.map(Ok);
        }
        let unsettled = Unsettled {
            call: &call,
            rules: &rules,
            judgement: &judgement,
            grants: &grants,
            purpose,
            needs_second_person,
        };
        // Most calls end above, and need not carry room for this.
        Box::pin(self.ask(decision, unsettled, &request)).await.map(Ok)
    }

    /// Puts a call to the authorizers, and then to a person.
    async fn ask(
        &self,
        mut decision: Decision,
        open: Unsettled<'_>,
        request: &DecideRequest,
    ) -> Result<Decision> {
        if let Some(earlier) = self.decisions.earlier(&decision).await? {
            return Ok(earlier);
        }
        let Unsettled { call, rules, judgement, grants, purpose, needs_second_person } = open;
        let asking = judgement.verdict.parts.iter().filter(|part| part.action == Action::Ask);
        let mut ask = Ask {
            decision: Some(decision.clone()),
            evidence: ask::evidence(call),
            annotations: Vec::new(),
            parts: asking.take(ASKED_PARTS).map(wire::part).collect(),
            input_json: ask::input_json(
                call,
                rules.policy.judged_fields(call.as_policy_call(&call.input)),
            ),
            facts: Some(judgement.facts.clone()),
        };
        if let Some(ruled) =
            self.chain.consult(rules.policy.authorizer_chain(), &ask, &judgement.verdict).await
        {
            return self.record_ruling(decision, ruled).await;
        }
        if settle_without_a_gate(&mut decision, request) {
            return self.decisions.record(decision).await;
        }

        decision.decided_by = None;
        decision.gate_id = ids::derived("ask", &[&decision.id]);
        ask.decision = Some(decision.clone());
        let by_policy =
            rules.policy.prompt_timeout().map(|timeout| timeout.as_millis().div_ceil(1000));
        let timeouts = [
            request.timeout_seconds,
            by_policy.and_then(|seconds| seconds.try_into().ok()).unwrap_or(0),
        ];
        let open = OpenGateRequest {
            gate: Some(Gate {
                needs_second_person,
                grant_limits: judgement.grant_limits(),
                ..ask::gate(ask, purpose, judgement.grant_patterns(grants))
            }),
            timeout_seconds: time::shortest(timeouts),
            lease_seconds: request.lease_seconds,
            ..Default::default()
        };
        // The gate comes first, so that no decision ever names a gate that does not exist.
        self.gate.gate().open_gate(open).await?;
        let decision = self.decisions.record(decision).await?;
        // A grant made since we looked could not yet see this ask.
        if !self.grants.reaching(&decision.stamp.clone().unwrap_or_default()).await?.is_empty() {
            self.settle_granted(std::slice::from_ref(&decision)).await?;
        }
        Ok(decision)
    }

    async fn record_ruling(&self, mut decision: Decision, ruled: Ruled) -> Result<Decision> {
        let verb = if ruled.verdict == Verdict::Allow { "Allowed" } else { "Denied" };
        decision.set_verdict(ruled.verdict);
        decision.reason = format!("{verb} by the authorizer {:?} (no person).", ruled.link);
        decision.decided_by = Some(Actor { kind: ActorKind::Judge.into(), name: ruled.link });
        let mut recorded = self.decisions.record(decision).await?;
        // A link's own words may quote the evidence, so they reach the agent and not the log.
        if recorded.verdict() == ruled.verdict && !ruled.reason.is_empty() {
            recorded.reason = format!("{} Its reason: {}", recorded.reason, ruled.reason);
        }
        Ok(recorded)
    }
}

/// Settles an ask that goes to no inbox, and says whether this is one.
fn settle_without_a_gate(decision: &mut Decision, request: &DecideRequest) -> bool {
    let by = if request.attendance() == Attendance::Headless {
        decision.set_verdict(Verdict::Deny);
        decision.reason += " Nobody can approve it in a headless run, so it is denied.";
        ActorKind::Headless
    } else if request.ask_in_host {
        ActorKind::HostDialog
    } else {
        return false;
    };
    decision.decided_by = Some(Actor::unnamed(by));
    true
}
