//! What rules and grants say of one call. Live calls, `check` and replay all come through here.

use std::sync::LazyLock;

use byleave_disk::Disk;
use byleave_domain::{Error, Result, ids};
use byleave_policy::{
    Action, Analysis, Cause, GrantLimits, GrantReach, Grants, Part, Policy, Safeguards, Verdict,
};
use byleave_proto::v1::{Facts, GrantPattern, NeedFacts, Place, Search, SearchFact};
use byleave_tool_call::{AsCallRef, CallRef, ToolCall};

use crate::{call::AgentCall, grant_paths, policy_cache::Inherited, scope::Scope, wire};

/// The engine needs at most three rounds of facts. The bound keeps a bug from looping forever.
pub const MAX_FACT_ROUNDS: usize = 6;

/// The verdict on a call of the form `C`. Grants apply only to a whole [`ToolCall`].
pub struct Evaluation<'a, C = ToolCall> {
    /// The policy that gave the verdict.
    pub policy: &'a Policy,
    /// The call.
    pub call: &'a AgentCall<C>,
    /// Where it is made.
    pub place: &'a Place,
    /// What it would do.
    pub analysis: Analysis,
    /// The facts that the verdict rests on.
    pub facts: Facts,
    /// The verdict so far.
    pub verdict: Verdict,
    /// The parts that other projects' policies deny.
    inherited_denies: InheritedDenies,
}

/// The sandbox hides what those policies deny, so less of a confined call has to ask.
#[derive(Default)]
struct InheritedDenies {
    unconfined: Vec<Part>,
    confined: Vec<Part>,
}

impl InheritedDenies {
    fn under(&self, verdict: &Verdict) -> &[Part] {
        if verdict.enforcement.confined { &self.confined } else { &self.unconfined }
    }

    fn added_to(&self, mut verdict: Verdict) -> Verdict {
        let more = self.under(&verdict);
        if more.is_empty() {
            return verdict;
        }
        verdict.parts.extend_from_slice(more);
        match Verdict::from_parts(verdict.parts) {
            denied if denied.action == Action::Deny => denied,
            asking => Verdict { enforcement: verdict.enforcement, ..asking },
        }
    }
}

impl<'a, C: AsCallRef> Evaluation<'a, C> {
    /// Evaluates `call` by the rules alone, or names the facts that the caller must send first.
    pub async fn of(
        policy: &'a Policy,
        inherited: &[Inherited],
        call: &'a AgentCall<C>,
        place: &'a Place,
        disk: &Disk,
        sent: Option<Facts>,
    ) -> Result<Result<Self, NeedFacts>> {
        let machine = place.machine.as_ref().map_or("", |machine| &machine.id);
        let mut facts = disk.trusted(machine, sent);
        let digest = std::mem::take(&mut facts.rules_digest);
        if !digest.is_empty() && digest != rules_digest(policy, inherited) {
            return Ok(Err(NeedFacts { start_over: true, ..NeedFacts::default() }));
        }
        let mut inherited_denies = InheritedDenies::default();
        let has_sandbox = place.safeguards.as_ref().is_some_and(|it| it.sandbox);
        for project in inherited {
            let (policy, run_dir) = (&project.rules.policy, project.root.dir.clone());
            let place = Place { run_dir, safeguards: None, ..place.clone() };
            let analysis = analyse(policy, call.tool_call.as_call_ref(), &call.cwd, &place)?;
            match evaluate(policy, &analysis, disk, machine, &mut facts).await? {
                Ok(verdict) => {
                    inherited_denies.unconfined.extend(project_denies(project, verdict.parts))
                }
                Err(need) => return Ok(Err(need)),
            }
            if has_sandbox {
                let parts = policy.parts_if_confined(&analysis, &wire::facts(&facts));
                inherited_denies.confined.extend(project_denies(project, parts));
            }
        }
        let analysis = analyse(policy, call.tool_call.as_call_ref(), &call.cwd, place)?;
        Ok(evaluate(policy, &analysis, disk, machine, &mut facts).await?.map(|verdict| {
            let verdict = inherited_denies.added_to(verdict);
            Self { policy, call, place, analysis, facts, verdict, inherited_denies }
        }))
    }

    /// What remembering an approval would cover, beyond `grants`.
    pub fn grant_patterns(&self, grants: &Grants) -> Vec<GrantPattern> {
        let forbids_grants = |limits: GrantLimits| limits.reach == GrantReach::None;
        if !self.inherited_denies.under(&self.verdict).is_empty()
            || self.policy.grant_limits().is_some_and(forbids_grants)
        {
            return Vec::new();
        }
        let patterns = self.policy.suggest(&self.analysis, &wire::facts(&self.facts), grants);
        patterns
            .into_iter()
            .map(|offer| grant_paths::relative(offer, &self.place.run_dir))
            .collect()
    }
}

impl Evaluation<'_> {
    /// Turns the asks that `grants` cover into allows.
    pub fn apply(&mut self, grants: &Grants) {
        if let Ok(verdict) =
            self.policy.evaluate_with(&self.analysis, &wire::facts(&self.facts), grants)
        {
            self.verdict = self.inherited_denies.added_to(verdict);
        }
    }

    /// Whether only someone other than the run's owner can allow it.
    pub fn needs_second_person(&self) -> bool {
        self.policy.needs_second_person(&self.analysis, &wire::facts(&self.facts))
    }

    /// The id of a grant without which the call would not be allowed.
    pub fn deciding_grant(&self) -> Option<&str> {
        let granted = self.verdict.parts.iter().find(|part| part.cause == Cause::Grant)?;
        granted.rule.as_ref()?.grant_id().filter(|_| self.verdict.action == Action::Allow)
    }

    /// Whether monitor mode lets the call through, with no sandbox, in spite of its verdict.
    pub fn passes_in_monitor_mode(&self) -> bool {
        self.verdict.action != Action::Allow && !self.is_always_enforced()
    }

    /// Whether a pause leaves the call to the host's own prompts. It lifts no deny.
    pub fn is_left_to_the_host(&self) -> bool {
        self.place.safeguards.as_ref().is_some_and(|it| it.paused)
            && self.verdict.action != Action::Deny
            && !self.is_always_enforced()
    }

    /// Whether a built-in or managed rule holds the call, or it cannot be read.
    fn is_always_enforced(&self) -> bool {
        let can_pass = |part: &Part| {
            part.action == Action::Allow
                || part.cause.is_overridable()
                || matches!(part.cause, Cause::Secret | Cause::PrivateAddress | Cause::Sandbox)
        };
        !self.verdict.parts.iter().all(can_pass)
            || self.policy.insists_on_sandbox(&self.analysis, &wire::facts(&self.facts))
    }
}

/// The `rules_digest` of facts that were looked up under these policies. It covers the hosts' files
/// too, which every search looks for, and of which another release may know more.
pub fn rules_digest(policy: &Policy, inherited: &[Inherited]) -> String {
    static HOSTS: LazyLock<String> = LazyLock::new(|| {
        ids::derived("hosts", &[&format!("{:?}", byleave_hosts::guarded_files())])
    });
    let policies = inherited.iter().map(|project| &project.rules.policy).chain([policy]);
    policies.map(Policy::facts_digest).chain([HOSTS.as_str()]).collect()
}

/// The verdict once `facts` has all that it takes, or the facts that the caller must send.
async fn evaluate(
    policy: &Policy,
    analysis: &Analysis,
    disk: &Disk,
    machine: &str,
    facts: &mut Facts,
) -> Result<Result<Verdict, NeedFacts>> {
    for _ in 0..MAX_FACT_ROUNDS {
        let need = match policy.evaluate(analysis, &wire::facts(facts)) {
            Ok(verdict) => return Ok(Ok(verdict)),
            Err(need) => wire::need(need),
        };
        let has_path_facts = !facts.paths.is_empty() && need.paths.is_empty();
        if has_path_facts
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
fn project_denies(project: &Inherited, parts: Vec<Part>) -> impl Iterator<Item = Part> {
    let holds = |part: &Part| {
        let is_own = part.rule.as_ref().map(|rule| {
            rule.scope().and_then(Scope::named).is_some_and(|scope| scope.project().is_some())
        });
        match part.action {
            Action::Deny => is_own.unwrap_or(
                part.cause == Cause::Fallback && project.rules.project_denies_by_default,
            ),
            Action::Ask => part.cause == Cause::Secret && is_own.unwrap_or(true),
            Action::Allow => false,
        }
    };
    let id = &project.root.project_id;
    let attributed =
        move |part: Part| Part { reason: format!("Project {id}: {}", part.reason), ..part };
    parts.into_iter().filter(holds).map(attributed)
}

/// What `call` would do in the directory `cwd`.
pub fn analyse(policy: &Policy, call: CallRef, cwd: &str, place: &Place) -> Result<Analysis> {
    let machine = place.machine.as_ref();
    let accounts = Vec::from_iter(machine.iter().flat_map(|it| &it.accounts).map(wire::account));
    let is_writable = |dir: &String| {
        !dir.starts_with('/') || std::path::Path::new(dir).starts_with(&place.run_dir)
    };
    let safeguards = place.safeguards.as_ref().map(|given| Safeguards {
        sandbox: given.sandbox,
        snapshots: given.snapshots,
        writable_path: given.path_dirs.iter().any(is_writable),
    });
    let place = byleave_policy::Place {
        cwd,
        run_dir: &place.run_dir,
        home: machine.map_or("", |machine| &machine.home),
        state_dir: machine.map_or("", |machine| &machine.state_dir),
        hosts: byleave_hosts::guarded_files(),
        accounts: &accounts,
        safeguards: safeguards.unwrap_or_default(),
        is_scratch: place.scratch,
    };
    let analysis = policy.analyse(call, place);
    analysis.map_err(|over| Error::Limit { name: over.name, limit: over.limit })
}
