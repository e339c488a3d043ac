//! Making grants out of an approval, and using them on calls and open asks.

use std::sync::Arc;

use tonic::Code;

use byleave_policy::{Action, Cause, Grants};
use byleave_proto::v1::{
    Actor, ActorKind, Answer, CheckPatternsRequest, Decision, Facts, Gate, GateState,
    GetGateRequest, Grant, GrantPattern, GrantScope, Place, Remember, SettleGateRequest, Stamp,
};
use byleave_runtime::{Caller, Error, Result, facts::Disk, ids, limits, time};

use crate::{
    anchor, ask, call::Submitted, in_force::Rules, judgement::Judgement, service::Permissions,
};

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
        let run_dir = approved.place.as_ref().map_or("", |place| &place.run_dir);
        let grant = |wish: &GrantPattern| Grant {
            id: ids::derived("grant", &[&approved.gate_id, &wish.surface, &wish.pattern]),
            scope: remember.scope,
            granted_by: approved.decided_by.as_ref().map(ToString::to_string).unwrap_or_default(),
            gate_id: approved.gate_id.clone(),
            created_at: Some(time::timestamp(now)),
            expires_at: time::after(now, remember.ttl_seconds).map(time::timestamp),
            ..grant_of(wish, &stamp, run_dir)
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

    /// Settles an open ask, if the grants now cover it.
    pub async fn settle_if_granted(&self, gate_id: &str) -> Result<()> {
        let Some(open) = self.open_ask(gate_id).await? else { return Ok(()) };
        let Some(mut judgement) = open.judge().await? else { return Ok(()) };
        self.apply_grants(&mut judgement, &open.stamp).await?;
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

    /// Refuses an edited pattern that covers nothing in its own ask. Whatever else is wrong with
    /// the answer is left for the gate service to say.
    pub async fn check_edited(&self, caller: &Caller, request: CheckPatternsRequest) -> Result<()> {
        let Some(open) = self.open_ask(&request.gate_id).await? else { return Ok(()) };
        if !caller.may_see(&open.stamp.owner, &open.stamp.bound_project_id) {
            return Ok(());
        }
        let Some(mut judgement) = open.judge().await? else { return Ok(()) };
        let wanted = judgement.grant_patterns(&Grants::default());
        for edited in request.patterns.iter().take(Remember::MOST_PATTERNS) {
            let on_surface = open.offered.iter().filter(|offer| offer.surface == edited.surface);
            let offered = Vec::from_iter(on_surface.map(|offer| format!("`{}`", offer.pattern)));
            let is_checkable = !(wanted.is_empty() || offered.is_empty())
                && (1..=limits::PATH_BYTES).contains(&edited.pattern.trim().len());
            if !is_checkable || open.offered.contains(edited) {
                continue;
            }
            let grant = grant_of(edited, &open.stamp, &judgement.run_dir);
            let anchored = anchor::absolute(grant, &open.stamp, &judgement.run_dir);
            let grants = Grants::compile(anchored.as_slice());
            judgement.apply(&grants);
            // A part that asks in two directions needs two grants, and one only shortens the list.
            let lifts = judgement.verdict.parts.iter().any(|part| part.cause == Cause::Grant);
            if !lifts && judgement.grant_patterns(&grants) == wanted {
                return Err(not_covering(edited, &offered));
            }
        }
        Ok(())
    }

    async fn open_ask(&self, gate_id: &str) -> Result<Option<OpenAsk>> {
        let gate =
            match self.gate.gate().get_gate(GetGateRequest { gate_id: gate_id.to_owned() }).await {
                Err(status) if status.code() == Code::NotFound => None,
                found => found?.into_inner().gate,
            };
        let Some(Gate { ask: Some(ask), grant_patterns: offered, .. }) =
            gate.filter(|gate| gate.state() == GateState::Open)
        else {
            return Ok(None);
        };
        let call = ask::submitted(&ask)?;
        let decision = ask.decision.unwrap_or_default();
        let (stamp, place) =
            (decision.stamp.unwrap_or_default(), decision.place.unwrap_or_default());
        let rules = self.rules.snapshot().await?.rules(&stamp, &call.agent);
        Ok(Some(OpenAsk { call, stamp, place, facts: ask.facts, rules, offered }))
    }
}

/// The whole call behind an open gate, with today's rules and the facts that it was opened on.
struct OpenAsk {
    call: Submitted,
    stamp: Stamp,
    place: Place,
    facts: Option<Facts>,
    rules: Arc<Rules>,
    offered: Vec<GrantPattern>,
}

impl OpenAsk {
    /// `None` if today's rules need other facts.
    async fn judge(&self) -> Result<Option<Judgement<'_>>> {
        let (policy, facts) = (&self.rules.policy, self.facts.clone());
        Ok(Judgement::of(policy, &self.call, &self.place, &Disk::Remote, facts).await?.ok())
    }
}

/// What a grant of `wish` covers, and for whom.
fn grant_of(wish: &GrantPattern, stamp: &Stamp, run_dir: &str) -> Grant {
    let pattern = byleave_policy::without_secrets(&wish.surface, &wish.pattern);
    Grant {
        pattern: anchor::dotted(&wish.surface, pattern),
        surface: wish.surface.clone(),
        run_id: stamp.run_id.clone(),
        project_id: stamp.bound_project_id.clone(),
        owner: stamp.owner.clone(),
        run_dir: run_dir.to_owned(),
        ..Grant::default()
    }
}

fn not_covering(edited: &GrantPattern, offered: &[String]) -> Error {
    let hint = match edited.surface.as_str() {
        "bash" => "check its spelling, and write out any word that forces, deletes or runs code",
        "mcp" | "skill" => "check its spelling",
        surface if anchor::is_about_paths(surface) => {
            "check its spelling, and write out any hidden name"
        }
        _ => "a grant on this tool cannot depend on its input",
    };
    Error::Invalid(format!(
        "the pattern `{}` does not cover this call, so the ask is still open: {hint}. Offered: {}",
        limits::clip(&edited.pattern, 200),
        limits::clip(&offered.join(", "), 400),
    ))
}
