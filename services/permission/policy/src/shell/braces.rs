//! Brace expansion of a shell word, which leaves its quoted and computed pieces alone.

use super::syntax::Piece;
use crate::braces::{self, Atom};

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
    Some(braces::expand(&atoms)?.map(|words| words.iter().map(|word| gather(word)).collect()))
}

fn gather(atoms: &[Atom<&Piece>]) -> Vec<Piece> {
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
