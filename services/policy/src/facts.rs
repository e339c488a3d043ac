//! What the engine must be told about the agent's disk, since it never reads one.

use std::collections::BTreeMap;

/// Answers to a [`NeedFacts`], gathered over the rounds of one call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    /// By the absolute path as it was asked for, and one for each match of a glob.
    pub paths: BTreeMap<String, PathFact>,
    /// The matches of each glob; `None` when there are too many or they cannot be read.
    pub globs: BTreeMap<String, Option<Vec<String>>>,
}

/// Where a path leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathFact {
    /// The path with symlinks (dangling ones too) and `..` followed component by component,
    /// as the kernel would, and the missing tail appended.
    pub resolved: String,
    /// What is there.
    pub kind: PathKind,
}

/// What a resolved path names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathKind {
    /// Nothing yet.
    Missing,
    /// Anything that exists and is not a directory.
    File,
    /// A directory.
    Directory,
    /// A symlink loop, or no access. Such a path asks.
    Unresolved,
}

/// The facts without which there is no verdict.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NeedFacts {
    /// Absolute paths, which may hold `..`.
    pub paths: Vec<String>,
    /// Absolute globs in the `glob` crate's syntax, to match with `require_literal_leading_dot`.
    /// Whoever answers one also supplies a [`PathFact`] for each match.
    pub globs: Vec<String>,
}
