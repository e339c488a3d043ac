//! Evaluates what may show or change a secret: a file, a variable, or something that cannot be known.

use super::spelling::with_slash;
use super::{Evaluator, Mode, reason_start};
use crate::access::Access;
use crate::file::SECRETS;
use crate::findings::{Certainty, PathUse, Reach};
use crate::rules::Rule;
use crate::{Action, Cause, Part, PathFact, PathKind, paths, programs};

impl Evaluator<'_> {
    /// Evaluates one name of a file. `fact` is `None` where the disk cannot be asked.
    pub(super) fn secret_file(&mut self, path: &str, fact: Option<&PathFact>, used: &PathUse) {
        let rules = self.rules;
        if !rules.secrets.has_files()
            || used.access == Access::Inspect
            || used.certainty == Certainty::BuiltInOnly
        {
            return;
        }
        let kind = fact.map(|fact| fact.kind);
        let is_directory = kind == Some(PathKind::Directory);
        let name = paths::basename(path);
        // To a program that is not known, `process.env` and `user.key` are words.
        let is_word = used.access == Access::Unknown
            && used.certainty == Certainty::Likely
            && kind == Some(PathKind::Missing)
            && !name.starts_with('.');
        let mut spellings = self.anchors.spell(path);
        if is_directory {
            spellings.extend(with_slash(&spellings));
        }
        if matches!(used.access, Access::Read | Access::Unknown) && self.is_opened(name, &spellings)
        {
            return;
        }
        let name = (!is_directory && !is_word).then_some(name);
        let Some(secret) = rules.secrets.of_file(name, &spellings) else { return };
        let rule = &secret.rule;

        let [reads, writes] = &rules.path;
        let directions = [(used.access.may_read(), reads), (used.access.may_write(), writes)];
        let after_lifts = directions.iter().filter(|(taken, _)| *taken).map(|(_, direction)| {
            let sets = [*direction].into_iter().chain(used.tool.map(|tool| rules.file_tool(tool)));
            let overrides = sets.filter_map(|set| set.last_naming(&spellings, rule));
            let overrides = overrides
                .filter(|exception| !rules.is_weaker(exception, rule))
                .map(|exception| exception.action);
            overrides.fold(rule.action, Action::min)
        });
        let action = after_lifts.max().unwrap_or(rule.action);
        let is_fixture = secret.unless_tracked
            && fact.is_some_and(|fact| self.facts.tracked.contains(&fact.resolved));
        let why = match action {
            Action::Allow => return,
            _ if is_fixture && used.certainty == Certainty::Reached => return,
            Action::Ask => "it may hold secrets",
            Action::Deny if is_fixture => "git tracks it, but it may hold secrets",
            Action::Deny if used.is_setup && self.anchors.is_inside(path) => {
                "this would change a file that holds secrets"
            }
            Action::Deny => return self.ruled(SECRETS, path, Some(rule), &[]),
        };
        self.secret_ask(path, Some(rule), why);
    }

    pub(super) fn variable(&mut self, name: &str) {
        let (rule, shown) = (self.rules.secrets.of_variable(name), format!("${name}"));
        match rule.map(|rule| rule.action) {
            Some(Action::Deny) => self.ruled(SECRETS, &shown, rule, &[]),
            Some(Action::Ask) => self.secret_ask(&shown, rule, "its value may be shown"),
            // The sandbox leaves such a variable out.
            None if self.mode == Mode::Confined => {}
            None if programs::looks_secret(name) && self.rules.guards_variables() => {
                self.secret_ask(&shown, None, "it looks like a secret, and may be shown");
            }
            Some(Action::Allow) | None => {}
        }
    }

    pub(super) fn unbounded(&mut self, value: &str, reach: Reach, why: &str) {
        let secrets = &self.rules.secrets;
        let matters = match reach {
            Reach::Files => self.rules.guards_reads,
            Reach::Environment => {
                let all_open =
                    secrets.of_variable("*").is_some_and(|it| it.action == Action::Allow);
                secrets.restricts_variables || (self.rules.guards_variables() && !all_open)
            }
        };
        match self.mode {
            Mode::NoSandbox if matters => self.secret_ask(value, None, why),
            Mode::Confined if matters => self.unbounded_in_sandbox(value, why),
            // A script in a file may do more than show files.
            Mode::Outside => self.secret_ask(value, None, why),
            Mode::NoSandbox | Mode::Confined => {}
        }
    }

    fn secret_ask(&mut self, value: &str, rule: Option<&Rule>, why: &str) {
        self.push(Part {
            surface: SECRETS.to_owned(),
            value: value.to_owned(),
            span: self.span.clone(),
            action: Action::Ask,
            cause: Cause::Secret,
            rule: rule.map(|rule| rule.source.clone()),
            reason: format!("{}: {why}.", reason_start(value, Action::Ask)),
        });
    }
}
