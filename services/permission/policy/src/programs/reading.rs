//! What a command does with each of its words.

use std::ops::Range;

use super::exposure::Exposure;
use super::line::Text;
use super::recursion::Recursion;
use crate::Traversal;
use crate::access::Access;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Path(Access),
    /// May be a path, or hold one, as `name=path` and `@path` do.
    Maybe(Access),
    /// Like `Maybe`, but a plain word is a name.
    Name(Access),
    /// Source text, which names no path that can be known.
    Code,
    /// Later paths start here.
    Directory,
    /// A glob that selects files below the roots.
    Filter,
    /// Only printed; a glob in it still lists a directory.
    Printed,
}

/// Text within the word at `index`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub index: usize,
    pub text: &'a str,
    pub used: Use,
}

#[derive(Debug, Default)]
pub(crate) struct Reading<'a> {
    pub operands: Vec<Operand<'a>>,
    /// Files that a copy makes in a destination directory.
    pub created: Vec<(usize, String)>,
    /// Words that are a command of their own, as after `find -exec`.
    pub commands: Vec<Range<usize>>,
    /// An option or script that runs something unknown.
    pub runs: Option<String>,
    /// It works on the directory it is in, whatever it is given.
    pub uses_directory: bool,
    /// It may run what it is given.
    pub is_opaque: bool,
    /// Its writes bring no content of the agent's own.
    pub sets_up: bool,
    /// It writes to its second operand.
    pub writes_second_operand: bool,
    pub exposure: Exposure<'a>,
    /// How it reads below those of its `roots` that are directories.
    pub recursion: Option<Recursion>,
    /// The operands that it reads, each with the word that it is in.
    pub roots: Vec<(usize, &'a str)>,
    /// What `find` hands to its `commands`, and whether it prints just that.
    pub found: Option<Names<'a>>,
    pub prints_found: bool,
    /// Its `commands` get what it finds as further words.
    pub appends_found: bool,
    /// Its `commands` run in other directories.
    pub runs_elsewhere: bool,
}

impl<'a> Reading<'a> {
    pub(super) fn add(&mut self, Text { index, text }: Text<'a>, used: Use) {
        self.operands.push(Operand { index, text, used });
    }
}

pub(super) const HERE: Text = Text { index: 0, text: "./" };

/// The paths below some roots.
#[derive(Debug, Clone)]
pub(crate) struct Names<'a> {
    /// Each root's text, and the word that it is in.
    pub roots: Vec<(usize, &'a str)>,
    pub traversal: Traversal,
    /// None of them is a directory.
    pub only_files: bool,
}
