//! What becomes of the policy that an import replaces: its denies on files stay, and whatever
//! else it denied is named.

use serde_json::{Map, Value};

use super::wider::{merged, with_exceptions};
use super::{Destination, some_of};
use crate::import::Note;
use crate::import::draft::{
    Draft, OUTSIDE, PATHS, Rule, SECRETS, has_fallback, patterns, strictest,
};
use byleave_policy::syntax::{NETWORK, names_secret, wildcard};
use byleave_policy::{Action, syntax::paths};

pub(super) const FILE_TOOLS: &[&str] = &["read", "write", "edit", "grep", "find", "ls"];

/// Carries the `secrets` and the denies on named files over into `draft`.
pub(super) fn keep_protections(
    draft: &mut Draft,
    destination: Destination,
    settings: &Map<String, Value>,
    notes: &mut Vec<Note>,
) {
    let old = destination.replaced.map(Draft::of_policy).unwrap_or_default();
    let (secrets, whose) = secrets(&old, destination);
    if !secrets.is_empty() {
        let (rules, _) = strictest(SECRETS, &[draft.get(SECRETS), &secrets]);
        draft.set(SECRETS, rules);
        let message =
            format!("added from {whose}, so files such as .env stay closed under any broad allow");
        notes.push(Note::new(SECRETS, message));
    }
    let inherited = merged(destination.wider);
    keep_secrets_denied(draft, &[inherited.get(SECRETS), &secrets].concat());
    let mut kept = Vec::new();
    for surface in [PATHS, OUTSIDE, FILE_TOOLS].concat() {
        let own = draft.get(surface);
        let is_missing = |rule: &Rule| {
            rule.action == Action::Deny
                && !rule.is_catch_all()
                && !own.iter().any(|own| own.says_the_same(rule))
        };
        let mut carried = with_exceptions(surface, old.get(surface), is_missing);
        for rule in carried.iter().filter(|rule| is_missing(rule)) {
            if !kept.contains(&rule.pattern) {
                kept.push(rule.pattern.clone());
            }
        }
        // An exception ends a deny. It must not allow what the new rules leave to the fallback.
        if has_fallback(surface) && draft.catch_all(surface).is_none() {
            let floor = draft.fallback().unwrap_or(Action::Ask);
            carried.iter_mut().for_each(|rule| rule.action = rule.action.max(floor));
        }
        let (rules, _) = strictest(surface, &[own, &carried]);
        draft.set(surface, rules);
    }
    if !kept.is_empty() {
        let message = format!(
            "its denies on {} are kept; to drop one, edit the policy with `byleave policy set`",
            some_of(&kept)
        );
        notes.push(Note::new("the replaced policy", message));
    }
    notes.extend(dropped_denies(&old, draft));
    notes.extend(opened_network(&old, draft, destination));
    let Some(file) = destination.replaced else { return };
    let gone = file.settings().filter(|key| !settings.contains_key(*key));
    let gone: Vec<_> = gone.map(str::to_owned).collect();
    if !gone.is_empty() {
        notes.push(Note::new(
            "the replaced policy",
            format!("it no longer sets {}", some_of(&gone)),
        ));
    }
}

/// An ask that names a secret lowers its deny, which one that a host has built in must not do.
fn keep_secrets_denied(draft: &mut Draft, secrets: &[Rule]) {
    for surface in [PATHS, FILE_TOOLS].concat() {
        let mut rules = Draft::default();
        for rule in draft.get(surface) {
            let is_named = |secret: &&Rule| {
                let (name, secret_name) =
                    (paths::basename(&rule.pattern), paths::basename(&secret.pattern));
                rule.is_implied
                    && rule.action == Action::Ask
                    && secret.action == Action::Deny
                    && !wildcard::is_catch_all(secret_name)
                    && patterns::includes(secret_name, name)
                    && names_secret(&rule.pattern, &secret.pattern)
            };
            let named: Vec<_> = secrets.iter().filter(is_named).collect();
            // A secret without a slash is one in every directory, so the ask has nothing left.
            if named.iter().all(|secret| secret.pattern.contains('/')) {
                rules.push(surface, rule.clone());
                named
                    .iter()
                    .for_each(|secret| rules.add(&[surface], &[&secret.pattern], Action::Deny));
            }
        }
        draft.set(surface, rules.get(surface).to_vec());
    }
}

/// What a policy that is stored unchanged no longer protects.
pub(super) fn lost(new: &Draft, destination: Destination) -> Vec<Note> {
    let old = destination.replaced.map(Draft::of_policy).unwrap_or_default();
    let (secrets, _) = secrets(&old, destination);
    let open = secrets.iter().filter(|rule| {
        rule.action == Action::Deny
            && ![SECRETS, "path_read", "read"].iter().any(|surface| denies(new, surface, rule))
    });
    let open: Vec<_> = open.map(|rule| rule.pattern.clone()).collect();
    let unprotected = (!open.is_empty()).then(|| {
        let message = format!(
            "this file does not protect {}; to keep them unread, copy the `secrets` block of the \
            starter policy into its `permission`",
            some_of(&open)
        );
        Note::new(SECRETS, message)
    });
    let opened = opened_network(&old, new, destination);
    unprotected.into_iter().chain(dropped_denies(&old, new)).chain(opened).collect()
}

fn opened_network(old: &Draft, new: &Draft, destination: Destination) -> Option<Note> {
    let message = "its `network` rules are gone, so allowed commands may reach any host; to be \
        asked, add \"network\": {\"*\": \"ask\"}";
    (destination.is_default && !old.get(NETWORK).is_empty() && new.get(NETWORK).is_empty())
        .then(|| Note::new("the replaced policy", message))
}

fn secrets(old: &Draft, destination: Destination) -> (Vec<Rule>, &'static str) {
    match old.get(SECRETS) {
        [] if destination.is_default => {
            (Draft::starter().get(SECRETS).to_vec(), "the starter policy")
        }
        rules => (rules.to_vec(), "the replaced policy"),
    }
}

fn denies(draft: &Draft, surface: &str, rule: &Rule) -> bool {
    let mut covering = draft.effective(surface).iter().rev();
    match covering.find(|new| patterns::includes(&new.pattern, &rule.pattern)) {
        Some(new) => new.action == Action::Deny,
        None => has_fallback(surface) && draft.fallback() == Some(Action::Deny),
    }
}

fn dropped_denies(old: &Draft, new: &Draft) -> Option<Note> {
    let mut dropped = Vec::new();
    for (surface, rules) in old.iter().filter(|(surface, _)| *surface != SECRETS) {
        let gone =
            rules.iter().filter(|rule| rule.action == Action::Deny && !denies(new, surface, rule));
        dropped.extend(gone.map(|rule| format!("{surface} {}", rule.pattern)));
    }
    let message = format!(
        "its denies on {} are gone; `byleave policy history` lists the earlier versions",
        some_of(&dropped)
    );
    (!dropped.is_empty()).then(|| Note::new("the replaced policy", message))
}
