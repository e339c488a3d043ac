//! Adds the rules of hosts to a policy, and keeps all that the policy protects.
//!
//! `chosen` picks the rules that a person wrote, `base` knows what the policy already says,
//! `secrets` keeps those denied, and `document` edits the text.

mod base;
mod chosen;
mod document;
mod secrets;

use super::wider::with_exceptions;
use crate::import::draft::{Draft, Rule, patterns, strictest};
use crate::import::{Error, Note, Source};
use base::Base;
use byleave_policy::{Action, NewRule, PolicyFile};
use document::Document;

/// The files to add to one scope's policy.
#[derive(Debug, Clone, Copy, Default)]
pub struct Addition<'a> {
    /// The scope's policy, if it has one.
    pub policy: Option<&'a str>,
    /// The policies of the scopes that it inherits from, widest first.
    pub wider: &'a [&'a str],
    /// The files.
    pub sources: &'a [&'a Source],
    /// The files that were added before these, whose asks they may not lift.
    pub earlier_sources: &'a [&'a Source],
    /// Whether to add only denies and asks.
    pub only_restrictions: bool,
}

/// A policy with more rules.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Extended {
    /// The file, unless it has all the rules already.
    pub text: Option<String>,
    /// The rules that it did not have.
    pub added: Vec<NewRule>,
    /// The allows that [`Addition::only_restrictions`] kept out.
    pub withheld: Vec<NewRule>,
    /// What could not be carried over as it was.
    pub notes: Vec<Note>,
}

/// The policy with the hosts' rules on top. Adding the same files again changes nothing.
///
/// The policy's denies and its own asks hold over them. An ask of a built-in policy gives way to an
/// allow that names it.
pub fn extend(addition: Addition) -> Result<Extended, Error> {
    let document = Document::parse(addition.policy, addition.wider)?;
    let (before, mut extended) = (document.text(), Extended::default());
    let mut base = Base::of(&document.layers);
    let earlier = chosen::rules(addition.earlier_sources, &base, &mut Vec::new());
    base.count_as_own(&earlier);
    let hosts = chosen::rules(addition.sources, &base, &mut extended.notes);
    for (surface, rules) in hosts.iter() {
        let mut rules = secrets::without_openings(surface, rules, &base, &mut extended.notes);
        if addition.only_restrictions {
            let allows = rules.iter().filter(|rule| rule.action == Action::Allow);
            let allows = allows.filter(|rule| !base.settles(surface, rule, &rules));
            extended.withheld.extend(allows.map(|rule| reported(surface, rule)));
            rules.retain(|rule| rule.action != Action::Allow && !rule.is_implied);
        }
        add(&document, &base, surface, &rules, &mut extended);
    }
    let text = document.text();
    PolicyFile::parse(text.as_bytes())?;
    if text == before {
        extended.added.clear();
    } else {
        extended.text = Some(text);
    }
    Ok(extended)
}

/// Adds the rules of one surface.
fn add(document: &Document, base: &Base, surface: &str, rules: &[Rule], extended: &mut Extended) {
    let is_new = |rule: &Rule| !base.settles(surface, rule, rules);
    for rule in rules.iter().filter(|rule| !rule.is_implied) {
        extended.notes.extend(base.objection(surface, rule));
    }
    let mut new = with_exceptions(surface, rules, is_new);
    let old = base.rules(surface);
    // In the place of `confine`, an ask leaves the commands that only read allowed.
    if let (Some(first), Some(default)) = (new.first(), old.first())
        && (first.action, first.is_catch_all()) == (Action::Ask, true)
        && (default.is_conditional, default.pattern.as_str()) == (true, "*")
    {
        document.ask_by_default(surface);
        extended.added.push(reported(surface, &new.remove(0)));
    }
    let (mut last, _) = strictest(surface, &[&new, &held(base, surface, &new)]);
    if !last.iter().any(|rule| new.contains(rule) && is_new(rule)) {
        return;
    }
    let added = new.iter().filter(|rule| !rule.is_implied && is_new(rule) && last.contains(rule));
    extended.added.extend(added.map(|rule| reported(surface, rule)));
    secrets::deny_again(surface, &mut last, base);
    // Rules that can no longer match would each draw a warning from lint.
    let is_dead = |old: &&Rule| {
        let covers = |new: &Rule| {
            !new.is_catch_all()
                && (new.action > old.action
                    || old.is_conditional
                    || (new.action == old.action && !old.has_options))
                && patterns::includes(&new.pattern, &old.pattern)
        };
        base.is_built_in(surface, old) && last.iter().any(covers)
    };
    old.iter().filter(is_dead).for_each(|rule| document.remove(surface, &rule.pattern));
    let is_reached = |(place, rule): &(usize, &Rule)| {
        let mut later = last.iter().skip(place + 1);
        !is_dead(rule) || !later.any(|later| patterns::includes(&later.pattern, &rule.pattern))
    };
    let reached = last.iter().enumerate().filter(is_reached).map(|(_, rule)| rule.clone());
    document.append(surface, reached.collect(), &old);
}

/// The policy's rules that `new` would override and must not, with their exceptions.
fn held(base: &Base, surface: &str, new: &[Rule]) -> Vec<Rule> {
    let mut old = Draft::default();
    for rule in base.rules(surface) {
        let gives_way =
            rule.action == Action::Ask && !rule.is_catch_all() && base.is_built_in(surface, &rule);
        let naming = new.iter().filter(|new| {
            gives_way
                && new.action == Action::Allow
                && patterns::includes(&rule.pattern, &new.pattern)
        });
        let exceptions = Vec::from_iter(naming.cloned());
        [rule].into_iter().chain(exceptions).for_each(|rule| old.push(surface, rule));
    }
    with_exceptions(surface, old.get(surface), |old| {
        let is_default = old.is_catch_all() && old.action != Action::Deny;
        let says_more = old.has_options && !base.is_built_in(surface, old);
        let overrides = |new: &Rule| {
            (new.action < old.action || (new.action == old.action && says_more))
                && patterns::overlap(surface, &new.pattern, &old.pattern)
        };
        !is_default && new.iter().any(overrides)
    })
}

fn reported(surface: &str, rule: &Rule) -> NewRule {
    NewRule { action: rule.action, surface: surface.to_owned(), pattern: rule.pattern.clone() }
}
