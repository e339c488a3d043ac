//! Fits a converted policy above those of wider scopes, without lifting what they restrict.

use std::collections::HashSet;

use super::{Destination, some_of};
use crate::import::draft::{Draft, FALLBACK, Rule, has_fallback, patterns, strictest};
use crate::import::source::Files;
use crate::{Host, import::Note};
use byleave_policy::{Action, PolicyFile, syntax::paths};

/// States again, after the draft's own rules, the wider denies and asks that they would override.
///
/// The wider files of one of `hosts` are not among them: that host's own order has decided.
pub(super) fn keep_restrictions(
    draft: &mut Draft,
    destination: Destination,
    hosts: &[&'static dyn Host],
    notes: &mut Vec<Note>,
) {
    let files = Files { wider: &[], own: destination.wider_sources };
    let (mut restrictions, mut imported) = (Vec::new(), Vec::new());
    let inherited = merged(destination.wider);
    for host in files.hosts() {
        let conversion = files.convert(host, true);
        if !hosts.contains(&host) {
            restrictions.push(conversion.rules.clone());
        } else if hosts.len() == 1 {
            drop_inherited(draft, &conversion.rules);
        }
        imported.extend([conversion.defaults, conversion.rules]);
    }
    restrictions.push(not_imported(&inherited, &imported));

    let mut kept = Vec::new();
    let surfaces: Vec<_> = draft.names().into_iter().chain(inherited.names()).collect();
    let mut seen = HashSet::new();
    for surface in surfaces.iter().filter(|surface| seen.insert(*surface)) {
        let own = draft.effective(surface).to_vec();
        let is_overridden = |rule: &Rule| {
            let is_looser = |own: &&Rule| own.action < rule.action;
            let mut looser = own.iter().filter(is_looser);
            looser.any(|own| patterns::overlap(surface, &own.pattern, &rule.pattern))
        };
        let restated = restrictions
            .iter()
            .map(|wider| with_exceptions(surface, wider.effective(surface), is_overridden));
        let restated: Vec<_> = restated.collect();
        let new = restated.iter().flatten().filter(|rule| is_overridden(rule));
        kept.extend(new.map(|rule| format!("{} {surface} {}", rule.action, rule.pattern)));
        let lists: Vec<_> = [&own].into_iter().chain(&restated).map(Vec::as_slice).collect();
        draft.set(surface, strictest(surface, &lists).0);
    }
    if !kept.is_empty() {
        let message =
            format!("these rules of theirs hold over the imported ones: {}", some_of(&kept));
        notes.push(Note::new("wider scopes", message));
    }
    if !destination.wider.is_empty() && destination.wider_sources.is_empty() {
        let message = "a call that these rules do not name is left to the wider scopes; to bring \
            in your own settings too, name them in the same command";
        notes.push(Note::new("scope", message));
    }
}

/// The wider rules that no file of this import accounts for. An ask on a whole surface is only a
/// default, which a narrower scope is there to refine.
fn not_imported(inherited: &Draft, imported: &[Draft]) -> Draft {
    let mut rest = Draft::default();
    for (surface, rules) in inherited.iter() {
        let is_accounted_for = |rule: &Rule| match rule.is_catch_all() {
            true => {
                rule.action != Action::Deny
                    || imported.iter().any(|one| {
                        one.fallback() == Some(Action::Deny)
                            || one.catch_all(surface) == Some(Action::Deny)
                    })
            }
            false => {
                imported.iter().flat_map(|one| one.get(surface)).any(|own| own.says_the_same(rule))
            }
        };
        rest.set(surface, rules.iter().filter(|rule| !is_accounted_for(rule)).cloned().collect());
    }
    rest
}

/// The rules that are `wanted`, with the later ones that make exceptions to them.
pub(super) fn with_exceptions(
    surface: &str,
    rules: &[Rule],
    wanted: impl Fn(&Rule) -> bool,
) -> Vec<Rule> {
    let mut kept: Vec<Rule> = Vec::new();
    for rule in rules {
        let overrides = |earlier: &Rule| {
            earlier.action != rule.action
                && patterns::overlap(surface, &earlier.pattern, &rule.pattern)
        };
        if wanted(rule) || kept.iter().any(overrides) {
            kept.push(rule.clone());
        }
    }
    kept
}

/// Drops the rules at the start of each list that the wider scope already states.
fn drop_inherited(draft: &mut Draft, wider: &Draft) {
    for surface in draft.names() {
        let (own, wider) = (draft.get(&surface), wider.get(&surface));
        let shared = own.iter().zip(wider).take_while(|(own, wider)| own == wider).count();
        // A list that only stops short of the wider one is there to undo the rest.
        let is_whole_tool = own.first().is_some_and(Rule::is_catch_all) && own.len() == 1;
        if !(is_whole_tool && (wider.len() > 1 || draft.fallback().is_some())) {
            let rest = own.iter().skip(shared).cloned().collect();
            draft.set(&surface, rest);
        }
    }
}

/// The rules of `layers` as one, in which a repeated key keeps its place.
pub(super) fn merged(layers: &[PolicyFile]) -> Draft {
    let mut merged = Draft::default();
    let mut earlier: Vec<&PolicyFile> = Vec::new();
    for layer in layers {
        for (surface, new) in Draft::of_policy(layer).iter() {
            let replaces = is_bare(&[layer], surface) || is_bare(&earlier, surface);
            let mut rules = if replaces { Vec::new() } else { merged.get(surface).to_vec() };
            for rule in new {
                match rules.iter_mut().find(|old| old.pattern == rule.pattern) {
                    Some(old) => old.clone_from(rule),
                    None => rules.push(rule.clone()),
                }
            }
            merged.set(surface, rules);
        }
        earlier.push(layer);
    }
    merged
}

pub(super) fn family(surface: &str) -> &str {
    let stem = surface.strip_suffix("_read").or_else(|| surface.strip_suffix("_write"));
    stem.filter(|stem| matches!(*stem, "path" | "external_directory")).unwrap_or(surface)
}

/// Whether the last of `layers` to have a surface writes it as one action, which any map replaces.
pub(super) fn is_bare(layers: &[&PolicyFile], surface: &str) -> bool {
    let in_layer = |layer: &&PolicyFile| {
        let mut written =
            layer.surfaces.iter().filter(|one| one.name == surface || one.name == family(surface));
        written.next().map(|first| first.bare && written.next().is_none())
    };
    layers.iter().rev().find_map(in_layer).unwrap_or(false)
}

/// Makes the draft's rules follow the inherited ones, in their own order, and replace none.
pub(super) fn place_last(draft: &mut Draft, layers: &[PolicyFile]) {
    if layers.is_empty() {
        return;
    }
    let inherited = merged(layers);
    let fallback = draft.fallback().or(inherited.fallback()).unwrap_or(Action::Ask);
    for surface in draft.names().iter().filter(|surface| *surface != FALLBACK) {
        let mut rules = draft.get(surface).to_vec();
        if is_bare(&layers.iter().collect::<Vec<_>>(), surface) {
            let unruled = if has_fallback(surface) { fallback } else { Action::Allow };
            let erased = inherited.catch_all(surface).filter(|action| *action != unruled);
            if let (Some(action), None) = (erased, draft.catch_all(surface)) {
                rules.insert(0, Rule::new("*", action));
            }
        } else {
            let written = layers.iter().flat_map(|layer| &layer.surfaces);
            let written = written.filter(|one| one.name == *surface || one.name == family(surface));
            let keys = written.flat_map(|one| &one.entries).map(|entry| entry.pattern.clone());
            respell(surface, &mut rules, &keys.collect());
        }
        draft.set(surface, rules);
    }
}

/// A key that a wider scope has too would keep its place there. So it is spelt another way.
fn respell(surface: &str, rules: &mut [Rule], inherited: &HashSet<String>) {
    let mut taken: HashSet<_> = rules.iter().map(|rule| rule.pattern.clone()).collect();
    for rule in rules.iter_mut().filter(|rule| inherited.contains(&rule.pattern)) {
        let spellings = std::iter::successors(Some(rule.clone()), |last| {
            Some(last.on(other_spelling(surface, last)?))
        });
        let mut spellings = spellings.map(|rule| rule.pattern);
        if let Some(free) = spellings.find(|key| !inherited.contains(key) && !taken.contains(key)) {
            taken.insert(free.clone());
            rule.pattern = free;
        }
    }
}

fn other_spelling(surface: &str, rule: &Rule) -> Option<String> {
    let key = rule.pattern.as_str();
    if matches!(surface, "bash" | "network") && !rule.is_catch_all() {
        Some(format!("{key} "))
    } else if key.contains('*') && !key.ends_with(" *") {
        Some(key.replacen('*', "**", 1))
    } else if rule.action != Action::Allow || matches!(surface, "mcp" | "skill") {
        Some(format!("{key} *"))
    } else if let Some(rest) = key.strip_prefix("~/") {
        Some(format!("$HOME/{rest}"))
    } else {
        let relative = key.strip_prefix("./").filter(|rest| paths::after_home(rest).is_none());
        relative.map(str::to_owned)
    }
}
