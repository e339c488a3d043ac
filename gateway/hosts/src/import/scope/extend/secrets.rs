//! Keeps secrets denied. In a policy, an allow or ask that names a secret's file lifts its deny.

use super::base::Base;
use crate::import::draft::{PATHS, Rule, SECRETS, patterns};
use crate::import::scope::replaced::FILE_TOOLS;
use crate::import::{Loss, Note};
use byleave_policy::Action;
use byleave_policy::syntax::{names_secret, paths, wildcard};

/// `rules` with none that lowers the deny on a file which is a secret in any directory.
pub(super) fn without_openings(
    surface: &str,
    rules: &[Rule],
    base: &Base,
    notes: &mut Vec<Note>,
) -> Vec<Rule> {
    let by_name = Vec::from_iter(secrets(surface, base).filter(|it| !it.pattern.contains('/')));
    let mut kept = Vec::new();
    for rule in rules {
        let name = paths::basename(&rule.pattern);
        let spelt_out = name.replace(['*', '?'], "").to_lowercase();
        let names = |secret: &&Rule| wildcard::matches(&secret.pattern.to_lowercase(), &spelt_out);
        let is_secret = by_name.iter().rfind(names).is_some_and(|it| it.action == Action::Deny);
        if rule.action == Action::Deny || !is_secret {
            kept.push(rule.clone());
            continue;
        }
        // With a wildcard it may also match files that are no secrets, and must still hold those.
        let loss = if rule.action == Action::Ask && name.contains(['*', '?']) {
            kept.push(Rule { action: Action::Deny, ..rule.clone() });
            Loss::Stricter("it names secrets, so it denies".to_owned())
        } else {
            Loss::LeftOut("it names a secret, which stays denied")
        };
        let entry = format!("{} `{}`", rule.action, rule.pattern);
        notes.extend((!rule.is_implied).then(|| loss.note(entry)));
    }
    kept
}

/// Follows `rules` with a deny on each secret path that one of them could name.
pub(super) fn deny_again(surface: &str, rules: &mut Vec<Rule>, base: &Base) {
    for secret in secrets(surface, base).filter(|secret| secret.pattern.contains('/')) {
        let lowers = |rule: &Rule| {
            rule.action != Action::Deny
                && may_meet(&rule.pattern, &secret.pattern)
                && names_secret(&rule.pattern, &secret.pattern)
                && patterns::overlap(surface, &rule.pattern, &secret.pattern)
        };
        if secret.action == Action::Deny && rules.iter().any(lowers) {
            rules.retain(|rule| rule.pattern != secret.pattern);
            rules.push(Rule::new(&secret.pattern, Action::Deny));
        }
    }
}

/// A path in the project is none of the secrets in a home or system directory.
fn may_meet(pattern: &str, secret: &str) -> bool {
    let is_absolute = secret.starts_with('/') || paths::after_home(secret).is_some();
    !(pattern.starts_with("./") && is_absolute)
}

/// The rules on secret files, if those of `surface` can lift them.
fn secrets(surface: &str, base: &Base) -> impl Iterator<Item = Rule> {
    let can_lift = PATHS.contains(&surface) || FILE_TOOLS.contains(&surface);
    let rules = if can_lift { base.rules(SECRETS) } else { Vec::new() };
    rules.into_iter().filter(|rule| !rule.pattern.starts_with('$') || rule.pattern.contains('/'))
}
