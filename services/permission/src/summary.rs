//! The decision log in figures, and the rules that would end the commonest asks.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Result, Visibility, time};
use byleave_policy::{Grants, PolicyFile};
use byleave_proto::v1::*;
use byleave_tool_call::RedactedCall;

use crate::{
    call::LoggedCall, evaluation::Evaluation, grant_paths, policy_cache::Snapshot,
    service::Permissions, wire,
};

const ASKS_READ: u32 = 2000;
const ASKS_LISTED: usize = 20;
const RULES_LISTED: usize = 20;

impl Permissions {
    /// Counts the decisions since `since`, and groups the asks that would still ask today.
    pub async fn summarize(
        &self,
        visibility: &Visibility,
        since: time::Micros,
    ) -> Result<SummarizeDecisionsResponse> {
        let (asks, rules) = (
            self.decisions.asks(visibility, since, ASKS_READ).await?,
            self.rules.snapshot().await?,
        );
        let mut files = HashMap::new();
        for policy in self.policies.in_force().await? {
            files.insert(policy.scope, wire::policy_file(&policy.text)?);
        }
        let (mut groups, mut answer_seconds) = (BTreeMap::<_, Group>::new(), Vec::new());
        for ask in &asks {
            tokio::task::yield_now().await;
            if is_by_a_person(ask) {
                let waited =
                    (time::micros(ask.settled_at) - time::micros(ask.created_at)) / time::SECOND;
                answer_seconds.push(u32::try_from(waited).unwrap_or(0));
            }
            let Some(StillAsking { rule, offers, advice }) = still_asks(&rules, &files, ask).await
            else {
                continue;
            };
            let project_id = ask.stamp.clone().unwrap_or_default().bound_project_id;
            let key = format!("{project_id:?}{rule:?}{offers:?}");
            let group = groups.entry(key).or_insert_with(|| {
                let (rule, example) = (Some(rule), ask.headline());
                let asks = FrequentAsk { rule, example, project_id, ..FrequentAsk::default() };
                Group { asks, refused: Vec::new() }
            });
            group.add(ask, advice);
        }
        let mut frequent_asks: Vec<_> = groups.into_values().map(Group::finish).collect();
        frequent_asks.sort_by_key(|ask| Reverse(ask.count));
        frequent_asks.truncate(ASKS_LISTED);
        answer_seconds.sort_unstable();
        Ok(SummarizeDecisionsResponse {
            counts: self.decisions.counts(visibility, since).await?,
            answer_seconds,
            frequent_asks,
            ..Default::default()
        })
    }
}

/// Asks that one rule raised in one project, and that the same grants would end.
struct Group {
    asks: FrequentAsk,
    /// The rules that would allow a call that a person denied.
    refused: Vec<GrantPattern>,
}

impl Group {
    fn add(&mut self, ask: &Decision, advice: Vec<GrantPattern>) {
        self.asks.count += 1;
        self.asks.allowed += u32::from(ask.verdict() == Verdict::Allow);
        let rules = match ask.verdict() {
            Verdict::Deny if is_by_a_person(ask) => &mut self.refused,
            Verdict::Deny => return,
            _ => &mut self.asks.suggested,
        };
        for rule in advice {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
    }

    fn finish(mut self) -> FrequentAsk {
        self.asks.suggested.retain(|rule| !self.refused.contains(rule));
        self.asks.suggested.truncate(RULES_LISTED);
        self.asks
    }
}

fn is_by_a_person(ask: &Decision) -> bool {
    ask.decided_by.as_ref().is_some_and(|by| by.kind() == ActorKind::Person)
}

/// A past call that would ask today.
struct StillAsking {
    rule: RuleRef,
    offers: Vec<GrantPattern>,
    advice: Vec<GrantPattern>,
}

async fn still_asks(
    rules: &Snapshot,
    files: &HashMap<String, PolicyFile>,
    ask: &Decision,
) -> Option<StillAsking> {
    let call = LoggedCall::try_from(ask).ok().filter(|_| !ask.input_pruned)?;
    let rules = rules.rules(&ask.stamp.clone()?.into(), call.agent.as_deref());
    let evaluation = Evaluation::of(
        &rules.policy,
        &[],
        &call,
        ask.place.as_ref()?,
        &Disk::Remote,
        ask.facts.clone(),
    )
    .await
    .ok()?
    .ok()?;
    let part = wire::parts(&evaluation.verdict).into_iter().next().map(wire::part)?;
    if part.verdict() != Verdict::Ask {
        return None;
    }
    let unruled = RuleRef { surface: part.surface, pattern: part.cause, ..RuleRef::default() };
    Some(StillAsking {
        rule: part.rule.unwrap_or(unruled),
        offers: evaluation.grant_patterns(&Grants::default()),
        advice: advice(files, ask, &evaluation).unwrap_or_default(),
    })
}

/// The rules that would allow a past call, unless the log's copy of it lacks something.
fn advice(
    files: &HashMap<String, PolicyFile>,
    ask: &Decision,
    evaluation: &Evaluation<RedactedCall>,
) -> Option<Vec<GrantPattern>> {
    let is_in_copy = |part: &Part| {
        part.verdict() != Verdict::Ask
            || evaluation.verdict.parts.iter().any(|found| found.value == part.value)
    };
    if evaluation.call.tool_call.is_masked() || !ask.parts.iter().all(is_in_copy) {
        return None;
    }
    let Evaluation { policy, analysis, place: Place { run_dir, .. }, .. } = evaluation;
    // In the default policy, `./` would stand for every project.
    let anchor = if ask.stamp.as_ref()?.bound_project_id.is_empty() { "" } else { run_dir };
    let rules = policy.advise(analysis, &wire::facts(&evaluation.facts), files);
    Some(rules.into_iter().map(|rule| grant_paths::relative(rule, anchor)).collect())
}
