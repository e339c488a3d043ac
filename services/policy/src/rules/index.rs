//! Finds the patterns that match a value, at a cost that does not grow with their number.

use std::collections::{BTreeSet, HashMap};

use aho_corasick::AhoCorasick;

use super::wildcard;

/// Up to this many patterns are quicker to try than to search for.
const FEW: usize = 4;

/// Patterns in order, each with an item.
///
/// A pattern is filed under its rarest literal, and is tried only on values that hold it.
#[derive(Debug)]
pub(crate) struct Index<T> {
    entries: Vec<(String, T)>,
    literals: Option<AhoCorasick>,
    by_literal: Vec<Vec<usize>>,
    unfiled: Vec<usize>,
}

impl<T> FromIterator<(String, T)> for Index<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(entries: I) -> Self {
        let entries: Vec<_> = entries.into_iter().collect();
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for literal in entries.iter().flat_map(|(pattern, _)| wildcard::literals(pattern)) {
            *uses.entry(literal).or_default() += 1;
        }
        let mut filed: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut unfiled = Vec::new();
        for (position, (pattern, _)) in entries.iter().enumerate() {
            let rarity = |literal: &&str| (uses.get(literal).copied(), usize::MAX - literal.len());
            match wildcard::literals(pattern).min_by_key(rarity) {
                Some(literal) => filed.entry(literal).or_default().push(position),
                None => unfiled.push(position),
            }
        }
        let (literals, by_literal): (Vec<_>, Vec<_>) = filed.into_iter().unzip();
        let literals = (entries.len() > FEW).then(|| AhoCorasick::new(literals).ok()).flatten();
        if literals.is_none() {
            unfiled = (0..entries.len()).collect();
        }
        Self { entries, literals, by_literal, unfiled }
    }
}

impl<T> Index<T> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The items whose patterns match, last first.
    pub fn matching<'a>(&'a self, value: &str) -> impl Iterator<Item = &'a T> {
        let mut positions = self.unfiled.clone();
        if let Some(literals) = &self.literals {
            let mut seen = BTreeSet::new();
            for hit in
                literals.find_overlapping_iter(value).filter(|hit| seen.insert(hit.pattern()))
            {
                positions
                    .extend(self.by_literal.get(hit.pattern().as_usize()).into_iter().flatten());
            }
            positions.sort_unstable();
        }
        positions
            .into_iter()
            .rev()
            .filter_map(|position| self.entries.get(position))
            .filter(move |(pattern, _)| wildcard::matches(pattern, value))
            .map(|(_, item)| item)
    }

    pub fn last(&self, value: &str) -> Option<&T> {
        self.matching(value).next()
    }
}
