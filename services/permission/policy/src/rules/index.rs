//! Finds the patterns that match a value, at a cost that does not grow with their number.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;

use crate::wildcard;

/// Up to this many patterns are quicker to try than to search for.
const FEW: usize = 4;

/// Patterns in order, each with an item.
///
/// A pattern is filed under its rarest literal, and is tried only on values that hold it.
#[derive(Debug)]
pub(crate) struct Index<T> {
    entries: Vec<(String, T)>,
    /// Made on first use, since a process that confines one command uses few of a policy's indexes.
    filing: OnceLock<Filing>,
}

#[derive(Debug)]
struct Filing {
    literals: Option<AhoCorasick>,
    by_literal: Vec<Vec<usize>>,
    unfiled: Vec<usize>,
}

impl<T> FromIterator<(String, T)> for Index<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect(), filing: OnceLock::new() }
    }
}

impl Filing {
    fn of<T>(entries: &[(String, T)]) -> Self {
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
        Self { literals, by_literal, unfiled }
    }
}

impl<T> Index<T> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The lists of positions whose patterns may match.
    fn candidates<'a>(&'a self, value: &'a str) -> impl Iterator<Item = &'a Vec<usize>> {
        let filing = self.filing.get_or_init(|| Filing::of(&self.entries));
        let mut seen = BTreeSet::new();
        let hits =
            filing.literals.iter().flat_map(move |literals| literals.find_overlapping_iter(value));
        let first_hits =
            hits.map(|hit| hit.pattern().as_usize()).filter(move |literal| seen.insert(*literal));
        first_hits.filter_map(|literal| filing.by_literal.get(literal)).chain([&filing.unfiled])
    }

    fn item_if_matching(&self, position: usize, value: &str) -> Option<&T> {
        let (pattern, item) = self.entries.get(position)?;
        wildcard::matches(pattern, value).then_some(item)
    }

    /// The items whose patterns match, last first.
    pub fn matching<'a>(&'a self, value: &str) -> impl Iterator<Item = &'a T> {
        let mut positions = Vec::from_iter(self.candidates(value).flatten().copied());
        positions.sort_unstable();
        positions
            .into_iter()
            .rev()
            .filter_map(move |position| self.item_if_matching(position, value))
    }

    pub fn last(&self, value: &str) -> Option<&T> {
        let mut last = None::<(usize, &T)>;
        for positions in self.candidates(value) {
            let mut later =
                positions.iter().rev().take_while(|&&at| last.is_none_or(|(found, _)| at > found));
            last = later.find_map(|&at| Some((at, self.item_if_matching(at, value)?))).or(last);
        }
        last.map(|(_, item)| item)
    }
}
