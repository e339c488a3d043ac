//! Making grants out of an approval, and using them on calls and open asks.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use tonic::Code;

use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{CanSee, Error, Permit, Result, Stamp, ids, limits, time};
use byleave_policy::{Action, Cause, GrantLimits, GrantReach, Grants, OUTSIDE_SANDBOX};
use byleave_proto::v1::{
    Actor, ActorKind, Answer, Decision, Facts, Gate, GateState, GetGateRequest, Grant,
    GrantPattern, GrantScope, Place, Remember, SettleGateRequest,
};
use byleave_tool_call::Tool;

use crate::{
    ask,
    call::{LiveCall, LoggedCall},
    evaluation::Evaluation,
    grant_paths,
    policy_cache::{Inherited, Rules},
    service::Permissions,
    wire,
};

const SETTLED_AT_ONCE: usize = 1000;

impl Permissions {
    /// Lets the grants under `stamp` override what they cover, and returns them. Only an ask needs any.
    pub async fn apply_grants(
        &self,
        evaluation: &mut Evaluation<'_>,
        stamp: &Stamp,
    ) -> Result<Grants> {
        if evaluation.verdict.action != Action::Ask {
            return Ok(Grants::default());
        }
        let grants = self.grants_for(evaluation, stamp).await?;
        grants.iter().for_each(|grants| evaluation.apply(grants));
        Ok(grants.unwrap_or_default())
    }

    /// The grants under `stamp` that the managed policy still permits, if there are any.
    async fn grants_for(
        &self,
        evaluation: &Evaluation<'_>,
        stamp: &Stamp,
    ) -> Result<Option<Grants>> {
        let anchored = self.anchored_grants(evaluation, stamp).await?;
        Ok((!anchored.is_empty()).then(|| Grants::compile(&anchored)))
    }

    /// The same as a list, with absolute paths.
    pub async fn anchored_grants(
        &self,
        evaluation: &Evaluation<'_>,
        stamp: &Stamp,
    ) -> Result<Vec<byleave_policy::Grant>> {
        let mut reaching = self.grants.applying_to(stamp).await?;
        if let Some(limits) = evaluation.policy.grant_limits() {
            let now = self.grants.db.now().await?;
            reaching.retain(|grant| is_within(grant, limits, stamp, now));
        }
        let anchored = reaching
            .into_iter()
            .filter_map(|grant| grant_paths::absolute(grant, stamp, &evaluation.place.run_dir));
        Ok(anchored.collect())
    }

    /// The grant that decided a call under `stamp`, with the person who gave it.
    pub async fn grant_as_actor(&self, id: &str, stamp: &Stamp) -> Result<Actor> {
        let grant = self.grants.applying_to(stamp).await?.into_iter().find(|grant| grant.id == id);
        let granted_by = grant.map(|grant| grant.granted_by).unwrap_or_default();
        Ok(Actor { name: id.to_owned(), granted_by, ..Actor::unnamed(ActorKind::Grant) })
    }

    /// Stores the grants of an approved ask, and settles the open asks that they cover.
    pub async fn remember(
        &self,
        approved: &Decision,
        remember: Remember,
        offered: &[GrantPattern],
    ) -> Result<()> {
        let stamp = wire::stamp(approved);
        let now = self.grants.db.now().await?;
        let run_dir = approved.place.as_ref().map_or("", |place| &place.run_dir);
        let grant = |wanted: &GrantPattern| Grant {
            custom: !offered.contains(wanted),
            id: ids::derived("grant", &[&approved.gate_id, &wanted.surface, &wanted.pattern]),
            scope: remember.scope,
            granted_by: approved.decided_by.as_ref().map(ToString::to_string).unwrap_or_default(),
            gate_id: approved.gate_id.clone(),
            created_at: Some(time::timestamp(now)),
            expires_at: time::after(now, remember.ttl_seconds).map(time::timestamp),
            ..grant_of(wanted, &stamp, run_dir)
        };
        self.grants.add(&Vec::from_iter(remember.patterns.iter().map(grant)), approved).await?;

        let (owner, project) = (stamp.owner.as_ref(), stamp.project.as_deref());
        let mut asks = self.decisions.open_asks(owner, stamp.run.as_deref()).await?;
        if remember.scope() == GrantScope::Project {
            // The run's asks from before it had a project are now that project's too.
            asks.retain(|ask| wire::stamp(ask).project.is_none());
            for stamp in asks.iter_mut().filter_map(|ask| ask.stamp.as_mut()) {
                project.unwrap_or_default().clone_into(&mut stamp.bound_project_id);
            }
            asks.extend(self.decisions.open_asks(owner, project).await?);
        }
        self.settle_granted(&asks).await
    }

    /// Settles those of some open asks that the grants now cover.
    pub async fn settle_granted(&self, asks: &[Decision]) -> Result<()> {
        let (mut covered, mut reaching) = (Vec::new(), HashMap::new());
        for ask in asks {
            let Some(open) = self.whole_ask(ask).await? else { continue };
            let Some(mut evaluation) = open.evaluate().await? else { continue };
            let key =
                (open.stamp.run.clone(), open.stamp.project.clone(), open.place.run_dir.clone());
            let grants = match reaching.entry(key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => {
                    slot.insert(self.grants_for(&evaluation, &open.stamp).await?)
                }
            };
            grants.iter().for_each(|grants| evaluation.apply(grants));
            // Its hook was told to run it outside, and the grants cover it only inside.
            if evaluation.verdict.enforcement.confined && !ask.confined {
                continue;
            }
            if let Some(id) = evaluation.deciding_grant() {
                let by = Some(self.grant_as_actor(id, &open.stamp).await?);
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
        let logged = (!ask.input_pruned).then(|| LoggedCall::try_from(ask).ok()).flatten();
        if let Some(whole) = logged.and_then(|logged| logged.tool_call.into_lossless()) {
            let call = LiveCall::of_decision(ask, whole);
            return self
                .with_rules(call, ask.clone(), ask.facts.clone(), Vec::new())
                .await
                .map(Some);
        }
        match self.find_gate(&ask.gate_id).await?.filter(|gate| gate.state() == GateState::Open) {
            Some(mut gate) => {
                if let Some(decision) = gate.ask.as_mut().and_then(|whole| whole.decision.as_mut())
                {
                    decision.stamp.clone_from(&ask.stamp);
                }
                self.open_ask(gate).await
            }
            None => Ok(None),
        }
    }

    /// Refuses an edited pattern that covers nothing in its own ask. Whatever else is wrong with
    /// the answer is left for the gate service to say.
    pub async fn check_edited(
        &self,
        gate: Permit<CanSee, Gate>,
        patterns: &[GrantPattern],
    ) -> Result<()> {
        let Some(open) = self.open_ask(gate.into_inner()).await? else { return Ok(()) };
        let Some(mut evaluation) = open.evaluate().await? else { return Ok(()) };
        let wanted = evaluation.grant_patterns(&Grants::default());
        for edited in patterns.iter().take(Remember::MOST_PATTERNS) {
            let on_surface = open.offered.iter().filter(|offer| offer.surface == edited.surface);
            let offered = Vec::from_iter(on_surface.map(|offer| format!("`{}`", offer.pattern)));
            let is_checkable = !(wanted.is_empty() || offered.is_empty())
                && (1..=limits::PATH_BYTES).contains(&edited.pattern.trim().len());
            if !is_checkable || open.offered.contains(edited) {
                continue;
            }
            let grant = grant_of(edited, &open.stamp, &evaluation.place.run_dir);
            let anchored = grant_paths::absolute(grant, &open.stamp, &evaluation.place.run_dir);
            let grants = Grants::compile(anchored.as_slice());
            evaluation.apply(&grants);
            // A part that asks in two directions needs two grants, and one only shortens the list.
            let overrides = evaluation.verdict.parts.iter().any(|part| part.cause == Cause::Grant);
            if !overrides && evaluation.grant_patterns(&grants) == wanted {
                return Err(not_covering(edited, &offered));
            }
        }
        Ok(())
    }

    /// The gate with this id, if there is one.
    pub async fn find_gate(&self, gate_id: &str) -> Result<Option<Gate>> {
        match self.gate.gate().get_gate(GetGateRequest { gate_id: gate_id.to_owned() }).await {
            Err(status) if status.code() == Code::NotFound => Ok(None),
            found => Ok(found?.into_inner().gate),
        }
    }

    async fn open_ask(&self, gate: Gate) -> Result<Option<OpenAsk>> {
        let Gate { ask: Some(ask), grant_patterns: offered, .. } = gate else {
            return Ok(None);
        };
        let call = ask::submitted(&ask)?;
        self.with_rules(call, ask.decision.unwrap_or_default(), ask.facts, offered).await.map(Some)
    }

    async fn with_rules(
        &self,
        call: LiveCall,
        decision: Decision,
        facts: Option<Facts>,
        offered: Vec<GrantPattern>,
    ) -> Result<OpenAsk> {
        let (stamp, place) = (wire::stamp(&decision), decision.place.unwrap_or_default());
        let snapshot = self.rules.snapshot().await?;
        let (rules, inherited) = (
            snapshot.rules(&stamp, call.agent.as_deref()),
            snapshot.inherited(&stamp, call.agent.as_deref(), &place),
        );
        Ok(OpenAsk { call, stamp, place, facts, rules, inherited, offered })
    }
}

/// Limits hold for the grants that were made before them, too.
fn is_within(grant: &Grant, limits: GrantLimits, stamp: &Stamp, now: time::Micros) -> bool {
    let reaches = match limits.reach {
        GrantReach::Project => true,
        GrantReach::Run => grant.run_id == stamp.run.as_deref().unwrap_or_default(),
        GrantReach::None => false,
    };
    // Old grants have no `custom` flag, but an offered pattern is never all wildcards.
    let is_custom = grant.custom
        || (grant.surface == Tool::Bash.name() && !grant.pattern.contains(char::is_alphanumeric));
    let age =
        Duration::from_micros(u64::try_from(now - time::micros(grant.created_at)).unwrap_or(0));
    reaches
        && (limits.custom_patterns || !is_custom)
        && limits.max_age.is_none_or(|max_age| age < max_age)
}

/// The whole call behind an open gate, with today's rules and the facts that it was opened on.
struct OpenAsk {
    call: LiveCall,
    stamp: Stamp,
    place: Place,
    facts: Option<Facts>,
    rules: Arc<Rules>,
    inherited: Vec<Inherited>,
    offered: Vec<GrantPattern>,
}

impl OpenAsk {
    /// `None` if today's rules need other facts.
    async fn evaluate(&self) -> Result<Option<Evaluation<'_>>> {
        let (policy, facts) = (&self.rules.policy, self.facts.clone());
        Ok(Evaluation::of(policy, &self.inherited, &self.call, &self.place, &Disk::Remote, facts)
            .await?
            .ok())
    }
}

/// What a grant of `wanted` covers, and for whom.
fn grant_of(wanted: &GrantPattern, stamp: &Stamp, run_dir: &str) -> Grant {
    let pattern = byleave_policy::without_secrets(&wanted.surface, &wanted.pattern);
    let byleave_proto::v1::Stamp { run_id, bound_project_id, owner, .. } = stamp.clone().into();
    Grant {
        pattern: grant_paths::dotted(&wanted.surface, pattern),
        surface: wanted.surface.clone(),
        run_id,
        project_id: bound_project_id,
        owner,
        run_dir: run_dir.to_owned(),
        ..Grant::default()
    }
}

fn not_covering(edited: &GrantPattern, offered: &[String]) -> Error {
    let hint = match edited.surface.as_str() {
        "bash" | OUTSIDE_SANDBOX => {
            "check its spelling, and write out any word that forces, deletes or runs code"
        }
        "mcp" | "skill" => "check its spelling",
        "network" => "check its spelling, and name a private host without a wildcard",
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
