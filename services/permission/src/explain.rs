//! Verdicts that are only explained: a check, a replay, and how much each rule is used.

use byleave_db::page_size;
use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, Result, time};
use byleave_policy::{Action, Grants, Policy};
use byleave_proto::v1::*;

use crate::{
    call::{self, Submitted},
    judgement::Judgement,
    policy_cache::{Snapshot, parse},
    scope,
    service::Permissions,
    wire,
};

const EXPLAINED_PARTS: usize = 1000;

/// Explains a call under `policy` on this machine's disk, with no server and no grants.
pub async fn check_locally(policy: &Policy, call: Call, mut place: Place) -> Result<CheckResponse> {
    let disk = Disk::Local(place.machine.get_or_insert_default().clone());
    let (call, place) = read(call, place)?;
    match Judgement::of(policy, &[], &call, &place, &disk, None).await? {
        Ok(judgement) => Ok(explanation(policy, &judgement, &Grants::default())),
        Err(_) => Err(Error::Internal("this machine's disk was not read".into())),
    }
}

impl Permissions {
    pub async fn check_call(
        &self,
        caller: &Caller,
        request: CheckRequest,
    ) -> Result<CheckResponse> {
        let mut place = request.place.unwrap_or_default();
        place.machine = Some(self.disk.machine(place.machine)?);
        let (call, place) = read(request.call.ok_or_else(|| Error::missing("call"))?, place)?;
        let mut stamp = request.stamp.unwrap_or_default();
        caller.require(&stamp.bound_project_id)?;
        stamp.owner = match stamp.owner.as_str() {
            "" => caller.owner.clone(),
            owner => caller.visibility(owner).map(|_| owner.to_owned())?,
        };
        let snapshot = self.rules.snapshot().await?;
        let rules = snapshot.rules(&stamp, &call.agent);
        place.inherited.iter().try_for_each(|root| caller.require(&root.project_id))?;
        let inherited = snapshot.inherited(&stamp, &call.agent, &place);
        let mut judgement = match Judgement::of(
            &rules.policy,
            &inherited,
            &call,
            &place,
            &self.disk,
            request.facts,
        )
        .await?
        {
            Ok(judgement) => judgement,
            Err(need) => {
                return Ok(CheckResponse { need_facts: Some(need), ..Default::default() });
            }
        };
        let grants = self.apply_grants(&mut judgement, &stamp).await?;
        let monitored = rules.monitor && judgement.only_monitored();
        Ok(CheckResponse { monitored, ..explanation(&rules.policy, &judgement, &grants) })
    }

    pub async fn replay(
        &self,
        caller: &Caller,
        request: ReplayPolicyRequest,
    ) -> Result<ReplayPolicyResponse> {
        let scope = scope::name(request.scope)?;
        let candidate = self.rules.snapshot().await?.with(&scope, parse(&request.text)?);
        let filter = request.decisions.unwrap_or_default();
        let page = self.decisions.list(&caller.visibility(&filter.owner)?, &filter).await?;
        let mut reply =
            ReplayPolicyResponse { next_page_token: page.next_token, ..Default::default() };
        // Without a call on record there is nothing to judge.
        for decision in page.items.into_iter().filter(|decision| !decision.input_json.is_empty()) {
            if scope::of_call(&decision.stamp.clone().unwrap_or_default(), &decision.agent)
                .contains(&scope)
            {
                reply.examined += 1;
                tokio::task::yield_now().await;
                let (verdict, reason) = self.judge_again(&candidate, &decision).await?;
                if verdict != decision.policy_verdict() {
                    let decision = Some(decision.summary());
                    reply.changes.push(Replayed { decision, verdict: verdict.into(), reason });
                }
            }
        }
        Ok(reply)
    }

    async fn judge_again(
        &self,
        candidate: &Snapshot,
        decision: &Decision,
    ) -> Result<(Verdict, String)> {
        let call = Submitted::recorded(decision, &decision.input_json)?;
        let rules = candidate.rules(&decision.stamp.clone().unwrap_or_default(), &call.agent);
        let place = decision.place.clone().unwrap_or_default();
        // The disk as it was then, not as it is now.
        // A search that was not recorded is unknown, and not one that its client could not make.
        let facts = Facts { answers_searches: true, ..decision.facts.clone().unwrap_or_default() };
        let inherited =
            candidate.inherited(&decision.stamp.clone().unwrap_or_default(), &call.agent, &place);
        let judged =
            Judgement::of(&rules.policy, &inherited, &call, &place, &Disk::Remote, Some(facts));
        Ok(match judged.await {
            Ok(Ok(Judgement { verdict, .. })) => (wire::verdict(verdict.action), verdict.reason),
            Ok(Err(_)) => {
                (Verdict::Unspecified, "That takes facts which were not recorded.".to_owned())
            }
            Err(error) => (Verdict::Unspecified, error.to_string()),
        })
    }

    pub async fn rule_uses(&self, request: ListRulesRequest) -> Result<ListRulesResponse> {
        let policy = self.policies.get(&scope::name(request.scope)?, 0).await?;
        let start: usize = match request.page_token.as_str() {
            "" => 0,
            token => token
                .parse()
                .map_err(|_| Error::Invalid("`page_token` is not from an earlier page".into()))?,
        };
        let (file, counts) = (parse(&policy.text)?, self.hits.counts(&policy.scope).await?);
        let page = file.rules().skip(start).take(page_size(request.page_size) as usize);
        let rules: Vec<_> = page
            .map(|(surface, pattern, action)| {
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
fn read(call: Call, mut place: Place) -> Result<(Submitted, Place)> {
    let (call, _purpose) = call::read(call)?;
    if place.run_dir.is_empty() {
        place.run_dir.clone_from(&call.cwd);
    }
    Ok((call, place))
}

fn explanation(policy: &Policy, judgement: &Judgement, grants: &Grants) -> CheckResponse {
    let verdict = &judgement.verdict;
    let explained = |part| Part {
        considered: policy.considered(part).into_iter().map(wire::rule).collect(),
        ..wire::part(part)
    };
    CheckResponse {
        verdict: wire::verdict(verdict.action).into(),
        reason: verdict.reason.clone(),
        parts: wire::parts(verdict).into_iter().take(EXPLAINED_PARTS).map(explained).collect(),
        grant_patterns: if verdict.action == Action::Ask {
            judgement.grant_patterns(grants)
        } else {
            Vec::new()
        },
        ..CheckResponse::default()
    }
}
