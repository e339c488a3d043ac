//! How much is known of a value that the script does not spell out.

use std::rc::Rc;

use super::directories::Directories;
use super::expand::Argument;
use crate::Traversal;

#[derive(Debug, Clone, Default)]
pub(super) enum Unknown {
    /// Nothing is missing: the command is also judged with each value that this can have.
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
    /// What holds of a value that is either of the two.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Covered, only) | (only, Self::Covered) => only.clone(),
            _ if self == other => self.clone(),
            _ => Self::Anything,
        }
    }

    /// What holds once it is joined to other text, or cut. Part of a listed path is any path.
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
