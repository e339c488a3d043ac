//! What a policy says before the hosts' rules are added.

use crate::import::Note;
use crate::import::draft::{Draft, FALLBACK, Rule, has_fallback, is_reserved, patterns};
use crate::import::scope::wider::merged;
use byleave_policy::syntax::wildcard;
use byleave_policy::{Action, CAREFUL, PolicyFile, STARTER};

/// The rules in force in a scope. A rule with a condition counts as an allow here.
pub(super) struct Base {
    rules: Draft,
    /// The rules of the built-in policies, less those that a host has too.
    built_in: Vec<(String, Rule)>,
}

impl Base {
    pub fn of(layers: &[PolicyFile]) -> Self {
        let mut built_in = Vec::new();
        for file in [STARTER, CAREFUL].iter().flat_map(|text| PolicyFile::parse(text.as_bytes())) {
            for (surface, rules) in Draft::of_policy(&file).iter() {
                built_in.extend(rules.iter().map(|rule| (surface.to_owned(), at_best(rule))));
            }
        }
        Self { rules: merged(layers), built_in }
    }

    /// Takes these for the person's own rules, even where a built-in policy has the same.
    pub fn count_as_own(&mut self, own: &Draft) {
        self.built_in.retain(|(surface, rule)| {
            rule.action == Action::Allow
                || !own.get(surface).iter().any(|it| it.says_the_same(rule))
        });
    }

    pub fn is_built_in(&self, surface: &str, rule: &Rule) -> bool {
        self.built_in.iter().any(|(name, known)| name == surface && known == rule)
    }

    /// A surface's rules, after the fallback if that denies.
    pub fn rules(&self, surface: &str) -> Vec<Rule> {
        let mut rules = Vec::from_iter(self.rules.get(surface).iter().map(at_best));
        // The names of other tools may have wildcards, on either side.
        for (name, others) in self.rules.iter().filter(|_| !is_reserved(surface)) {
            let meets = wildcard::matches(name, surface) || wildcard::matches(surface, name);
            if meets && name != surface && name != FALLBACK {
                rules.extend(others.iter().filter(|rule| rule.action != Action::Allow).cloned());
            }
        }
        if has_fallback(surface)
            && self.rules.fallback() == Some(Action::Deny)
            && !rules.iter().any(Rule::is_catch_all)
        {
            rules.insert(0, Rule::new("*", Action::Deny));
        }
        rules
    }

    /// The rule for whatever a surface does not name.
    pub fn default_of(&self, surface: &str) -> Option<Rule> {
        self.rules(surface).into_iter().rfind(Rule::is_catch_all)
    }

    /// Whether adding `rule`, one of a host's `list`, is needless or barred.
    pub fn settles(&self, surface: &str, rule: &Rule, list: &[Rule]) -> bool {
        if rule.action == Action::Allow {
            return self.covering(surface, rule).is_some_and(|old| {
                let is_plain_allow = old.action == Action::Allow && !old.is_conditional;
                is_plain_allow || self.holds_over(surface, &old, rule)
            });
        }
        let old = self.rules(surface);
        let says_as_much = |old: &Rule| {
            old.action >= rule.action
                && patterns::includes(&old.pattern, &rule.pattern)
                && (!old.is_catch_all() || rule.is_catch_all() || old.action == Action::Deny)
        };
        let Some(place) = old.iter().rposition(says_as_much) else { return false };
        let undoes = |later: &Rule| {
            later.action < rule.action
                && patterns::overlap(surface, &later.pattern, &rule.pattern)
                && !list.iter().any(|own| own.says_the_same(later))
                && (self.is_built_in(surface, later)
                    || patterns::includes(&later.pattern, &rule.pattern))
        };
        (rule.is_catch_all() && rule.action == Action::Ask) || !old.iter().skip(place).any(undoes)
    }

    /// Says which of the policy's rules hold over a host's.
    pub fn objection(&self, surface: &str, rule: &Rule) -> Option<Note> {
        let entry = format!("{} {surface} `{}`", rule.action, rule.pattern);
        let covering = self.covering(surface, rule);
        if let Some(old) =
            covering.filter(|old| old.action > rule.action && self.holds_over(surface, old, rule))
        {
            let message = format!("left out: the policy has {} `{}`", old.action, old.pattern);
            return Some(Note::new(entry, message));
        }
        let within = self.rules(surface).into_iter().filter(|old| {
            old.action > rule.action
                && patterns::includes(&rule.pattern, &old.pattern)
                && !patterns::includes(&old.pattern, &rule.pattern)
        });
        let within = Vec::from_iter(within.map(|old| old.pattern));
        let message = format!("the policy still holds {}", crate::import::scope::some_of(&within));
        (!within.is_empty()).then(|| Note::new(entry, message))
    }

    /// The last rule that matches all that `rule` does.
    fn covering(&self, surface: &str, rule: &Rule) -> Option<Rule> {
        self.rules(surface).into_iter().rfind(|old| patterns::includes(&old.pattern, &rule.pattern))
    }

    /// A default is there to be refined, and so is a built-in ask.
    fn holds_over(&self, surface: &str, old: &Rule, new: &Rule) -> bool {
        old.action == Action::Deny
            || (!self.is_built_in(surface, old) && (!old.is_catch_all() || new.is_catch_all()))
    }
}

fn at_best(rule: &Rule) -> Rule {
    Rule { action: if rule.is_conditional { Action::Allow } else { rule.action }, ..rule.clone() }
}
