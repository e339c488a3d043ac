//! Brace expansion: `a{b,c}` and `{1..3}`.

use super::syntax::Piece;
use crate::limits::MAX_PATH_BYTES;

const MAX_RESULTS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Atom<'a> {
    Bare(char),
    Other(&'a Piece),
}

/// Expands the braces in a search's filter.
pub(crate) fn expand_braces(text: &str) -> Vec<String> {
    let words = expand(&[Piece::Bare(text.to_owned())]).flatten();
    let text_of = |pieces: Vec<Piece>| match pieces.into_iter().next() {
        Some(Piece::Bare(text)) => text,
        _ => String::new(),
    };
    words.map_or_else(|| vec![text.to_owned()], |words| words.into_iter().map(text_of).collect())
}

/// `None` when nothing expands, and `Some(None)` when too much does.
pub(super) fn expand(pieces: &[Piece]) -> Option<Option<Vec<Vec<Piece>>>> {
    if !pieces.iter().any(|piece| matches!(piece, Piece::Bare(text) if text.contains('{'))) {
        return None;
    }
    let mut atoms = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
            other => atoms.push(Atom::Other(other)),
        }
    }
    if atoms.len() > MAX_PATH_BYTES {
        return Some(None);
    }
    let (mut pending, mut done) = (split(&atoms)?, Vec::new());
    pending.reverse();
    while let Some(atoms) = pending.pop() {
        match split(&atoms) {
            Some(alternatives) => pending.extend(alternatives.into_iter().rev()),
            None => done.push(gather(&atoms)),
        }
        if done.len() + pending.len() > MAX_RESULTS {
            return Some(None);
        }
    }
    Some(Some(done))
}

/// The words that the first complete group gives.
fn split<'a>(atoms: &[Atom<'a>]) -> Option<Vec<Vec<Atom<'a>>>> {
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

fn range<'a>(inside: &[Atom]) -> Option<Vec<Vec<Atom<'a>>>> {
    let bare = |atom: &Atom| if let Atom::Bare(character) = atom { Some(*character) } else { None };
    let text: String = inside.iter().take(64).map(bare).collect::<Option<_>>()?;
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

fn gather(atoms: &[Atom]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for atom in atoms {
        match (atom, pieces.last_mut()) {
            (Atom::Bare(character), Some(Piece::Bare(text))) => text.push(*character),
            (Atom::Bare(character), _) => pieces.push(Piece::Bare(character.to_string())),
            (Atom::Other(piece), _) => pieces.push((*piece).clone()),
        }
    }
    pieces
}
