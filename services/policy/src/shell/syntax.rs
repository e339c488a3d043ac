//! A script, reduced to what decides which commands run, where, and with which words.

use std::ops::Range;
use std::rc::Rc;

/// Bytes of the submitted command.
pub(super) type Span = Range<usize>;

#[derive(Debug)]
pub(super) enum Node {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Sequence(Vec<Node>),
    /// The first node, then each other if the last succeeded (`true`) or failed.
    Chain(Box<Node>, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Subshell(Box<Node>),
    Not(Box<Node>),
    /// Conditions with their branches, and what runs otherwise.
    If(Vec<(Node, Node)>, Box<Node>),
    /// Any of these may run, as in `case`.
    Choice(Vec<Node>),
    Loop {
        variable: Option<Assignment>,
        body: Box<Node>,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    Timed(Box<Node>, Span),
    Redirected(Box<Node>, Vec<Redirect>),
    /// Text that is expanded and no more: arithmetic, a `case` pattern, an array.
    Expanded(Word),
    Unreadable(Span),
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub name: String,
    pub values: Vec<Word>,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Redirect {
    File {
        target: Word,
        reads: bool,
        writes: bool,
    },
    /// `>&`, which names a descriptor or else a file.
    Duplicate(Word),
    /// A here-document or here-string.
    Input(Word),
}

#[derive(Debug, Default)]
pub(super) struct Word {
    pub pieces: Vec<Piece>,
    /// What runs, or is expanded, in order to produce the word.
    pub effects: Vec<Node>,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Piece {
    /// Open to brace, tilde and glob expansion.
    Bare(String),
    Quoted(String),
    /// `default` is the plain text in `${name:-default}`.
    Variable {
        name: String,
        quoted: bool,
        default: Option<String>,
    },
    /// Stands for a value that cannot be known.
    Computed(&'static str),
}

impl Word {
    pub fn quoted(text: &str, span: Span) -> Self {
        Self { pieces: vec![Piece::Quoted(text.to_owned())], effects: Vec::new(), span }
    }
}
