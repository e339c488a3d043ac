//! The files that a search must look out for: a few loose patterns that cover every restricted one.

use std::collections::BTreeSet;

use super::{Index, Rule};
use crate::{Action, paths};

#[derive(Debug)]
pub(crate) struct Watch {
    /// Lower-case patterns on absolute paths, with no wildcard but `*`.
    pub patterns: Vec<String>,
    index: Index<()>,
}

impl Watch {
    /// Covers each deny and ask among `rules` that singles files out.
    pub fn of<'a>(rules: impl Iterator<Item = &'a Rule>) -> Self {
        let targeted = rules.filter(|rule| rule.action != Action::Allow && !rule.is_catch_all());
        Self::covering(targeted.map(|rule| rule.source.pattern.as_str()))
    }

    /// Covers each of these patterns of a policy file.
    pub fn covering<'a>(patterns: impl Iterator<Item = &'a str>) -> Self {
        Self::exactly(patterns.map(loosen))
    }

    /// Of patterns that are already loose.
    pub fn exactly(patterns: impl Iterator<Item = String>) -> Self {
        let patterns = BTreeSet::from_iter(patterns);
        let index = patterns.iter().map(|pattern| (pattern.clone(), ())).collect();
        Self { patterns: Vec::from_iter(patterns), index }
    }

    /// Whether a rule may restrict this path, which need not be absolute.
    pub fn matches(&self, path: &str) -> bool {
        !self.index.is_empty()
            && self.index.last(&["/", &path.to_ascii_lowercase()].concat()).is_some()
    }
}

/// The end of a pattern, which holds wherever the project and the home are.
fn loosen(pattern: &str) -> String {
    let pattern = super::lookalikes::as_typed(pattern);
    let pattern = paths::after_home(&pattern).unwrap_or(&pattern);
    let steps = Vec::from_iter(pattern.split('/').filter(|step| !matches!(*step, "" | "." | "..")));
    // One step at the end would often be a bare `*`.
    let is_telling = |step: &&str| step.chars().any(char::is_alphanumeric);
    let start = steps.iter().rposition(is_telling).unwrap_or(0).saturating_sub(1);
    let end = steps.get(start..).unwrap_or_default().join("/");
    let mut loose = String::from(if end.starts_with('*') || end.is_empty() { "*" } else { "*/" });
    for character in end.chars() {
        match character {
            _ if character.is_ascii_graphic() && !"*?".contains(character) => {
                loose.push(character.to_ascii_lowercase());
            }
            _ if loose.ends_with('*') => {}
            _ => loose.push('*'),
        }
    }
    loose
}
