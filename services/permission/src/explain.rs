//! Verdicts that are only explained: a check, a replay, and how much each rule is used.

use byleave_db::page_size;
use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Error, Result, Visibility, time};
use byleave_policy::{Action, Condition, Grants, Policy};
use byleave_proto::v1::*;

use crate::{
    call::{LiveCall, LoggedCall, Submission},
    evaluation::{Evaluation, MAX_FACT_ROUNDS},
    policy_cache::Snapshot,
    request::ToCheck,
    scope::{ReadableScope, Scope},
    service::Permissions,
    wire,
};

const EXPLAINED_PARTS: usize = 1000;

/// Explains a call under `policy` on this machine's disk, with no server and no grants.
pub async fn check_locally(policy: &Policy, call: Call, mut place: Place) -> Result<CheckResponse> {
    let disk = Disk::Local(place.machine.get_or_insert_default().clone());
    let Submission { call, .. } = call.try_into()?;
    default_run_dir(&mut place, &call);
    match Evaluation::of(policy, &[], &call, &place, &disk, None).await? {
        Ok(evaluation) => Ok(explanation(&evaluation, &Grants::default())),
        Err(_) => Err(Error::Internal("this machine's disk was not read".into())),
    }
}

/// Explains a call under `policy` as if the run's directory were an empty git work tree. It reads
/// no disk, so the verdict is the same on every machine.
pub async fn check_in_empty_work_tree(
    policy: &Policy,
    call: Call,
    place: &Place,
) -> Result<CheckResponse> {
    let Submission { call, .. } = call.try_into()?;
    let mut facts = Facts::default();
    for _ in 0..MAX_FACT_ROUNDS {
        match Evaluation::of(policy, &[], &call, place, &Disk::Remote, Some(facts.clone())).await? {
            Ok(evaluation) => return Ok(explanation(&evaluation, &Grants::default())),
            Err(need) => byleave_disk::assume_empty_work_tree(place, &call.cwd, &need, &mut facts),
        }
    }
    Err(Error::Internal("the policy engine kept asking for facts".into()))
}

impl Permissions {
    /// Explains a call as it would be decided now, and records nothing.
    pub async fn check_call(&self, request: ToCheck) -> Result<CheckResponse> {
        let stamp = request.stamp().clone();
        let ToCheck { call, mut place, facts, .. } = request;
        place.machine = Some(self.disk.machine(place.machine)?);
        default_run_dir(&mut place, &call);
        let snapshot = self.rules.snapshot().await?;
        let rules = snapshot.rules(&stamp, call.agent.as_deref());
        let inherited = snapshot.inherited(&stamp, call.agent.as_deref(), &place);
        let evaluated = Evaluation::of(&rules.policy, &inherited, &call, &place, &self.disk, facts);
        let mut evaluation = match evaluated.await? {
            Ok(evaluation) => evaluation,
            Err(need) => return Ok(CheckResponse { need_facts: Some(need), ..Default::default() }),
        };
        let grants = self.apply_grants(&mut evaluation, &stamp).await?;
        let monitored = rules.monitor && evaluation.passes_in_monitor_mode();
        let explained = explanation(&evaluation, &grants);
        Ok(CheckResponse { monitored, confined: explained.confined && !monitored, ..explained })
    }

    /// The past decisions whose verdict would change if `scope` had the policy `text`.
    pub async fn replay(
        &self,
        visibility: &Visibility,
        scope: Scope,
        text: &str,
        filter: &ListDecisionsRequest,
    ) -> Result<ReplayPolicyResponse> {
        let candidate = self.rules.snapshot().await?.with(&scope, wire::policy_file(text)?);
        let page = self.decisions.list(visibility, filter).await?;
        let mut reply =
            ReplayPolicyResponse { next_page_token: page.next_token, ..Default::default() };
        // Without a call on record there is nothing to evaluate.
        for decision in page.items.into_iter().filter(|decision| !decision.input_json.is_empty()) {
            let (stamp, agent) =
                (wire::stamp(&decision), Some(&*decision.agent).filter(|name| !name.is_empty()));
            if Scope::of_call(stamp.project.as_ref(), &stamp.stage, agent).contains(&scope) {
                reply.examined += 1;
                tokio::task::yield_now().await;
                let replayed = self.replay_one(&candidate, &decision).await?;
                let verdict = replayed.verdict();
                if verdict != decision.policy_verdict()
                    || (verdict == Verdict::Allow && replayed.confined != decision.confined)
                {
                    reply.changes.push(Replayed { decision: Some(decision.summary()), ..replayed });
                }
            }
        }
        Ok(reply)
    }

    async fn replay_one(&self, candidate: &Snapshot, decision: &Decision) -> Result<Replayed> {
        let call = LoggedCall::try_from(decision)?;
        let (stamp, agent) = (wire::stamp(decision), call.agent.as_deref());
        let rules = candidate.rules(&stamp, agent);
        let place = decision.place.clone().unwrap_or_default();
        // The disk as it was then, not as it is now.
        // A search that was not recorded is unknown, and not one that its client could not make.
        let facts = Facts { answers_searches: true, ..decision.facts.clone().unwrap_or_default() };
        let inherited = candidate.inherited(&stamp, agent, &place);
        let evaluated =
            Evaluation::of(&rules.policy, &inherited, &call, &place, &Disk::Remote, Some(facts));
        let unknown = |reason| Replayed { reason, ..Replayed::default() };
        Ok(match evaluated.await {
            Ok(Ok(Evaluation { verdict, .. })) => Replayed {
                decision: None,
                verdict: wire::verdict(verdict.action).into(),
                reason: verdict.reason,
                confined: verdict.enforcement.confined,
            },
            Ok(Err(_)) => unknown("That takes facts which were not recorded.".to_owned()),
            Err(error) => unknown(error.to_string()),
        })
    }

    /// A page of the rules of `scope`, with how often each has matched.
    pub async fn rule_uses(
        &self,
        scope: ReadableScope,
        request: ListRulesRequest,
    ) -> Result<ListRulesResponse> {
        let policy = self.policies.get(&scope, None).await?;
        let start: usize = match request.page_token.as_str() {
            "" => 0,
            token => token
                .parse()
                .map_err(|_| Error::Invalid("`page_token` is not from an earlier page".into()))?,
        };
        let (file, counts) =
            (wire::policy_file(&policy.text)?, self.hits.counts(&policy.scope).await?);
        let page = file.rules().zip(file.conditions()).skip(start);
        let rules: Vec<_> = page
            .take(page_size(request.page_size) as usize)
            .map(|((surface, pattern, action), condition)| {
                let count = counts.of(&policy.scope, surface, pattern);
                let (surface, pattern) = (surface.to_owned(), pattern.to_owned());
                RuleUse {
                    rule: Some(RuleRef {
                        surface,
                        pattern,
                        scope: policy.scope.clone(),
                        version: policy.version,
                    }),
                    action: wire::verdict(action).into(),
                    conditional_action: condition.map_or("", Condition::as_str).to_owned(),
                    hits: count.hits.unsigned_abs(),
                    last_hit_at: (count.hits > 0).then(|| time::timestamp(count.last_hit_at)),
                }
            })
            .collect();
        let end = start.saturating_add(rules.len());
        let next_page_token = if end < file.rule_count() { end.to_string() } else { String::new() };
        Ok(ListRulesResponse { rules, next_page_token })
    }
}

/// A call outside any run counts its own directory as inside.
fn default_run_dir(place: &mut Place, call: &LiveCall) {
    if place.run_dir.is_empty() {
        place.run_dir.clone_from(&call.cwd);
    }
}

fn explanation(evaluation: &Evaluation, grants: &Grants) -> CheckResponse {
    let Evaluation { policy, verdict, .. } = evaluation;
    let explained = |part| Part {
        considered: policy.considered(part).into_iter().map(wire::rule).collect(),
        ..wire::part(part)
    };
    CheckResponse {
        verdict: wire::verdict(verdict.action).into(),
        reason: verdict.reason.clone(),
        confined: verdict.enforcement.confined,
        parts: wire::parts(verdict).into_iter().take(EXPLAINED_PARTS).map(explained).collect(),
        grant_patterns: if verdict.action == Action::Ask {
            evaluation.grant_patterns(grants)
        } else {
            Vec::new()
        },
        ..CheckResponse::default()
    }
}
