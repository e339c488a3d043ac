//! Denials that no rule gave: after a stop, under a wrong account, or in a failure.

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result, ids, limits, time};
use byleave_proto::v1::{
    Actor, ActorKind, Call, CancelGatesRequest, Decision, RecordDenialRequest, Verdict,
};

use crate::{call, service::Permissions};

impl Permissions {
    /// Records a denial, in place of any other verdict on its call, and returns the decision's id.
    pub async fn deny(&self, request: RecordDenialRequest) -> Result<String> {
        let reason = limits::clip(&request.reason, 1000).into_owned();
        let id = match request.decision_id.clone() {
            id if !id.is_empty() => id,
            _ => self.decisions.insert(&self.denied(request).await?).await?,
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
        let (stamp, sent) = (request.stamp.unwrap_or_default(), request.call.unwrap_or_default());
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
        if let Ok((call, _purpose)) = call::read(Call { cwd, ..sent }) {
            let policy = &self.rules.snapshot().await?.rules(&stamp, &call.agent).policy;
            let fields = policy.judged_fields(call.as_policy_call(&call.input));
            let masked = policy.masked(call.as_policy_call(&fields));
            decision.subject = call::subject(masked.as_ref().unwrap_or(&fields));
            (decision.lineage, decision.agent, decision.cwd) = (call.lineage, call.agent, call.cwd);
        }
        Ok(Decision { stamp: Some(stamp), ..decision })
    }
}
