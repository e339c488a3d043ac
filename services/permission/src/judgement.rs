//! What rules and grants say of one call. Live calls, `check` and replay all come through here.

use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Error, Result};
use byleave_policy::{Action, Analysis, Cause, Grants, Part, Policy, Verdict};
use byleave_proto::v1::{
    Facts, GlobFact, GrantLimits, GrantPattern, GrantScope, NeedFacts, PathFact, PathKind, Place,
    Search, SearchFact,
};
use serde_json::Value;

use crate::{call::Submitted, grant_paths, policy_cache::Inherited, scope, wire};

/// The engine needs three at most; more would be a fault of ours, and must not spin.
const FACT_ROUNDS: usize = 6;

pub struct Judgement<'a> {
    policy: &'a Policy,
    analysis: Analysis,
    /// What the denies of other projects say.
    objections: Vec<Part>,
    pub run_dir: String,
    pub facts: Facts,
    pub verdict: Verdict,
}

impl<'a> Judgement<'a> {
    /// Judges `call` by the rules alone, or names the facts that the caller must send first.
    pub async fn of(
        policy: &'a Policy,
        inherited: &[Inherited],
        call: &Submitted,
        place: &Place,
        disk: &Disk,
        sent: Option<Facts>,
    ) -> Result<Result<Self, NeedFacts>> {
        let machine = place.machine.as_ref().map_or("", |machine| &machine.id);
        let mut facts = disk.trusted(machine, sent);
        let mut objections = Vec::new();
        for project in inherited {
            let (policy, run_dir) = (&project.rules.policy, project.root.dir.clone());
            let analysis = analyse(policy, call, &call.input, &Place { run_dir, ..place.clone() })?;
            match judge(policy, &analysis, disk, machine, &mut facts).await? {
                Ok(verdict) => objections.extend(own_denies(project, verdict)),
                Err(need) => return Ok(Err(need)),
            }
        }
        let analysis = analyse(policy, call, &call.input, place)?;
        Ok(judge(policy, &analysis, disk, machine, &mut facts).await?.map(|verdict| {
            let (run_dir, verdict) = (place.run_dir.clone(), with(verdict, &objections));
            Self { policy, analysis, objections, run_dir, facts, verdict }
        }))
    }

    /// Lifts the asks that `grants` cover.
    pub fn apply(&mut self, grants: &Grants) {
        if let Ok(verdict) =
            self.policy.judge_with(&self.analysis, &wire::facts(&self.facts), grants)
        {
            self.verdict = with(verdict, &self.objections);
        }
    }

    /// What the managed policy lets a grant do.
    pub fn grant_limits(&self) -> Option<GrantLimits> {
        self.policy.grant_limits().map(wire::grant_limits)
    }

    /// Whether only someone other than the run's owner can allow it.
    pub fn needs_second_person(&self) -> bool {
        self.policy.needs_second_person(&self.analysis, &wire::facts(&self.facts))
    }

    /// The id of a grant without which the call would not be allowed.
    pub fn deciding_grant(&self) -> Option<&str> {
        let lifted = self.verdict.parts.iter().find(|part| part.cause == Cause::Grant)?;
        let id = lifted.rule.as_ref()?.scope.strip_prefix("grant:")?;
        (self.verdict.action == Action::Allow).then_some(id)
    }

    /// What remembering an approval would cover, beyond `grants`.
    pub fn grant_patterns(&self, grants: &Grants) -> Vec<GrantPattern> {
        let is_closed = |limits: GrantLimits| limits.scope() == GrantScope::Unspecified;
        if !self.objections.is_empty() || self.grant_limits().is_some_and(is_closed) {
            return Vec::new();
        }
        let patterns = self.policy.suggest(&self.analysis, &wire::facts(&self.facts), grants);
        patterns.into_iter().map(|offer| grant_paths::relative(offer, &self.run_dir)).collect()
    }

    /// Whether monitor mode lets the call through in spite of its verdict.
    pub fn only_monitored(&self) -> bool {
        let mut objections = self.verdict.parts.iter().filter(|part| part.action != Action::Allow);
        self.verdict.action != Action::Allow
            && objections.all(|part| part.cause.is_overridable() || part.cause == Cause::Secret)
    }

    /// The call's input as the log may hold it and, if that hides a secret, its verdict and facts.
    ///
    /// A secret spreads from a command into parts, reasons and paths. So the masked call is judged
    /// again, and the record is made of that.
    pub fn for_the_record(
        &self,
        call: &Submitted,
        place: &Place,
        grants: &Grants,
    ) -> Result<(Value, Option<(Verdict, Facts)>)> {
        let plain = self.policy.judged_fields(call.as_policy_call(&call.input));
        let Some(masked) = self.policy.masked(call.as_policy_call(&plain)) else {
            return Ok((plain, None));
        };
        let mut facts = Facts::default();
        // Masking can lengthen a command past the limit; the fallback below then speaks for it.
        if let Ok(analysis) = analyse(self.policy, call, &masked, place) {
            for _ in 0..FACT_ROUNDS {
                match self.policy.judge_with(&analysis, &wire::facts(&facts), grants) {
                    Ok(verdict) if verdict.action == self.verdict.action => {
                        return Ok((masked, Some((verdict, facts))));
                    }
                    Ok(_) => break,
                    Err(need) => self.recall(wire::need(need), &mut facts),
                }
            }
        }
        // The verdict hung on what was masked, so only its rules can be kept.
        let mut verdict = self.verdict.clone();
        verdict.reason =
            format!("The policy says {} to a part of this call that is masked.", verdict.action);
        for part in &mut verdict.parts {
            (part.value, part.reason, part.span) = (String::new(), String::new(), None);
        }
        Ok((masked, Some((verdict, Facts::default()))))
    }

    /// Answers `need` from the real call's facts. A path that only masking made up is missing.
    fn recall(&self, need: NeedFacts, into: &mut Facts) {
        let paths: std::collections::HashMap<_, _> =
            self.facts.paths.iter().map(|fact| (&fact.path, fact)).collect();
        let mut wanted = need.paths;
        for pattern in need.globs {
            let known = self.facts.globs.iter().find(|fact| fact.pattern == pattern).cloned();
            let fact = known.unwrap_or(GlobFact { pattern, ..GlobFact::default() });
            wanted.extend(fact.matches.iter().cloned());
            into.globs.push(fact);
        }
        for Search { id, .. } in need.searches {
            let known = self.facts.searches.iter().find(|fact| fact.id == id).cloned();
            let fact = known.unwrap_or(SearchFact { id, ..SearchFact::default() });
            wanted.extend(fact.matches.iter().cloned());
            into.searches.push(fact);
        }
        into.tracked.clone_from(&self.facts.tracked);
        into.paths.extend(wanted.into_iter().map(|path| match paths.get(&path) {
            Some(fact) => PathFact::clone(fact),
            None => PathFact { resolved: path.clone(), path, kind: PathKind::Missing.into() },
        }));
    }
}

/// The verdict once `facts` has all that it takes, or the facts that the caller must send.
async fn judge(
    policy: &Policy,
    analysis: &Analysis,
    disk: &Disk,
    machine: &str,
    facts: &mut Facts,
) -> Result<Result<Verdict, NeedFacts>> {
    for _ in 0..FACT_ROUNDS {
        let need = match policy.judge(analysis, &wire::facts(facts)) {
            Ok(verdict) => return Ok(Ok(verdict)),
            Err(need) => wire::need(need),
        };
        let has_answered = !facts.paths.is_empty() && need.paths.is_empty();
        if has_answered
            && !need.searches.is_empty()
            && !facts.answers_searches
            && !disk.reads(machine)
        {
            // A client need not walk trees. What its searches reach is then unknown, and asks.
            let unknown = |search: &Search| SearchFact {
                id: search.id.clone(),
                matches: Vec::new(),
                incomplete: true,
            };
            facts.searches.extend(need.searches.iter().map(unknown));
            continue;
        }
        *facts = match disk.learn(machine, need, std::mem::take(facts)).await? {
            Ok(facts) => facts,
            Err(need) => return Ok(Err(need)),
        };
    }
    Err(Error::Internal("the policy engine kept asking for facts".into()))
}

/// The parts that a project's own rules deny, or that ask because they could reach such a file.
fn own_denies(project: &Inherited, verdict: Verdict) -> impl Iterator<Item = Part> {
    let holds = |part: &Part| {
        let is_own = part.rule.as_ref().map(|rule| scope::project_of(&rule.scope).is_some());
        match part.action {
            Action::Deny => {
                is_own.unwrap_or(part.cause == Cause::Fallback && project.denies_by_default)
            }
            Action::Ask => part.cause == Cause::Secret && is_own.unwrap_or(true),
            Action::Allow => false,
        }
    };
    let id = &project.root.project_id;
    let attributed =
        move |part: Part| Part { reason: format!("Project {id}: {}", part.reason), ..part };
    verdict.parts.into_iter().filter(holds).map(attributed)
}

fn with(mut verdict: Verdict, objections: &[Part]) -> Verdict {
    if objections.is_empty() {
        return verdict;
    }
    verdict.parts.extend_from_slice(objections);
    Verdict::from_parts(verdict.parts)
}

/// What `call` would do with this `input`, at `place`.
pub fn analyse(
    policy: &Policy,
    call: &Submitted,
    input: &Value,
    place: &Place,
) -> Result<Analysis> {
    let machine = place.machine.as_ref();
    let accounts = Vec::from_iter(machine.iter().flat_map(|it| &it.accounts).map(wire::account));
    let place = byleave_policy::Place {
        cwd: &call.cwd,
        run_dir: &place.run_dir,
        home: machine.map_or("", |machine| &machine.home),
        state_dir: machine.map_or("", |machine| &machine.state_dir),
        hosts: byleave_hosts::guarded_files(),
        accounts: &accounts,
    };
    let analysis = policy.analyse(call.as_policy_call(input), place);
    analysis.map_err(|over| Error::Limit { name: over.name, limit: over.limit })
}
