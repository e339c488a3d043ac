//! Making grants out of an approval, and using them on calls and open asks.

use tonic::Code;

use byleave_policy::{Action, Grants};
use byleave_proto::v1::{
    Actor, ActorKind, Answer, Decision, GateState, GetGateRequest, Grant, GrantScope, Remember,
    SettleGateRequest, Stamp,
};
use byleave_runtime::{Result, facts::Disk, ids, time};

use crate::{anchor, call::Submitted, judgement::Judgement, service::Permissions};

impl Permissions {
    /// Lets the grants under `stamp` lift what they cover, and returns them. Only an ask needs any.
    pub async fn apply_grants(
        &self,
        judgement: &mut Judgement<'_>,
        stamp: &Stamp,
    ) -> Result<Grants> {
        if judgement.verdict.action != Action::Ask {
            return Ok(Grants::default());
        }
        let reaching = self.grants.reaching(stamp).await?.into_iter();
        let anchored =
            reaching.filter_map(|grant| anchor::absolute(grant, stamp, &judgement.run_dir));
        let anchored = Vec::from_iter(anchored);
        if anchored.is_empty() {
            return Ok(Grants::default());
        }
        let grants = Grants::compile(&anchored);
        judgement.apply(&grants);
        Ok(grants)
    }

    /// Stores the grants of an approved ask, and settles the open asks that they cover.
    pub async fn remember(&self, approved: &Decision, remember: Remember) -> Result<()> {
        let stamp = approved.stamp.clone().unwrap_or_default();
        let now = self.grants.db.now().await?;
        let grant = |wish: &byleave_proto::v1::GrantPattern| Grant {
            id: ids::derived("grant", &[&approved.gate_id, &wish.surface, &wish.pattern]),
            pattern: byleave_policy::without_secrets(&wish.surface, &wish.pattern),
            surface: wish.surface.clone(),
            scope: remember.scope,
            run_id: stamp.run_id.clone(),
            project_id: stamp.bound_project_id.clone(),
            owner: stamp.owner.clone(),
            granted_by: approved.decided_by.as_ref().map(ToString::to_string).unwrap_or_default(),
            gate_id: approved.gate_id.clone(),
            created_at: Some(time::timestamp(now)),
            expires_at: time::after(now, remember.ttl_seconds).map(time::timestamp),
        };
        self.grants.add(&remember.patterns.iter().map(grant).collect::<Vec<_>>()).await?;

        let reach = if remember.scope() == GrantScope::Project {
            &stamp.bound_project_id
        } else {
            &stamp.run_id
        };
        for gate_id in self.decisions.open_asks(&stamp.owner, reach).await? {
            self.settle_if_granted(&gate_id).await?;
        }
        Ok(())
    }

    /// Judges an open ask again, by today's rules and the facts that it was opened on.
    pub async fn settle_if_granted(&self, gate_id: &str) -> Result<()> {
        let gate =
            match self.gate.gate().get_gate(GetGateRequest { gate_id: gate_id.to_owned() }).await {
                Err(status) if status.code() == Code::NotFound => None,
                found => found?.into_inner().gate,
            };
        let Some(ask) =
            gate.filter(|gate| gate.state() == GateState::Open).and_then(|gate| gate.ask)
        else {
            return Ok(());
        };
        let decision = ask.decision.unwrap_or_default();
        let call = Submitted::recorded(&decision, &ask.input_json)?;
        let (stamp, place) =
            (decision.stamp.unwrap_or_default(), decision.place.unwrap_or_default());
        let rules = self.rules.snapshot().await?.rules(&stamp, &call.agent);
        let Ok(mut judgement) =
            Judgement::of(&rules.policy, &call, &place, &Disk::Remote, ask.facts).await?
        else {
            return Ok(());
        };
        self.apply_grants(&mut judgement, &stamp).await?;
        if let Some(id) = judgement.deciding_grant() {
            let by = Some(Actor { kind: ActorKind::Grant.into(), name: id.to_owned() });
            let answer =
                Some(Answer { options: vec!["allow".to_owned()], by, ..Answer::default() });
            self.gate
                .gate()
                .settle_gate(SettleGateRequest { gate_id: gate_id.to_owned(), answer })
                .await?;
        }
        Ok(())
    }
}
