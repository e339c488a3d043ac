//! Making grants out of an approval, and using them on calls and open asks.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use tonic::Code;

use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, Result, ids, limits, time};
use byleave_policy::{Action, Cause, Grants};
use byleave_proto::v1::{
    Actor, ActorKind, Answer, CheckPatternsRequest, Decision, Facts, Gate, GateState,
    GetGateRequest, Grant, GrantLimits, GrantPattern, GrantScope, Place, Remember,
    SettleGateRequest, Stamp,
};

use crate::{
    ask,
    call::{MASK, Submitted},
    grant_paths,
    judgement::Judgement,
    policy_cache::{Inherited, Rules},
    service::Permissions,
};

const SETTLED_AT_ONCE: usize = 1000;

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
        let grants = self.grants_for(judgement, stamp).await?;
        grants.iter().for_each(|grants| judgement.apply(grants));
        Ok(grants.unwrap_or_default())
    }

    /// The grants under `stamp` that the managed policy leaves in force, if there are any.
    async fn grants_for(&self, judgement: &Judgement<'_>, stamp: &Stamp) -> Result<Option<Grants>> {
        let mut reaching = self.grants.reaching(stamp).await?;
        if let Some(limits) = judgement.grant_limits() {
            let now = self.grants.db.now().await?;
            reaching.retain(|grant| is_within(grant, limits, &stamp.run_id, now));
        }
        let anchored = reaching
            .into_iter()
            .filter_map(|grant| grant_paths::absolute(grant, stamp, &judgement.run_dir));
        let anchored = Vec::from_iter(anchored);
        Ok((!anchored.is_empty()).then(|| Grants::compile(&anchored)))
    }

    /// Stores the grants of an approved ask, and settles the open asks that they cover.
    pub async fn remember(
        &self,
        approved: &Decision,
        remember: Remember,
        offered: &[GrantPattern],
    ) -> Result<()> {
        let stamp = approved.stamp.clone().unwrap_or_default();
        let now = self.grants.db.now().await?;
        let run_dir = approved.place.as_ref().map_or("", |place| &place.run_dir);
        let grant = |wish: &GrantPattern| Grant {
            custom: !offered.contains(wish),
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
        self.settle_granted(&self.decisions.open_asks(&stamp.owner, reach).await?).await
    }

    /// Settles those of some open asks that the grants now cover.
    pub async fn settle_granted(&self, asks: &[Decision]) -> Result<()> {
        let (mut covered, mut reaching) = (Vec::new(), HashMap::new());
        for ask in asks {
            let Some(open) = self.whole_ask(ask).await? else { continue };
            let Some(mut judgement) = open.judge().await? else { continue };
            let key = (
                open.stamp.run_id.clone(),
                open.stamp.bound_project_id.clone(),
                open.place.run_dir.clone(),
            );
            let grants = match reaching.entry(key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(self.grants_for(&judgement, &open.stamp).await?),
            };
            grants.iter().for_each(|grants| judgement.apply(grants));
            if let Some(id) = judgement.deciding_grant() {
                let by = Some(Actor { kind: ActorKind::Grant.into(), name: id.to_owned() });
                let answer =
                    Some(Answer { options: vec!["allow".to_owned()], by, ..Answer::default() });
                covered.push(SettleGateRequest {
                    gate_id: ask.gate_id.clone(),
                    answer,
                    more: Vec::new(),
                });
            }
        }
        while let Some(last) = covered.pop() {
            let more = covered.split_off(covered.len().saturating_sub(SETTLED_AT_ONCE));
            self.gate.gate().settle_gate(SettleGateRequest { more, ..last }).await?;
        }
        Ok(())
    }

    /// The call behind an open ask. The log has the whole of a command in which it masked nothing,
    /// and for any other call only the gate does.
    async fn whole_ask(&self, ask: &Decision) -> Result<Option<OpenAsk>> {
        if ask.tool != "bash" || ask.input_pruned || ask.input_json.contains(MASK) {
            return self.open_ask(&ask.gate_id).await;
        }
        let call = Submitted::recorded(ask, &ask.input_json)?;
        self.with_rules(call, ask.clone(), ask.facts.clone(), Vec::new()).await.map(Some)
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
            let anchored = grant_paths::absolute(grant, &open.stamp, &judgement.run_dir);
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
        self.with_rules(call, ask.decision.unwrap_or_default(), ask.facts, offered).await.map(Some)
    }

    async fn with_rules(
        &self,
        call: Submitted,
        decision: Decision,
        facts: Option<Facts>,
        offered: Vec<GrantPattern>,
    ) -> Result<OpenAsk> {
        let (stamp, place) =
            (decision.stamp.unwrap_or_default(), decision.place.unwrap_or_default());
        let snapshot = self.rules.snapshot().await?;
        let (rules, inherited) =
            (snapshot.rules(&stamp, &call.agent), snapshot.inherited(&stamp, &call.agent, &place));
        Ok(OpenAsk { call, stamp, place, facts, rules, inherited, offered })
    }
}

/// Limits hold for the grants that were made before them, too.
fn is_within(grant: &Grant, limits: GrantLimits, run_id: &str, now: time::Micros) -> bool {
    let reaches = match limits.scope() {
        GrantScope::Project => true,
        GrantScope::Run => grant.run_id == run_id,
        GrantScope::Unspecified => false,
    };
    // An old grant does not say who wrote it, but no offer is all wildcards.
    let is_custom =
        grant.custom || (grant.surface == "bash" && !grant.pattern.contains(char::is_alphanumeric));
    reaches
        && (limits.custom_patterns || !is_custom)
        && time::after(time::micros(grant.created_at), limits.max_seconds)
            .is_none_or(|end| now < end)
}

/// The whole call behind an open gate, with today's rules and the facts that it was opened on.
struct OpenAsk {
    call: Submitted,
    stamp: Stamp,
    place: Place,
    facts: Option<Facts>,
    rules: Arc<Rules>,
    inherited: Vec<Inherited>,
    offered: Vec<GrantPattern>,
}

impl OpenAsk {
    /// `None` if today's rules need other facts.
    async fn judge(&self) -> Result<Option<Judgement<'_>>> {
        let (policy, facts) = (&self.rules.policy, self.facts.clone());
        Ok(Judgement::of(policy, &self.inherited, &self.call, &self.place, &Disk::Remote, facts)
            .await?
            .ok())
    }
}

/// What a grant of `wish` covers, and for whom.
fn grant_of(wish: &GrantPattern, stamp: &Stamp, run_dir: &str) -> Grant {
    let pattern = byleave_policy::without_secrets(&wish.surface, &wish.pattern);
    Grant {
        pattern: grant_paths::dotted(&wish.surface, pattern),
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
        surface if grant_paths::is_about_paths(surface) => {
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
