//! The decision log in figures, and the rules that would end the commonest asks.

use std::{cmp::Reverse, collections::BTreeMap};

use byleave_policy::Grants;
use byleave_proto::v1::*;
use byleave_runtime::{Result, Sight, facts::Disk, time};

use crate::{call::Submitted, in_force::Snapshot, judgement::Judgement, service::Permissions};

const ASKS_READ: u32 = 2000;
const ASKS_LISTED: usize = 20;

impl Permissions {
    pub async fn summarize(
        &self,
        sight: &Sight,
        since: time::Micros,
    ) -> Result<SummarizeDecisionsResponse> {
        let (asks, rules) =
            (self.decisions.asks(sight, since, ASKS_READ).await?, self.rules.snapshot().await?);
        let (mut groups, mut answer_seconds) = (BTreeMap::<_, FrequentAsk>::new(), Vec::new());
        for ask in &asks {
            if ask.decided_by.as_ref().is_some_and(|by| by.kind() == ActorKind::Person) {
                let waited =
                    (time::micros(ask.settled_at) - time::micros(ask.created_at)) / time::SECOND;
                answer_seconds.push(u32::try_from(waited).unwrap_or(0));
            }
            let Some((rule, suggested)) = still_asks(&rules, ask).await else { continue };
            let group =
                groups.entry(format!("{rule:?}{suggested:?}")).or_insert_with(|| FrequentAsk {
                    rule: Some(rule),
                    example: ask.headline(),
                    suggested,
                    ..FrequentAsk::default()
                });
            group.count += 1;
            group.allowed += u32::from(ask.verdict() == Verdict::Allow);
        }
        let mut frequent_asks: Vec<_> = groups.into_values().collect();
        frequent_asks.sort_by_key(|ask| Reverse(ask.count));
        frequent_asks.truncate(ASKS_LISTED);
        answer_seconds.sort_unstable();
        Ok(SummarizeDecisionsResponse {
            counts: self.decisions.counts(sight, since).await?,
            answer_seconds,
            frequent_asks,
        })
    }
}

/// The rule by which a past call would ask today, and the patterns that would allow it.
async fn still_asks(rules: &Snapshot, ask: &Decision) -> Option<(RuleRef, Vec<GrantPattern>)> {
    let call = Submitted::recorded(ask, &ask.input_json).ok()?;
    let rules = rules.rules(ask.stamp.as_ref()?, &call.agent);
    let judgement =
        Judgement::of(&rules.policy, &call, ask.place.as_ref()?, &Disk::Remote, ask.facts.clone())
            .await
            .ok()?
            .ok()?;
    let part = crate::wire::parts(&judgement.verdict).into_iter().next().map(crate::wire::part)?;
    let unruled = RuleRef {
        surface: part.surface.clone(),
        pattern: part.cause.clone(),
        ..RuleRef::default()
    };
    (part.verdict() == Verdict::Ask)
        .then(|| (part.rule.unwrap_or(unruled), judgement.grant_patterns(&Grants::default())))
}
