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
    /// Text that is expanded and no more: a `case` pattern, an array.
    Expanded(Word),
    /// Text that is expanded and then evaluated. Its bare names are among its variables.
    Arithmetic(Word),
    /// A variable of which only the length, or whether it is set, comes out.
    Measured(String, Span),
    /// `${!name}`, which may be any variable.
    Indirect(Span),
    Unreadable(Span),
}

impl Node {
    pub fn is_one_command(&self) -> bool {
        match self {
            Self::Simple { .. } => true,
            Self::Redirected(body, _) => body.is_one_command(),
            _ => false,
        }
    }

    /// Whether all that it prints is the standard output of the last command in it.
    pub fn has_plain_output(&self) -> bool {
        let mut node = self;
        loop {
            node = match node {
                Self::Simple { .. } | Self::Pipeline(_) => return true,
                Self::Subshell(body) => body,
                Self::Sequence(nodes) if nodes.len() == 1 => match nodes.first() {
                    Some(only) => only,
                    None => return false,
                },
                Self::Redirected(body, redirects)
                    if redirects.iter().all(Redirect::keeps_output) =>
                {
                    body
                }
                _ => return false,
            };
        }
    }
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub name: String,
    pub values: Vec<Word>,
    /// What the variable held may still be in it, as after `+=` or `name[1]=`.
    pub keeps_value: bool,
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

impl Redirect {
    /// Whether it cannot mix error messages into the output.
    fn keeps_output(&self) -> bool {
        match self {
            Self::File { target, writes: true, .. } => {
                matches!(target.pieces.as_slice(), [Piece::Bare(path)] if path == "/dev/null")
            }
            Self::File { .. } | Self::Input(_) => true,
            Self::Duplicate(_) => false,
        }
    }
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
    Computed {
        shown: &'static str,
        quoted: bool,
        origin: Origin,
    },
}

/// Where a computed value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The output of the word's effect at this position.
    Output(usize),
    Number,
    /// The name of a pipe, from a process substitution.
    Pipe,
    Other,
}

impl Piece {
    pub const UNKNOWN: Self =
        Self::Computed { shown: "$…", quoted: false, origin: Origin::Other };
}

impl Word {
    /// Its text, if it is one piece of plain text.
    pub fn literal(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [Piece::Bare(text) | Piece::Quoted(text)] => Some(text),
            _ => None,
        }
    }

    pub fn unknown(span: Span) -> Self {
        Self { pieces: vec![Piece::UNKNOWN], effects: Vec::new(), span }
    }

    pub fn quoted(text: &str, span: Span) -> Self {
        Self { pieces: vec![Piece::Quoted(text.to_owned())], effects: Vec::new(), span }
    }
}
