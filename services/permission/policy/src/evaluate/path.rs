//! Evaluates one use of a path: built-in rules, `secrets`, `path`, `external_directory`, then the file tools.

use std::borrow::Cow;

use super::Evaluator;
use super::spelling::with_slash;
use crate::access::Access;
use crate::findings::FileTool;
use crate::findings::{Certainty, Location, PathUse};
use crate::grants::{GrantNeed, PatternWidth};
use crate::rules::{Rule, RuleSet};
use crate::{Action, Cause, Condition, PathKind, built_in, paths};

const STREAMS: &[&str] = &[
    "/dev/null",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd/0",
    "/dev/fd/1",
    "/dev/fd/2",
];

/// A path, ready to be matched.
struct Target<'a> {
    /// Where it leads, as far as that is known.
    path: &'a str,
    /// Its spellings, by which any rule applies.
    spellings: Vec<Cow<'a, str>>,
    /// The name it was reached by, and its contents: a deny or ask on these applies as well.
    aliases: Vec<Cow<'a, str>>,
    outside: bool,
    is_directory: bool,
}

impl<'a> Target<'a> {
    /// What a grant must cover to override an ask by `rule`.
    fn grant_need(&self, rules: &RuleSet, rule: Option<&Rule>) -> GrantNeed<'a> {
        let width = match rule.filter(|rule| rule.action == Action::Ask) {
            Some(_) if rules.has_deny(&self.spellings) => PatternWidth::Exact,
            Some(rule)
                if !rule.is_catch_all()
                    && !rule.source.pattern.trim_end_matches('*').ends_with('/') =>
            {
                PatternWidth::Narrow
            }
            _ => PatternWidth::Usual,
        };
        GrantNeed::Path {
            surface: rules.surface,
            path: self.path,
            is_directory: self.is_directory,
            width,
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn path(&mut self, used: &PathUse) {
        let facts = self.facts;
        if used.unless_directories.iter().any(|path| self.is_directory(path)) {
            return;
        }
        match &used.location {
            Location::Disk(path) => self.on_disk(path, used),
            Location::Glob { pattern, literal } => match facts.globs.get(pattern) {
                Some(Some(matches)) if !matches.is_empty() => {
                    matches.iter().for_each(|path| self.on_disk(path, used));
                }
                Some(Some(_)) => self.on_disk(literal, used),
                _ => {
                    self.on_disk(literal, used);
                    let why = "it matches too many files, or ones that cannot be listed";
                    self.unruled("path", literal, Action::Ask, Cause::Unreadable, why);
                }
            },
            Location::Name { .. } if used.certainty.needs_file() => {}
            Location::Name { text, outside } => {
                // Collapsing `..` against a part that is not known would hide it.
                let climbs_unknown = !text.starts_with('/') && paths::climbs(text);
                let path = if climbs_unknown { text.clone() } else { paths::normalise(text) };
                let spellings = self.anchors.spell(&path);
                let aliases = with_slash(&spellings);
                self.built_in(&path, &path, used);
                self.secret_file(&path, None, used);
                let (outside, is_directory) = (*outside, false);
                self.by_rules(
                    &Target { path: &path, spellings, aliases, outside, is_directory },
                    used,
                );
            }
        }
    }

    fn on_disk(&mut self, path: &str, used: &PathUse) {
        let Some(fact) = self.facts.paths.get(path) else { return };
        let exists = matches!(fact.kind, PathKind::File | PathKind::Directory);
        if used.certainty.needs_file() && !exists {
            return;
        }
        if STREAMS.contains(&path) {
            let writes = matches!(used.access, Access::Write | Access::Edit);
            if writes && path != "/dev/null" && self.anchors.analysis.redirects_input {
                let why = "writing to it may overwrite a file that a redirect opened";
                self.unruled("path", path, Action::Ask, Cause::Unreadable, why);
            }
            if let Some(tool) = used.tool {
                let rules = self.rules.file_tool(tool);
                let grant_need = GrantNeed::Path {
                    surface: rules.surface,
                    path,
                    is_directory: false,
                    width: PatternWidth::Narrow,
                };
                self.ruled(rules.surface, path, rules.last(&[path]), &[grant_need]);
            }
            return;
        }
        let named = paths::normalise(path);
        let unresolved = fact.kind == PathKind::Unresolved;
        let resolved = if unresolved { &named } else { &fact.resolved };
        self.built_in(&named, resolved, used);
        self.secret_file(resolved, Some(fact), used);
        if named != *resolved {
            self.secret_file(&named, Some(fact), used);
        }
        // A word too long for a file name cannot be resolved either, and is no path.
        let is_name = paths::basename(path).len() <= 255;
        if unresolved
            && (matches!(used.certainty, Certainty::Certain | Certainty::Reached)
                || used.certainty == Certainty::Likely && is_name)
        {
            self.unruled(
                "path",
                &named,
                Action::Ask,
                Cause::Unreadable,
                "where it leads is not known",
            );
        }
        let mut spellings = self.anchors.spell(resolved);
        let mut aliases = if named == *resolved { Vec::new() } else { self.anchors.spell(&named) };
        let is_directory = fact.kind == PathKind::Directory || (used.as_directory && !exists);
        if is_directory {
            aliases.extend(with_slash(&aliases));
            let contents = with_slash(&spellings);
            let covered = if used.as_directory { &mut spellings } else { &mut aliases };
            covered.extend(contents);
        }
        let outside = !self.anchors.is_inside(resolved);
        self.by_rules(&Target { path: resolved, spellings, aliases, outside, is_directory }, used);
    }

    fn built_in(&mut self, named: &str, resolved: &str, used: &PathUse) {
        self.guard_write(resolved, used);
        if named != resolved {
            self.guard_write(named, used);
        }
        let guard = |path| self.anchors.guard(path, used.access);
        if self.anchors.is_state(named) || self.anchors.is_state(resolved) {
            self.unruled("path", resolved, Action::Deny, Cause::BuiltIn, built_in::STATE_REASON);
        } else if self.anchors.encloses_state(resolved, used.access) {
            self.unruled("path", resolved, Action::Ask, Cause::BuiltIn, built_in::ENCLOSES_REASON);
        } else if let Some(why) =
            guard(resolved).or_else(|| (named != resolved).then(|| guard(named))?)
        {
            // A program that is not known more often runs or reads such a file than changes it.
            self.notes.path_leaves |= used.access != Access::Unknown;
            self.unruled("path", resolved, Action::Ask, Cause::BuiltIn, why);
        }
    }

    fn by_rules(&mut self, target: &Target, used: &PathUse) {
        let rules = self.rules;
        match (used.certainty, used.access) {
            (Certainty::BuiltInOnly, _) | (Certainty::Reached, Access::Stage) => return,
            (certainty, _) if certainty.is_field() => {
                let outside = rules.external_directory.iter().filter(|_| target.outside);
                let sets = rules.path.iter().chain(outside);
                return self
                    .by_targeted_rules(target, sets.chain([rules.file_tool(FileTool::Read)]));
            }
            _ => {}
        }
        let mut found = by_direction(&rules.path, target, used.access, Action::Allow);
        // "Every write asks" is about writes, and not about each word of a program that is not known.
        let is_guess = used.access == Access::Unknown && used.certainty != Certainty::Certain;
        if is_guess && found.1.is_some_and(|rule| rule.action == Action::Ask && rule.is_catch_all())
        {
            found = by_direction(&rules.path, target, Access::Read, Action::Allow);
        }
        let (surface, rule, grant_needs) = found;
        // Staging shows nothing, so only a rule on every use of the path holds for it.
        if rule
            .is_some_and(|rule| used.access != Access::Stage || rule.source.surface != "path_read")
        {
            self.ruled_path(surface, target, rule, &grant_needs);
        }
        let fallback = rules.action(None);
        if target.outside {
            let (surface, rule, grant_needs) =
                by_direction(&rules.external_directory, target, used.access, fallback);
            let targeted_deny = rule.is_some_and(Rule::is_targeted_deny);
            let exempt = used.tool.is_some()
                && !used.access.may_write()
                && target
                    .spellings
                    .iter()
                    .any(|spelling| rules.infrastructure.last(spelling).is_some());
            let is_own = rule.is_none_or(Rule::is_catch_all)
                && rules.action(rule) == Action::Ask
                && self.is_own_temp(target.path);
            if targeted_deny || !(exempt || is_own) {
                self.ruled(surface, target.path, rule, &grant_needs);
            }
        }
        if let Some(tool) = used.tool {
            // A search shows what a read would.
            let read = rules.file_tool(FileTool::Read);
            let denied = (tool == FileTool::Grep).then(|| decide(read, target, Action::Allow));
            if let Some(rule) = denied.flatten().filter(|rule| rule.is_targeted_deny()) {
                self.ruled(read.surface, target.path, Some(rule), &[]);
            }
            let rules = rules.file_tool(tool);
            let rule = decide(rules, target, fallback);
            return self.ruled_path(rules.surface, target, rule, &[target.grant_need(rules, rule)]);
        }
        // Some hosts have only a shell, so a file tool's deny holds for what provably does the same.
        let equivalents: &[FileTool] = match used.access {
            Access::Read => &[FileTool::Read],
            Access::Write => &[FileTool::Write],
            Access::Edit => &[FileTool::Read, FileTool::Write, FileTool::Edit],
            Access::Inspect | Access::Stage | Access::Unknown => &[],
        };
        for rules in equivalents.iter().map(|&tool| rules.file_tool(tool)) {
            let rule =
                decide(rules, target, Action::Allow).filter(|rule| rule.action == Action::Deny);
            if rule.is_some() {
                self.ruled(rules.surface, target.path, rule, &[]);
            }
        }
    }

    fn ruled_path(
        &mut self,
        surface: &str,
        target: &Target,
        rule: Option<&Rule>,
        needs: &[GrantNeed],
    ) {
        let (action, note) = match rule.and_then(|rule| rule.condition) {
            Some(Condition::Undoable) => {
                self.is_undoable(!target.outside || self.is_own_temp(target.path))
            }
            _ => (self.rules.action(rule), ""),
        };
        self.ruled_as(surface, target.path, rule, needs, action, note);
    }

    /// Applies only the denies and asks that single the path out.
    fn by_targeted_rules<'r>(&mut self, target: &Target, sets: impl Iterator<Item = &'r RuleSet>) {
        for rules in sets {
            let rule = decide(rules, target, Action::Allow);
            if rule.is_some_and(|rule| rule.action != Action::Allow && !rule.is_catch_all()) {
                self.ruled(rules.surface, target.path, rule, &[target.grant_need(rules, rule)]);
            }
        }
    }
}

/// The stricter answer of the directions that `access` may take (of two that agree, the write),
/// and a need for each direction that asks.
fn by_direction<'a, 't>(
    [read, write]: &'a [RuleSet; 2],
    target: &Target<'t>,
    access: Access,
    default: Action,
) -> (&'static str, Option<&'a Rule>, Vec<GrantNeed<'t>>) {
    let action = |rule: Option<&Rule>| rule.map_or(default, |rule| rule.action);
    let answers = [access.may_read().then_some(read), access.may_write().then_some(write)]
        .map(|rules| rules.map(|rules| (rules, decide(rules, target, default))));
    let answers = || answers.into_iter().flatten();
    let asking = answers().filter(|(_, rule)| action(*rule) == Action::Ask);
    let grant_needs = asking.map(|(rules, rule)| target.grant_need(rules, rule)).collect();
    let (rules, rule) = answers()
        .max_by_key(|(_, rule)| rule.map_or((default, true), Rule::strictness))
        .unwrap_or((read, None));
    (rules.surface, rule, grant_needs)
}

/// An allow must hold for where a path leads; a deny or ask may also catch an alias, or another case.
fn decide<'a>(rules: &'a RuleSet, target: &Target, default: Action) -> Option<&'a Rule> {
    if rules.is_empty() {
        return None;
    }
    let rule = rules.last(&target.spellings);
    let stricter = |alias: &&Rule| match rule {
        Some(rule) => alias.order > rule.order && alias.strictness() > rule.strictness(),
        None => alias.action > default,
    };
    let others = [
        rules.last_in_any_case(&target.spellings),
        rules.last_in_any_case(&target.aliases),
        rules.last(&target.aliases),
    ];
    others.into_iter().flatten().filter(stricter).max_by_key(|rule| rule.strictness()).or(rule)
}
