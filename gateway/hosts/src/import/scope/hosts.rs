//! Joins the rules of the hosts that have files for one scope.
//!
//! Where the rules of two hosts match a call, the stricter wins. Where one has a rule and the
//! others only a default, the rule wins. Where none has a rule, the strictest default does.

use crate::Host;
use crate::import::draft::{Draft, FALLBACK, Rule, has_fallback, is_reserved, strictest};
use crate::import::source::Files;
use crate::import::{Conversion, Note};
use byleave_policy::Action;

pub(super) fn joined(files: Files, is_default: bool) -> (Draft, Vec<Note>) {
    let hosts = files.hosts();
    let mut all: Vec<_> = hosts.iter().map(|host| files.convert(*host, is_default)).collect();
    let mut notes: Vec<_> = all.iter_mut().flat_map(|one| std::mem::take(&mut one.notes)).collect();
    let (mut draft, rules) = match all.as_mut_slice() {
        [only] => (std::mem::take(&mut only.defaults), std::mem::take(&mut only.rules)),
        all => {
            let message = "where their rules disagree the strictest wins; a call that only one \
                has a rule for follows that rule, on every host";
            notes.push(Note::new(listed(&hosts), message));
            all.iter_mut().for_each(count_allow_all_as_default);
            let defaults: Vec<_> = all.iter().map(|one| &one.defaults).collect();
            let rules: Vec<_> = all.iter().map(|one| &one.rules).collect();
            (strictest_defaults(&defaults), strictest_rules(&rules, &mut notes))
        }
    };
    if !is_default {
        return (rules, notes);
    }
    draft.append(&rules);
    if draft.fallback() == Some(Action::Allow) {
        let message = format!(
            "allowed, as in {}, and now on every host; to be asked, set \"*\" to \"ask\"",
            listed(&hosts)
        );
        notes.push(Note::new("calls that no rule names", message));
    }
    (draft, notes)
}

pub(super) fn listed(hosts: &[&dyn Host]) -> String {
    crate::listed(hosts.iter().map(|host| host.about().title), "and")
}

/// An allow for every tool names nothing, and must not lift what the other hosts ask by default.
fn count_allow_all_as_default(Conversion { defaults, rules, .. }: &mut Conversion) {
    if rules.fallback() != Some(Action::Allow) {
        return;
    }
    let mut named = Draft::default();
    for (surface, list) in rules.iter() {
        for rule in list {
            let is_default = rule.is_catch_all() && rule.action == Action::Allow;
            (if is_default { &mut *defaults } else { &mut named }).push(surface, rule.clone());
        }
    }
    *rules = named;
}

fn surfaces(drafts: &[&Draft]) -> Vec<String> {
    let mut names = Vec::new();
    for name in drafts.iter().flat_map(|draft| draft.names()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn strictest_defaults(drafts: &[&Draft]) -> Draft {
    let fallback = |draft: &Draft| draft.fallback().unwrap_or(Action::Ask);
    let mut joined = Draft::default();
    for surface in surfaces(drafts) {
        let whole = |draft: &&Draft| {
            let is_open = has_fallback(&surface) && draft.catch_all(&surface).is_none();
            let first = is_open.then(|| Rule::new("*", fallback(draft)));
            first.into_iter().chain(draft.get(&surface).iter().cloned()).collect::<Vec<_>>()
        };
        let lists: Vec<_> = drafts.iter().map(whole).collect();
        let lists: Vec<_> = lists.iter().map(Vec::as_slice).collect();
        joined.set(&surface, strictest(&surface, &lists).0);
    }
    joined
}

pub(super) fn strictest_rules(drafts: &[&Draft], notes: &mut Vec<Note>) -> Draft {
    let mut lists = Vec::new();
    for surface in surfaces(drafts) {
        let each: Vec<_> = drafts.iter().map(|draft| draft.effective(&surface)).collect();
        let (rules, raised) = strictest(&surface, &each);
        // What is said of `write` goes for `path_write` too.
        for (rule, action) in raised.into_iter().filter(|_| surface != "path_write") {
            let entry = format!("{} {surface} `{}`", rule.action, rule.pattern);
            notes.push(Note::new(entry, format!("now {action}: another host's rule is stricter")));
        }
        lists.push((surface, rules));
    }
    // Other tools' surfaces may have wildcards, and then the later one wins.
    lists.sort_by_key(|(surface, rules)| {
        let is_other = surface != FALLBACK && !is_reserved(surface);
        rules.last().filter(|_| is_other).map(|rule| rule.action)
    });
    let mut joined = Draft::default();
    lists.into_iter().for_each(|(surface, rules)| joined.set(&surface, rules));
    joined
}
