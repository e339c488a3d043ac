//! Puts each finding to the rules, and combines the parts into a verdict.

mod needs;
mod path;
mod spelling;

use std::ops::Range;

use crate::analysis::{Command, McpTarget, Subject};
use crate::rules::{Rule, Rules};
use crate::{Action, Analysis, Cause, Facts, NeedFacts, Part, Policy, Verdict};
use spelling::Anchors;

/// A reason is one sentence; the part's `value` holds the whole text.
const MAX_QUOTED_CHARS: usize = 160;

struct Judge<'a> {
    rules: &'a Rules,
    facts: &'a Facts,
    anchors: Anchors<'a>,
    /// The span of the finding in hand.
    span: Option<Range<usize>>,
    parts: Vec<Part>,
}

pub(crate) fn judge(
    policy: &Policy,
    analysis: &Analysis,
    facts: &Facts,
) -> Result<Verdict, NeedFacts> {
    needs::check(analysis, facts)?;
    let anchors = Anchors::new(analysis, facts, policy.rules.dotted);
    let mut judge = Judge { rules: &policy.rules, facts, anchors, span: None, parts: Vec::new() };
    for finding in &analysis.findings {
        judge.span.clone_from(&finding.span);
        match &finding.subject {
            Subject::Command(command) => judge.command(command, &analysis.home),
            Subject::Path(used) => judge.path(used),
            Subject::Mcp(target) => judge.mcp(target),
            Subject::Skill(name) => judge.ruled("skill", name, policy.rules.skill.last(&[name])),
            Subject::Tool(name) => judge.ruled(name, name, policy.rules.other_tool(name)),
            Subject::Concern { surface, value, action, cause, why } => {
                judge.unruled(surface, value, *action, *cause, why);
            }
        }
    }
    let mut parts = judge.parts;
    for part in &mut parts {
        if policy.yolo && part.action == Action::Ask && part.cause.is_liftable() {
            part.reason = format!("{} is allowed, because yoloMode is on.", quote(&part.value));
            (part.action, part.cause) = (Action::Allow, Cause::Yolo);
        }
    }
    Ok(Verdict::from_parts(parts))
}

impl Judge<'_> {
    fn command(&mut self, command: &Command, home: &str) {
        let default = if command.only_if_named { Action::Allow } else { self.rules.action(None) };
        let rule = self.rules.bash.decide(command, home, default);
        if rule.is_some() || !command.only_if_named {
            self.ruled("bash", &command.words.join(" "), rule);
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
        self.ruled("mcp", target.names.first().map_or("mcp", String::as_str), guessed.or(rule));
    }

    /// Adds a part that `rule` decides, or the fallback.
    fn ruled(&mut self, surface: &str, value: &str, rule: Option<&Rule>) {
        let action = self.rules.action(rule);
        let mut reason = opening(value, action);
        if surface.starts_with("external_directory") {
            reason.push_str(" outside the project");
        }
        match rule {
            Some(Rule { source, .. }) => {
                reason.extend([" under the ", &source.surface, " rule `", &source.pattern, "`"]);
            }
            None => reason.extend([", as no ", surface, " rule covers it"]),
        }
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

    /// Adds a part that no rule of the policy decides.
    fn unruled(&mut self, surface: &str, value: &str, action: Action, cause: Cause, why: &str) {
        let reason = format!("{}: {why}.", opening(value, action));
        let (surface, value, span) = (surface.to_owned(), value.to_owned(), self.span.clone());
        self.push(Part { surface, value, span, action, cause, rule: None, reason });
    }

    /// Several readings of one word often agree, and are shown once.
    fn push(&mut self, part: Part) {
        const RECENT: usize = 4;
        if !self.parts.iter().rev().take(RECENT).any(|earlier| *earlier == part) {
            self.parts.push(part);
        }
    }
}

fn opening(value: &str, action: Action) -> String {
    quote(value)
        + match action {
            Action::Allow => " is allowed",
            Action::Ask => " needs approval",
            Action::Deny => " is denied",
        }
}

fn quote(value: &str) -> String {
    let mut quoted = String::with_capacity(MAX_QUOTED_CHARS);
    let mut rest = value.chars().map(|next| if next.is_control() { ' ' } else { next });
    quoted.push('`');
    quoted.extend(rest.by_ref().take(MAX_QUOTED_CHARS));
    quoted.push_str(if rest.next().is_some() { "…`" } else { "`" });
    quoted
}
