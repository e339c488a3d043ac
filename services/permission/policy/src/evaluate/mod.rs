//! Matches each finding against the rules, and combines the parts into a verdict.

mod confinement;
mod needs;
mod network;
mod path;
mod placement;
mod run_dir;
mod search;
mod secrets;
mod spelling;

use std::ops::Range;

use crate::access::Access;
use crate::findings::{Command, Finding, Location, McpTarget, PathUse, Subject};
use crate::grants::GrantNeed;
use crate::rules::{Rule, Rules};
use crate::{
    Action, Analysis, Cause, Condition, Enforcement, Facts, GrantPattern, Grants, NeedFacts, Part,
    PathKind, Place, Policy, RuleRef, Verdict,
};
pub use confinement::{FileKind, FileRules, PathPatterns, Restriction, Watchlist};
use placement::{Mode, Notes};
use spelling::Anchors;

/// A reason is one sentence; the part's `value` holds the whole text.
const MAX_QUOTED_CHARS: usize = 160;

struct Evaluator<'a> {
    rules: &'a Rules,
    facts: &'a Facts,
    anchors: Anchors<'a>,
    home: &'a str,
    grants: Option<&'a Grants>,
    /// The span of the current finding.
    span: Option<Range<usize>>,
    parts: Vec<Part>,
    /// What would override each ask that `grants` left, or `None` for one that nothing would.
    offers: Vec<Option<GrantPattern>>,
    mode: Mode,
    notes: Notes<'a>,
}

/// The verdict on a call in one mode.
struct Pass {
    verdict: Verdict,
    offers: Vec<Option<GrantPattern>>,
    command_leaves: bool,
    path_leaves: bool,
}

impl Policy {
    /// Gives the verdict, or names the facts to add first.
    ///
    /// One round is enough when every path and glob is answered, and one more finds a work tree
    /// that starts above the run's directory.
    pub fn evaluate(&self, analysis: &Analysis, facts: &Facts) -> Result<Verdict, NeedFacts> {
        evaluate(self, analysis, facts, None)
    }

    /// The same, with the asks that `grants` cover turned into allows.
    pub fn evaluate_with(
        &self,
        analysis: &Analysis,
        facts: &Facts,
        grants: &Grants,
    ) -> Result<Verdict, NeedFacts> {
        evaluate(self, analysis, facts, Some(grants))
    }

    /// The parts of a call that some other policy confines, on facts that gave a verdict here.
    pub fn parts_if_confined(&self, analysis: &Analysis, facts: &Facts) -> Vec<Part> {
        Evaluator::in_mode(&self.rules, analysis, facts, None, Mode::Confined).parts
    }

    /// Whether the managed policy would object to the call running outside the sandbox.
    pub fn insists_on_sandbox(&self, analysis: &Analysis, facts: &Facts) -> bool {
        analysis.can_confine && !managed_parts(self, analysis, facts, Mode::Outside).0.is_empty()
    }

    /// The further grants that would allow this call and ones like it. There are none if the call
    /// would still ask with them.
    pub fn suggest(
        &self,
        analysis: &Analysis,
        facts: &Facts,
        grants: &Grants,
    ) -> Vec<GrantPattern> {
        suggest(self, analysis, facts, grants).unwrap_or_default()
    }

    /// Whether a managed rule keeps the run's owner from allowing this call.
    pub fn needs_second_person(&self, analysis: &Analysis, facts: &Facts) -> bool {
        let analyses = [analysis].into_iter().chain(analysis.managed.as_deref());
        self.second_person.as_deref().is_some_and(|policy| {
            analyses.into_iter().any(|analysis| any_rule_asks(policy, analysis, facts))
        })
    }

    /// The rule that denies reading the file at this resolved path, tracked or not.
    pub fn denying_read(&self, path: &str, place: Place) -> Option<RuleRef> {
        let (mut analysis, facts) = (Analysis::at(place), Facts::default());
        let location = Location::Name { text: path.to_owned(), outside: false };
        analysis.push(Subject::Path(PathUse::new(location, Access::Read)), None);
        let policies = [self].into_iter().chain(self.managed.as_deref());
        let parts =
            policies.flat_map(|policy| Evaluator::of(&policy.rules, &analysis, &facts, None).parts);
        parts.filter(|part| part.action == Action::Deny).find_map(|part| part.rule)
    }
}

fn evaluate(
    policy: &Policy,
    analysis: &Analysis,
    facts: &Facts,
    grants: Option<&Grants>,
) -> Result<Verdict, NeedFacts> {
    needs::check(policy, analysis, facts)?;
    let first = pass(policy, analysis, facts, grants, first_mode(analysis));
    let is_denied = first.verdict.action == Action::Deny;
    let mut verdict = first.verdict;
    if !is_denied && (first.command_leaves || first.path_leaves) {
        let outside = pass(policy, analysis, facts, grants, Mode::Outside).verdict;
        // `yoloMode` answers no ask to leave the sandbox, so the call gets what it can inside.
        let stays = policy.yolo
            && !analysis.asks_outside
            && (verdict.action, outside.action) == (Action::Allow, Action::Ask);
        verdict = if stays { verdict } else { outside };
    }
    if verdict.action == Action::Deny {
        verdict.enforcement = Enforcement::default();
    } else {
        verdict.enforcement.snapshot = run_dir::wants_snapshot(analysis)
            && run_dir::is_restorable(analysis, facts) == Ok(true);
    }
    Ok(verdict)
}

fn first_mode(analysis: &Analysis) -> Mode {
    if analysis.can_confine { Mode::Confined } else { Mode::NoSandbox }
}

fn pass(
    policy: &Policy,
    analysis: &Analysis,
    facts: &Facts,
    grants: Option<&Grants>,
    mode: Mode,
) -> Pass {
    let Evaluator { mut parts, offers, notes, .. } =
        Evaluator::in_mode(&policy.rules, analysis, facts, grants, mode);
    for part in &mut parts {
        if policy.yolo && part.action == Action::Ask && part.cause.is_overridable() {
            part.reason = format!("{} is allowed, because yoloMode is on.", quote(&part.value));
            (part.action, part.cause) = (Action::Allow, Cause::Yolo);
        }
    }
    let (objections, managed_leaves) = managed_parts(policy, analysis, facts, mode);
    parts.extend(objections);
    let confined = mode == Mode::Confined;
    let open_secrets = if confined { notes.open_secrets() } else { Vec::new() };
    let enforcement = Enforcement { confined, snapshot: false, open_secrets };
    Pass {
        verdict: Verdict { enforcement, ..Verdict::from_parts(parts) },
        offers,
        command_leaves: confined && (notes.command_leaves || managed_leaves),
        path_leaves: confined && notes.path_leaves,
    }
}

fn suggest(
    policy: &Policy,
    analysis: &Analysis,
    facts: &Facts,
    grants: &Grants,
) -> Option<Vec<GrantPattern>> {
    /// More offers than this could not be reviewed.
    const MAX_OFFERS: usize = 50;
    needs::check(policy, analysis, facts).ok()?;
    let mut found = pass(policy, analysis, facts, Some(grants), first_mode(analysis));
    // A grant on a path opens it in the sandbox, so only a command is a reason to leave.
    if found.command_leaves {
        found = pass(policy, analysis, facts, Some(grants), Mode::Outside);
    }
    let is_grantable = |part: &Part| {
        part.action == Action::Ask
            && matches!(
                part.cause,
                Cause::Rule | Cause::Fallback | Cause::PrivateAddress | Cause::Sandbox
            )
    };
    if !found.verdict.parts.iter().all(|part| part.action == Action::Allow || is_grantable(part)) {
        return None;
    }
    let mut offers = Vec::new();
    for offer in found.offers {
        let offer = offer.filter(|_| offers.len() < MAX_OFFERS)?;
        if !offers.contains(&offer) {
            offers.push(offer);
        }
    }
    Some(offers)
}

fn any_rule_asks(policy: &Policy, analysis: &Analysis, facts: &Facts) -> bool {
    let parts = Evaluator::of(&policy.rules, analysis, facts, None).parts;
    parts.iter().any(|part| part.action == Action::Ask && part.rule.is_some())
}

/// The parts that the managed policy asks about or denies, and whether an approval of them would be
/// of use only outside the sandbox.
fn managed_parts(
    policy: &Policy,
    analysis: &Analysis,
    facts: &Facts,
    mode: Mode,
) -> (Vec<Part>, bool) {
    let (mut parts, mut leaves) = (Vec::new(), false);
    let Some((managed, own)) = policy.managed.as_deref().zip(analysis.managed.as_deref()) else {
        return (parts, leaves);
    };
    // A tool that only another policy declares a shell is subject to the managed shell rules too.
    let aliased = (!policy.shell_tools.is_empty()).then_some(analysis);
    for reading in aliased.into_iter().chain([own]) {
        // It lets nothing out, so to its rules a call outside the sandbox simply has none.
        let own_mode = if mode == Mode::Outside { Mode::NoSandbox } else { mode };
        let mut evaluator = Evaluator::in_mode(&managed.rules, reading, facts, None, own_mode);
        if mode == Mode::Outside {
            evaluator.restrict_leaving();
        }
        leaves |= evaluator.notes.command_leaves || evaluator.notes.path_leaves;
        let objections = evaluator.parts.into_iter().filter(|part| {
            part.action != Action::Allow && (part.rule.is_some() || part.cause == Cause::Secret)
        });
        parts.extend(objections.map(|part| Part {
            cause: Cause::Managed,
            reason: format!("Managed policy: {}", part.reason),
            ..part
        }));
    }
    parts.dedup();
    let leaves = leaves && !parts.is_empty();
    (parts, leaves)
}

impl<'a> Evaluator<'a> {
    fn of(
        rules: &'a Rules,
        analysis: &'a Analysis,
        facts: &'a Facts,
        grants: Option<&'a Grants>,
    ) -> Self {
        Self::in_mode(rules, analysis, facts, grants, Mode::NoSandbox)
    }

    fn in_mode(
        rules: &'a Rules,
        analysis: &'a Analysis,
        facts: &'a Facts,
        grants: Option<&'a Grants>,
        mode: Mode,
    ) -> Self {
        let anchors = Anchors::new(analysis, facts, rules.dotted);
        let (home, parts, offers) = (&analysis.home, Vec::new(), Vec::new());
        let (span, notes) = (None, Notes::default());
        let mut evaluator =
            Evaluator { rules, facts, anchors, home, grants, span, parts, offers, mode, notes };
        for finding in &analysis.findings {
            evaluator.span.clone_from(&finding.span);
            match &finding.subject {
                Subject::Command(command) => {
                    evaluator.command(command, finding, &analysis.findings)
                }
                Subject::Path(used) => evaluator.path(used),
                Subject::Search(used) => evaluator.search(used),
                Subject::Variable(name) => evaluator.variable(name),
                Subject::Unbounded { value, reach, why } => evaluator.unbounded(value, *reach, why),
                Subject::Mcp(target) => evaluator.mcp(target),
                Subject::Connection(connection) => evaluator.connection(connection),
                Subject::Fetch(urls) => evaluator.fetch(urls),
                Subject::Skill(name) => {
                    evaluator.ruled(
                        "skill",
                        name,
                        rules.skill.last(&[name]),
                        &[GrantNeed::Skill(name)],
                    );
                }
                Subject::Tool(name) => {
                    evaluator.ruled(name, name, rules.other_tool(name), &[GrantNeed::Tool(name)])
                }
                Subject::Concern { surface, value, cause: Cause::Wrapper, why, .. } => {
                    evaluator.unknown_code(surface, value, why);
                }
                Subject::Concern { surface, value, action, cause, why } => {
                    evaluator.unruled(surface, value, *action, *cause, why);
                }
            }
        }
        evaluator.conclude();
        evaluator
    }

    fn is_directory(&self, path: &str) -> bool {
        self.facts.paths.get(path).is_some_and(|fact| fact.kind == PathKind::Directory)
    }

    fn command(&mut self, command: &Command, finding: &Finding, findings: &[Finding]) {
        let default = if command.only_if_named { Action::Allow } else { self.rules.action(None) };
        let (bash, home) = (&self.rules.bash, self.home);
        let mut rule = bash.decide(command, home, default);
        if rule.is_none_or(Rule::is_catch_all) {
            let outer = |inner: &Finding| findings.get(inner.wrapper?);
            let mut wrappers = std::iter::successors(outer(finding), |inner| outer(inner));
            let allowing = wrappers.find_map(|wrapper| match &wrapper.subject {
                Subject::Command(wrapper) => bash.allowing_wrapped(wrapper, command, home),
                _ => None,
            });
            rule = allowing.or(rule);
        }
        if rule.is_none() && command.only_if_named {
            // A runner such as `npx` must not hide a risky command from the rule for all others.
            let is_wary = |rule: &&Rule| rule.condition == Some(Condition::ConfinedUnlessRisky);
            rule = self.catch_all().filter(is_wary).filter(|_| self.is_risky(command));
        }
        if rule.is_some() || !command.only_if_named {
            self.ruled_command(command, rule);
        }
    }

    fn mcp(&mut self, target: &McpTarget) {
        let rules = self.rules;
        let baseline = rules.mcp_baseline.as_deref().filter(|_| target.discovery);
        let by_surface = target.host_name.as_ref().and_then(|name| rules.other_tool(name));
        let named = rules.mcp.last(&target.names);
        let rule = named.or(baseline).into_iter().chain(by_surface).max_by_key(|rule| rule.action);
        let guessed = rules.mcp.last(&target.guesses).filter(|guessed| {
            named.is_none_or(|named| guessed.order > named.order)
                && guessed.action > rules.action(rule)
        });
        let name = target.names.first().map_or("mcp", String::as_str);
        let rule = guessed.or(rule);
        let respelled = rules.mcp_respelled.iter().zip([named, by_surface]);
        let respelled = respelled.filter_map(|(rules, exact)| rules.objection(target, exact));
        let stricter =
            respelled.filter(|it| it.action > rules.action(rule)).max_by_key(|it| it.action);
        self.ruled("mcp", name, stricter.or(rule), &[GrantNeed::Mcp(name)]);
    }

    /// Adds a part that `rule` decides, or the fallback. Grants for all `grant_needs` override its ask.
    fn ruled(
        &mut self,
        surface: &str,
        value: &str,
        rule: Option<&Rule>,
        grant_needs: &[GrantNeed],
    ) {
        self.ruled_as(surface, value, rule, grant_needs, self.rules.action(rule), "");
    }

    /// The same, with the `action` that the rule's condition led to, and a `note` that says why.
    fn ruled_as(
        &mut self,
        surface: &str,
        value: &str,
        rule: Option<&Rule>,
        grant_needs: &[GrantNeed],
        action: Action,
        note: &str,
    ) {
        if let Some(grant) = (action == Action::Ask).then(|| self.granted(grant_needs)).flatten() {
            let reason = format!(
                "{} is allowed by the remembered approval `{}`.",
                quote(value),
                grant.source.pattern
            );
            let (surface, value, span) = (surface.to_owned(), value.to_owned(), self.span.clone());
            let (action, cause, rule) = (Action::Allow, Cause::Grant, Some(grant.source.clone()));
            return self.push(Part { surface, value, span, action, cause, rule, reason });
        }
        let mut reason = reason_start(value, action);
        if surface.starts_with("external_directory") {
            reason.push_str(" outside the project");
        }
        match rule {
            Some(Rule { source, .. }) => {
                reason.extend([" under the ", &source.surface, " rule `", &source.pattern, "`"]);
            }
            None => reason.extend([", as no ", surface, " rule covers it"]),
        }
        reason.push_str(note);
        if let Some(own) = rule.and_then(|rule| rule.reason.as_deref()) {
            reason.extend([": ", own]);
        }
        if !reason.ends_with(['.', '!', '?']) {
            reason.push('.');
        }
        let cause = if rule.is_some() { Cause::Rule } else { Cause::Fallback };
        let rule = rule.or(self.rules.fallback.as_deref()).map(|rule| rule.source.clone());
        let (surface, value, span) = (surface.to_owned(), value.to_owned(), self.span.clone());
        self.push(Part { surface, value, span, action, cause, rule, reason });
    }

    /// One of the grants that cover all of `grant_needs`. For each that none covers, an offer is noted.
    fn granted(&mut self, grant_needs: &[GrantNeed]) -> Option<&'a Rule> {
        let (grants, home, offered) = (self.grants?, self.home, self.offers.len());
        let mut found = None;
        for grant_need in grant_needs {
            found = grants.covering(grant_need, home).or_else(|| {
                self.offers.push(grant_need.offer(self.anchors.home()));
                None
            });
        }
        found.filter(|_| self.offers.len() == offered)
    }

    /// Adds a part that no rule of the policy decides.
    fn unruled(&mut self, surface: &str, value: &str, action: Action, cause: Cause, why: &str) {
        let reason = format!("{}: {why}.", reason_start(value, action));
        let (surface, value, span) = (surface.to_owned(), value.to_owned(), self.span.clone());
        self.push(Part { surface, value, span, action, cause, rule: None, reason });
    }

    /// Several interpretations of one word often agree, and are shown once.
    fn push(&mut self, part: Part) {
        const RECENT: usize = 4;
        if !self.parts.iter().rev().take(RECENT).any(|earlier| *earlier == part) {
            self.parts.push(part);
        }
    }
}

fn reason_start(value: &str, action: Action) -> String {
    quote(value)
        + match action {
            Action::Allow => " is allowed",
            Action::Ask => " needs approval",
            Action::Deny => " is denied",
        }
}

fn quote(value: &str) -> String {
    let mut quoted = String::with_capacity(MAX_QUOTED_CHARS);
    let (start, rest) = value
        .split_at(value.char_indices().nth(MAX_QUOTED_CHARS).map_or(value.len(), |(at, _)| at));
    for (index, plain) in start.split(char::is_control).enumerate() {
        quoted.extend([if index == 0 { "`" } else { " " }, plain]);
    }
    quoted.push_str(if rest.is_empty() { "`" } else { "…`" });
    quoted
}
