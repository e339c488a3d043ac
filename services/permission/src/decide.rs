//! From a call to a committed decision.

use byleave_policy::{Action, Verdict as Judged};
use byleave_proto::v1::{
    Actor, ActorKind, Attendance, DecideRequest, Decision, Facts, NeedFacts, OpenGateRequest,
    Place, Verdict,
};
use byleave_runtime::{Error, Result, ids, time};

use crate::{
    ask,
    call::{self, Submitted},
    service::Permissions,
    wire,
};

/// The engine needs three at most; more would be a fault of ours, and must not spin.
const FACT_ROUNDS: usize = 6;

impl Permissions {
    /// The committed decision, or the facts that the caller must send first.
    pub async fn decide_call(
        &self,
        mut request: DecideRequest,
    ) -> Result<Result<Decision, NeedFacts>> {
        let (call, purpose) =
            call::read(request.call.take().ok_or_else(|| Error::missing("call"))?)?;
        let mut place = request.place.take().unwrap_or_default();
        place.machine = Some(self.disk.machine(place.machine)?);
        let (judged, facts) = match self.judge(&call, &place, request.facts.take()).await? {
            Ok(judged) => judged,
            Err(need) => return Ok(Err(need)),
        };

        let stamp = request.stamp.take().unwrap_or_default();
        let request_id = ids::request_id_or_new(&request.request_id);
        let key = [stamp.owner.as_str(), &stamp.session_id, &request_id];
        let gate_id = ids::derived("ask", &key);
        let mut decision = Decision {
            id: ids::derived("dec", &key),
            created_at: Some(time::timestamp(time::now())),
            stamp: Some(stamp),
            tool: call.tool.clone(),
            subject: call.subject(),
            verdict: wire::verdict(judged.action).into(),
            reason: judged.reason,
            decided_by: Some(Actor::unnamed(ActorKind::Rule)),
            parts: wire::parts(judged.parts),
            gate_id: String::new(),
            lineage: call.lineage.clone(),
            cwd: call.cwd.clone(),
            place: Some(place),
            facts: Some(facts),
            fingerprint: call.fingerprint.clone(),
        };

        if judged.action == Action::Ask && request.attendance() == Attendance::Headless {
            decision.set_verdict(Verdict::Deny);
            decision.decided_by = Some(Actor::unnamed(ActorKind::Headless));
            decision.reason += " Nobody can approve it in a headless run, so it is denied.";
        } else if judged.action == Action::Ask {
            if let Some(earlier) = self.decisions.earlier(&decision).await? {
                return Ok(Ok(earlier));
            }
            decision.decided_by = None;
            decision.gate_id = gate_id;
            // The gate comes first, so that no decision ever names a gate that does not exist.
            let open = OpenGateRequest {
                gate: Some(ask::gate(&decision, &call, purpose)),
                timeout_seconds: request.timeout_seconds,
                lease_seconds: request.lease_seconds,
                preset: None,
            };
            self.gate.gate().open_gate(open).await?;
        }
        self.decisions.record(decision).await.map(Ok)
    }

    async fn judge(
        &self,
        call: &Submitted,
        place: &Place,
        sent: Option<Facts>,
    ) -> Result<Result<(Judged, Facts), NeedFacts>> {
        let machine = place.machine.clone().unwrap_or_default();
        let policy = self.policies.in_force().await?;
        let analysis = policy.analyse(
            byleave_policy::Call { tool: &call.tool, input: &call.input },
            byleave_policy::Place {
                cwd: &call.cwd,
                run_dir: &place.run_dir,
                home: &machine.home,
                state_dir: &machine.state_dir,
            },
        );
        let analysis =
            analysis.map_err(|over| Error::Limit { name: over.name, limit: over.limit })?;
        let mut facts = self.disk.trusted(&machine.id, sent);
        for _ in 0..FACT_ROUNDS {
            let need = match policy.judge(&analysis, &wire::facts(&facts)) {
                Ok(judged) => return Ok(Ok((judged, facts))),
                Err(need) => wire::need(need),
            };
            facts = match self.disk.learn(&machine.id, need, facts).await? {
                Ok(facts) => facts,
                Err(need) => return Ok(Err(need)),
            };
        }
        Err(Error::Internal("the policy engine kept asking for facts".into()))
    }
}
