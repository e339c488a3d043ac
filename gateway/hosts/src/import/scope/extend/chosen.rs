//! The rules that a person wrote in their hosts, without the hosts' defaults.

use super::base::Base;
use crate::import::draft::{Draft, FALLBACK, OUTSIDE, PATHS, Rule, SECRETS, patterns};
use crate::import::scope::hosts::strictest_rules;
use crate::import::source::Files;
use crate::import::{Conversion, Loss, Note, Source};
use byleave_policy::Action;
use byleave_policy::syntax::{NETWORK, paths};

const EDITS: &[&str] = &["write", "edit", "path_write"];

/// The rules of `sources` as one. Where two hosts disagree, the stricter wins.
pub(super) fn rules(sources: &[&Source], base: &Base, notes: &mut Vec<Note>) -> Draft {
    let mut drafts = Vec::new();
    for host in (Files { wider: &[], own: sources }).hosts() {
        let own = Vec::from_iter(sources.iter().copied().filter(|source| source.host() == host));
        let Conversion { defaults, rules, notes: lost } =
            Files { wider: &[], own: &own }.convert(host, true);
        // What is said of a host's defaults is beside the point: the policy keeps its own.
        notes.extend(lost.into_iter().filter(|note| !note.entry.starts_with(Note::UNNAMED_CALLS)));
        let settings = own.iter().filter_map(|source| source.as_policy());
        let settings = settings.flat_map(|policy| policy.file.settings());
        let not_a_rule = |key| Loss::LeftOut("only rules are added").note(key);
        notes.extend(settings.filter(|key| *key != "yoloMode").map(not_a_rule));
        if rules.fallback().or(defaults.fallback()) == Some(Action::Deny) {
            let entry = format!("{}'s deny on all that no rule names", host.about().title);
            notes.push(Loss::LeftOut("only the host itself applies it").note(entry));
        }
        drafts.push(written(&rules, base, notes));
    }
    match drafts.len() {
        1 => drafts.pop().unwrap_or_default(),
        _ => strictest_rules(&Vec::from_iter(&drafts), notes),
    }
}

/// One host's rules, less those that stand for a default or that the policy has a better one for.
fn written(rules: &Draft, base: &Base, notes: &mut Vec<Note>) -> Draft {
    let mut draft = Draft::default();
    for (surface, list) in rules.iter().filter(|(surface, _)| *surface != FALLBACK) {
        let default = base.default_of(surface);
        let is_safeguarded = default.as_ref().is_some_and(|rule| rule.is_conditional);
        let mut kept: Vec<Rule> = Vec::new();
        for rule in list {
            let meets = |earlier: &Rule| {
                earlier.action != rule.action
                    && patterns::overlap(surface, &earlier.pattern, &rule.pattern)
            };
            let is_exception = kept.iter().any(meets);
            let mut leave_out = |why| {
                let entry = format!("{} {surface} `{}`", rule.action, rule.pattern);
                notes.push(Loss::LeftOut(why).note(entry));
                false
            };
            let keeps = match (rule.action, rule.is_catch_all()) {
                _ if rule.is_implied => is_exception,
                (action, true) if rules.fallback() == Some(action) => false,
                (Action::Allow, _) if surface == SECRETS => leave_out("it would open a secret"),
                (Action::Allow, _)
                    if is_safeguarded && EDITS.contains(&surface) && is_inside(&rule.pattern) =>
                {
                    is_exception
                }
                (Action::Allow, true) if PATHS.contains(&surface) => false,
                (Action::Allow, true) if is_guarded(surface) => {
                    leave_out("it would hold on every host, with or without a sandbox")
                }
                // An ask that allows refine is the host's default, as it is without any rule.
                (Action::Ask, true)
                    if is_safeguarded && list.iter().any(|it| it.action == Action::Allow) =>
                {
                    leave_out("the sandbox and snapshots stand in its place")
                }
                _ => true,
            };
            kept.extend(keeps.then(|| rule.clone()));
        }
        draft.set(surface, kept);
    }
    draft
}

/// Whether an allow for all of a surface would lift a safeguard.
fn is_guarded(surface: &str) -> bool {
    [&["bash", "web_fetch", NETWORK], EDITS, OUTSIDE].concat().contains(&surface)
}

fn is_inside(pattern: &str) -> bool {
    !(pattern.starts_with('/')
        || pattern.starts_with("../")
        || paths::after_home(pattern).is_some())
}
