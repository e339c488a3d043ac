//! An expanded word, and how much is known of the values in it that the script does not spell out.

use std::rc::Rc;

use super::directories::Directories;
use super::syntax::Span;
use crate::Traversal;

/// A word after expansion.
#[derive(Debug, Clone, Default)]
pub(super) struct Argument {
    /// With `$NAME` or `$(…)` where a value is not known.
    pub text: String,
    /// In the `glob` crate's syntax, if the shell would match it against files.
    pub glob: Option<String>,
    /// Where in `text` the first unknown value stands.
    pub unknown_at: Option<usize>,
    /// What its unknown values may be.
    pub unknown: Unknown,
    /// It is one unknown value and nothing else.
    pub is_one_value: bool,
    /// An unknown value in it is not quoted, so it may become any number of words.
    pub splits: bool,
    pub span: Span,
}

impl AsRef<str> for Argument {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl Argument {
    /// Words that a program adds to a command, or a value that it reads.
    pub fn supplied(unknown: Unknown, span: Span) -> Self {
        let (text, unknown_at) = ("$…".to_owned(), Some(0));
        Self { text, glob: None, unknown_at, unknown, is_one_value: true, splits: true, span }
    }

    /// Some of this argument's text, as an argument of its own.
    pub fn part(&self, text: &str) -> Self {
        if text == self.text {
            return self.clone();
        }
        let unknown_at = self.unknown_at.and_then(|_| text.find('$'));
        let (unknown, splits, span) = (self.unknown.altered(), self.splits, self.span.clone());
        let unknown = if unknown_at.is_some() { unknown } else { Unknown::Covered };
        Self { text: text.to_owned(), unknown_at, unknown, splits, span, ..Self::default() }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) enum Unknown {
    /// Fully known: the command is also evaluated with each value that this can have.
    #[default]
    Covered,
    /// Whole numbers.
    Number,
    /// Names of git commits or branches.
    Revision,
    /// Paths that a command such as `find` lists.
    Listed(Rc<Listing>),
    Anything,
}

#[derive(Debug)]
pub(super) struct Listing {
    pub roots: Vec<Argument>,
    pub traversal: Traversal,
    pub only_files: bool,
    /// Where its relative paths start from.
    pub at: Directories,
}

impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Listed(one), Self::Listed(other)) => Rc::ptr_eq(one, other),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Unknown {
    /// What is known of a value that may be either of the two.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Covered, only) | (only, Self::Covered) => only.clone(),
            _ if self == other => self.clone(),
            _ => Self::Anything,
        }
    }

    /// What is known once it is joined to other text, or cut. Part of a listed path is any path.
    pub fn altered(&self) -> Self {
        if let Self::Listed(_) = self { Self::Anything } else { self.clone() }
    }
}

/// A command's standard input.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Stdin {
    /// The call's own, which holds nothing.
    Empty,
    /// A pipe from a command that prints this.
    Pipe(Unknown),
    Other,
}
