//! Rules that never decide, because a later one matches all that they do.

use std::collections::HashMap;

use super::Written;
use crate::file::json::Fault;
use crate::rules::index::Index;
use crate::rules::network::{HostPattern, NETWORK};
use crate::wildcard::{self, includes};
use crate::{Action, paths};

const FAMILIES: [&str; 2] = ["path", "external_directory"];

/// The rules in order, with their patterns as the engine reads them.
struct Table<'a> {
    rules: &'a [Written<'a>],
    by_surface: HashMap<&'a str, Index<(usize, String)>>,
    /// The surface names that have wildcards.
    wide: Index<&'a str>,
}

pub(super) fn find(rules: &[Written]) -> Vec<Fault> {
    let mut grouped: HashMap<&str, Vec<_>> = HashMap::new();
    for (order, rule) in rules.iter().enumerate().filter(|(_, rule)| !is_fallback(rule)) {
        grouped.entry(rule.surface).or_default().push((spelt(rule), (order, spelt(rule))));
    }
    let wide = grouped.keys().filter(|name| name.contains(['*', '?']));
    let table = Table {
        rules,
        wide: wide.map(|name| ((*name).to_owned(), *name)).collect(),
        by_surface: grouped
            .into_iter()
            .map(|(name, list)| (name, Index::from_iter(list)))
            .collect(),
    };
    let shadowed = |(order, rule)| Some(fault(rule, table.shadow(order, rule)?));
    rules.iter().enumerate().filter(|(_, rule)| !is_fallback(rule)).filter_map(shadowed).collect()
}

impl Table<'_> {
    fn shadow(&self, order: usize, rule: &Written) -> Option<&Written<'_>> {
        let pattern = spelt(rule);
        let on = |surface: &str, from: usize| {
            let later = self.by_surface.get(surface)?.matching(&pattern);
            let mut later = later.take_while(|(other, _)| *other >= from);
            self.rules.get(later.find(|(_, wider)| includes(wider, &pattern))?.0)
        };
        let own = on(rule.surface, order + 1);
        if rule.surface == NETWORK {
            // Only an allow without a wildcard opens a private address.
            let is_exact =
                |rule: &Written| HostPattern::parse(rule.pattern).is_some_and(|it| it.is_exact());
            let both_allow = |later: &Written| rule.action.max(later.action) == Action::Allow;
            return own.filter(|later| !(both_allow(later) && is_exact(rule) && !is_exact(later)));
        }
        if FAMILIES.contains(&rule.surface) {
            // A direction's rules follow those for both, wherever they are written.
            let direction = |name| on(&format!("{}_{name}", rule.surface), 0);
            let [read, write] = [direction("read"), direction("write")];
            let opens = |later: &&Written| {
                rule.action == Action::Deny
                    && later.action == Action::Allow
                    && later.pattern != rule.pattern
            };
            return own.or(write.and(read)).or(write.filter(opens)).or(read.filter(opens));
        }
        let wider = self.wide.matching(rule.surface).filter(|name| includes(name, rule.surface));
        own.or_else(|| wider.into_iter().find_map(|name| on(name, order + 1)))
    }
}

fn is_fallback(rule: &Written) -> bool {
    rule.surface == "*" && wildcard::is_catch_all(rule.pattern)
}

fn spelt(rule: &Written) -> String {
    match rule.surface {
        "bash" => rule.pattern.split_whitespace().collect::<Vec<_>>().join(" "),
        NETWORK => HostPattern::parse(rule.pattern).map(|it| it.to_string()).unwrap_or_default(),
        _ => paths::expand_home(rule.pattern, ""),
    }
}

fn fault(rule: &Written, later: &Written) -> Fault {
    let message = format!(
        "the {} rule `{}` is overridden by the later {} rule `{}`, which matches all that it does",
        rule.surface, rule.pattern, later.surface, later.pattern
    );
    let hint = match (rule.action, rule.condition) == (later.action, later.condition) {
        true => "remove it, since both say the same".to_owned(),
        false if rule.condition.is_some() => {
            "the last match wins, so move this rule after it".to_owned()
        }
        false => format!("the last match wins, so move this {} after it", rule.action),
    };
    Fault::new(rule.offset, message, hint)
}
