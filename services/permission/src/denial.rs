//! Denials that no rule gave: after a stop, under a wrong account, or in a failure.

use byleave_domain::prelude::*;
use byleave_domain::{DecisionId, Error, Result, Stamp, ids, limits, time};
use byleave_proto::v1::{
    Actor, ActorKind, Call, CancelGatesRequest, Decision, RecordDenialRequest, Verdict,
};
use byleave_tool_call::AsCallRef;

use crate::{
    call::{self, Submission},
    service::Permissions,
};

impl Permissions {
    /// Records a denial, in place of any other verdict on its call, and returns the decision's id.
    pub async fn deny(&self, request: RecordDenialRequest) -> Result<String> {
        let reason = limits::clip(&request.reason, 1000).into_owned();
        let id = match DecisionId::optional(&*request.decision_id) {
            Some(id) => id.into(),
            None => self.decisions.insert(&self.denied(request).await?).await?,
        };
        let mut decision =
            self.decisions.get(&id).await?.ok_or_else(|| Error::not_found("decision", &id))?;
        if decision.verdict() == Verdict::Deny && !decision.monitored {
            return Ok(id);
        }
        let earlier = match decision.verdict() {
            Verdict::Allow => {
                format!(" It had been allowed by {}.", decision.decided_by.unwrap_or_default())
            }
            _ => String::new(),
        };
        decision.verdict = Verdict::Deny.into();
        decision.decided_by = Some(Actor::unnamed(ActorKind::System));
        decision.settled_at = Some(time::timestamp(time::now()));
        (decision.reason, decision.monitored) = (reason + &earlier, false);
        self.decisions.overrule(&decision).await?;
        if !decision.gate_id.is_empty() {
            let (gate_id, reason) = (decision.gate_id, "its call was denied meanwhile".to_owned());
            let cancel = CancelGatesRequest { gate_id, reason, ..Default::default() };
            match self.gate.gate().cancel_gates(cancel).await.map_err(Error::from) {
                Err(error) if !error.is_not_found() => return Err(error),
                _ => {}
            }
        }
        Ok(id)
    }

    async fn denied(&self, request: RecordDenialRequest) -> Result<Decision> {
        let (stamp, sent) =
            (request.stamp.map(Stamp::from).unwrap_or_default(), request.call.unwrap_or_default());
        let request_id = ids::request_id_or_new(&request.request_id)?;
        let tool = Some(&*sent.tool).filter(|tool| !tool.is_empty()).unwrap_or("unknown");
        let at = request.denied_at.map_or(time::Micros::MAX, |at| time::micros(Some(at)));
        let mut decision = Decision {
            id: call::decision_id(&request_id, &stamp),
            created_at: Some(time::timestamp(at.clamp(0, time::now()))),
            tool: limits::clip(tool, limits::NAME_BYTES).into_owned(),
            verdict: Verdict::Deny.into(),
            reason: limits::clip(&request.reason, 1000).into_owned(),
            decided_by: Some(Actor::unnamed(ActorKind::System)),
            fingerprint: call::fingerprint(&sent, &request_id),
            ..Decision::default()
        };
        // The call may have been denied because it cannot be read.
        let cwd = if sent.cwd.is_empty() { "/".to_owned() } else { sent.cwd.clone() };
        if let Ok(Submission { call, .. }) = Submission::try_from(Call { cwd, ..sent }) {
            let policy = &self.rules.snapshot().await?.rules(&stamp, call.agent.as_deref()).policy;
            let redacted = policy.without_contents(call.tool_call.as_call_ref());
            decision.subject = call::subject(&policy.mask_secrets(&redacted).unwrap_or(redacted));
            (decision.lineage, decision.agent, decision.cwd) =
                (call.lineage, call.agent.unwrap_or_default(), call.cwd);
        }
        Ok(Decision { stamp: Some(stamp.into()), ..decision })
    }
}
