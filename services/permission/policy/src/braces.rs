//! Brace expansion: `a{b,c}` and `{1..3}`.

use crate::limits::MAX_PATH_BYTES;

const MAX_RESULTS: usize = 256;

/// One character of a word, or a part of it that braces do not apply to, such as quoted text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Atom<T> {
    Bare(char),
    Other(T),
}

impl<T> Atom<T> {
    fn bare(&self) -> Option<char> {
        if let Self::Bare(character) = self { Some(*character) } else { None }
    }
}

/// Expands the braces in a search's filter.
pub(crate) fn expand_braces(text: &str) -> Vec<String> {
    let atoms = || Vec::from_iter(text.chars().map(Atom::<()>::Bare));
    match text.contains('{').then(|| expand(&atoms())).flatten().flatten() {
        Some(words) => {
            words.iter().map(|word| word.iter().filter_map(Atom::bare).collect()).collect()
        }
        None => vec![text.to_owned()],
    }
}

/// `None` when nothing expands, and `Some(None)` when too much does.
pub(crate) fn expand<T: Copy + PartialEq>(atoms: &[Atom<T>]) -> Option<Option<Vec<Vec<Atom<T>>>>> {
    if atoms.len() > MAX_PATH_BYTES {
        return Some(None);
    }
    let (mut pending, mut done) = (split(atoms)?, Vec::new());
    pending.reverse();
    while let Some(atoms) = pending.pop() {
        match split(&atoms) {
            Some(alternatives) => pending.extend(alternatives.into_iter().rev()),
            None => done.push(atoms),
        }
        if done.len() + pending.len() > MAX_RESULTS {
            return Some(None);
        }
    }
    Some(Some(done))
}

/// The words that the first complete group gives.
fn split<T: Copy + PartialEq>(atoms: &[Atom<T>]) -> Option<Vec<Vec<Atom<T>>>> {
    let mut open: Vec<(usize, bool)> = Vec::new();
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Bare('{') => open.push((at, false)),
            Atom::Bare(',') => {
                open.last_mut().into_iter().for_each(|(_, has_comma)| *has_comma = true)
            }
            Atom::Bare('}') => {
                let Some((start, has_comma)) = open.pop() else { continue };
                let inside = atoms.get(start + 1..at)?;
                let list =
                    || inside.split(|atom| *atom == Atom::Bare(',')).map(<[_]>::to_vec).collect();
                let Some(middles) = has_comma.then(list).or_else(|| range(inside)) else {
                    continue;
                };
                let (before, after) = (atoms.get(..start)?, atoms.get(at + 1..)?);
                return Some(
                    middles
                        .iter()
                        .map(|middle: &Vec<_>| [before, middle, after].concat())
                        .collect(),
                );
            }
            _ => {}
        }
    }
    None
}

fn range<T>(inside: &[Atom<T>]) -> Option<Vec<Vec<Atom<T>>>> {
    let text: String = inside.iter().take(64).map(Atom::bare).collect::<Option<_>>()?;
    let mut bounds = text.split("..");
    let (first, last) = (bounds.next()?, bounds.next()?);
    let items: Vec<String> = match (first.parse::<i64>(), last.parse::<i64>()) {
        (Ok(from), Ok(to)) => {
            let is_padded =
                |end: &str| end.trim_start_matches('-').starts_with('0') && end.len() > 1;
            let width =
                if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
            let step = bounds.next().and_then(|step| step.parse::<i64>().ok()).unwrap_or(1);
            let step = i128::from(step).abs().max(1) * if from > to { -1 } else { 1 };
            let numbers = std::iter::successors(Some(i128::from(from)), |last| Some(last + step));
            let within = i128::from(from.min(to))..=i128::from(from.max(to));
            // One past the limit is enough for the whole word to be refused.
            let numbers =
                numbers.take_while(|number| within.contains(number)).take(MAX_RESULTS + 1);
            numbers.map(|number| format!("{number:0width$}")).collect()
        }
        _ => {
            let letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic);
            let (from, to) = (letter(first)?, letter(last)?);
            (from.min(to)..=from.max(to)).map(String::from).collect()
        }
    };
    Some(items.iter().map(|item| item.chars().map(Atom::Bare).collect()).collect())
}
