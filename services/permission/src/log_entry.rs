//! What the decision log may keep of an evaluated call.

use std::{borrow::Cow, collections::HashMap};

use byleave_policy::{Grants, Verdict};
use byleave_proto::v1::{
    Facts, GitFact, GlobFact, NeedFacts, PathFact, PathKind, Search, SearchFact,
};
use byleave_tool_call::{AsCallRef, RedactedCall};

use crate::{
    evaluation::{self, Evaluation, MAX_FACT_ROUNDS},
    wire,
};

/// A call, its verdict and its facts, none of which holds contents or a secret.
pub struct LogEntry<'a> {
    /// The call.
    pub call: Cow<'a, RedactedCall>,
    /// Its verdict.
    pub verdict: Cow<'a, Verdict>,
    /// The facts that replay needs.
    pub facts: Facts,
}

impl<'a> LogEntry<'a> {
    /// The entry for an evaluated call, given that call without its contents.
    ///
    /// A secret spreads from a command into parts, reasons and paths. So a call in which one is
    /// masked is evaluated again, and the entry is made from that.
    pub fn new(live: &'a Evaluation, call: &'a RedactedCall, grants: &Grants) -> Self {
        let Some(masked) = live.policy.mask_secrets(call) else {
            let (call, verdict) = (Cow::Borrowed(call), Cow::Borrowed(&live.verdict));
            return Self { call, verdict, facts: live.facts.clone() };
        };
        let (verdict, facts) = evaluate_masked(live, &masked, grants)
            .filter(|(verdict, _)| verdict.action == live.verdict.action)
            .unwrap_or_else(|| (only_rules(live.verdict.clone()), Facts::default()));
        Self { call: Cow::Owned(masked), verdict: Cow::Owned(verdict), facts }
    }
}

fn evaluate_masked(
    live: &Evaluation,
    masked: &RedactedCall,
    grants: &Grants,
) -> Option<(Verdict, Facts)> {
    // Masking can lengthen a command past the limit.
    let analysis =
        evaluation::analyse(live.policy, masked.as_call_ref(), &live.call.cwd, live.place).ok()?;
    let mut facts = Facts::default();
    for _ in 0..MAX_FACT_ROUNDS {
        match live.policy.evaluate_with(&analysis, &wire::facts(&facts), grants) {
            Ok(verdict) => return Some((verdict, facts)),
            Err(need) => copy_facts(&live.facts, wire::need(need), &mut facts),
        }
    }
    None
}

/// A verdict that depends on what was masked, with nothing left but its rules.
fn only_rules(mut verdict: Verdict) -> Verdict {
    verdict.reason =
        format!("The policy says {} to a part of this call that is masked.", verdict.action);
    for part in &mut verdict.parts {
        (part.value, part.reason, part.span) = (String::new(), String::new(), None);
    }
    verdict
}

/// Answers `need` from the real call's facts. A path that only masking made up is missing.
fn copy_facts(real: &Facts, need: NeedFacts, into: &mut Facts) {
    let paths: HashMap<_, _> = real.paths.iter().map(|fact| (&fact.path, fact)).collect();
    let mut wanted = need.paths;
    for pattern in need.globs {
        let known = real.globs.iter().find(|fact| fact.pattern == pattern).cloned();
        let fact = known.unwrap_or(GlobFact { pattern, ..GlobFact::default() });
        wanted.extend(fact.matches.iter().cloned());
        into.globs.push(fact);
    }
    for Search { id, .. } in need.searches {
        let known = real.searches.iter().find(|fact| fact.id == id).cloned();
        let fact = known.unwrap_or(SearchFact { id, ..SearchFact::default() });
        wanted.extend(fact.matches.iter().cloned());
        into.searches.push(fact);
    }
    for path in need.git {
        let known = real.git.iter().find(|fact| fact.path == path).cloned();
        into.git.push(known.unwrap_or(GitFact { path, ..GitFact::default() }));
    }
    into.tracked.clone_from(&real.tracked);
    into.paths.extend(wanted.into_iter().map(|path| match paths.get(&path) {
        Some(fact) => PathFact::clone(fact),
        None => PathFact { resolved: path.clone(), path, kind: PathKind::Missing.into() },
    }));
}
