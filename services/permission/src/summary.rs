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
        let (mut tally, mut answer_seconds) = (Tally::default(), Vec::new());
        for ask in &asks {
            tokio::task::yield_now().await;
            if is_by_a_person(ask) {
                let waited =
                    (time::micros(ask.settled_at) - time::micros(ask.created_at)) / time::SECOND;
                answer_seconds.push(u32::try_from(waited).unwrap_or(0));
            }
            if let Some(asking) = still_asks(&rules, &files, ask).await {
                tally.add(ask, asking);
            }
        }
        answer_seconds.sort_unstable();
        Ok(SummarizeDecisionsResponse {
            counts: self.decisions.counts(visibility, since).await?,
            answer_seconds,
            asking_rules: tally.asking_rules(),
            frequent_asks: tally.frequent_asks(),
        })
    }
}

/// Past asks, counted.
#[derive(Default)]
struct Tally {
    by_rule: BTreeMap<String, AskingRule>,
    /// Asks that one rule raised in one project, and that the same grants would end.
    groups: BTreeMap<String, FrequentAsk>,
    /// The rules that would allow a call that was denied, each with that call's project.
    refused: Vec<(String, GrantPattern)>,
}

impl Tally {
    fn add(&mut self, ask: &Decision, StillAsking { rule, offers, advice }: StillAsking) {
        let project_id = ask.stamp.clone().unwrap_or_default().bound_project_id;
        let (rule, allowed) = (Some(rule), u32::from(ask.verdict() == Verdict::Allow));
        let of_rule = self.by_rule.entry(format!("{rule:?}")).or_default();
        *of_rule = AskingRule {
            rule: rule.clone(),
            count: of_rule.count + 1,
            allowed: of_rule.allowed + allowed,
        };
        let group = self.groups.entry(format!("{project_id:?}{rule:?}{offers:?}"));
        let group = group.or_insert_with(|| {
            let (example, project_id) = (ask.headline(), project_id.clone());
            FrequentAsk { rule, example, project_id, ..FrequentAsk::default() }
        });
        group.count += 1;
        group.allowed += allowed;
        let by = ask.decided_by.as_ref().map(Actor::kind);
        let is_a_persons = matches!(by, Some(ActorKind::Person | ActorKind::HostDialog));
        for rule in advice {
            match ask.verdict() {
                Verdict::Allow if is_a_persons && !group.suggested.contains(&rule) => {
                    group.suggested.push(rule);
                }
                Verdict::Deny if is_a_persons || by == Some(ActorKind::Judge) => {
                    self.refused.push((project_id.clone(), rule));
                }
                _ => {}
            }
        }
    }

    fn asking_rules(&self) -> Vec<AskingRule> {
        let mut rules = Vec::from_iter(self.by_rule.values().cloned());
        rules.sort_by_key(|rule| Reverse(rule.count));
        rules.truncate(RULES_LISTED);
        rules
    }

    fn frequent_asks(self) -> Vec<FrequentAsk> {
        let mut asks = Vec::from_iter(self.groups.into_values());
        asks.sort_by_key(|ask| Reverse(ask.count));
        asks.truncate(ASKS_LISTED);
        for FrequentAsk { suggested, project_id, .. } in &mut asks {
            // A rule in the default policy would hold in every project.
            let reached =
                self.refused.iter().filter(|(id, _)| project_id.is_empty() || id == project_id);
            suggested.retain(|rule| reached.clone().all(|(_, refused)| refused != rule));
            suggested.truncate(RULES_LISTED);
        }
        asks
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
