//! What the engine must be told about the agent's disk, since it never reads one.

use std::collections::{BTreeMap, BTreeSet};

/// Answers to a [`NeedFacts`], gathered over the rounds of one call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    /// By the absolute path as it was asked for, and one for each match of a glob.
    pub paths: BTreeMap<String, PathFact>,
    /// The matches of each glob; `None` when there are too many or they cannot be read.
    pub globs: BTreeMap<String, Option<Vec<String>>>,
    /// The watched files that each search reaches, by its id; `None` when they cannot all be found.
    pub searches: BTreeMap<String, Option<Vec<String>>>,
    /// The resolved paths that match [`NeedFacts::check_tracked`] and that git tracks.
    pub tracked: BTreeSet<String>,
    /// What git finds in each directory of [`NeedFacts::git`].
    pub git: BTreeMap<String, GitFact>,
}

/// Whose settings git would obey in a directory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GitFact {
    /// The repository that it finds, or empty.
    pub git_dir: String,
    /// Whether a submodule, with settings of its own, is checked out in it.
    pub has_submodules: bool,
    /// Whether it is certain to find none.
    pub finds_none: bool,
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
    /// The answer must also include a [`PathFact`] for each match.
    pub globs: Vec<String>,
    /// Recursive reads. The answer must also include a [`PathFact`] for each match.
    pub searches: Vec<Search>,
    /// The files that searches look for: lower-case patterns on absolute paths, with only `*`.
    pub watched: Vec<String>,
    /// Patterns of the same kind, for the files of which it matters whether git tracks them.
    pub check_tracked: Vec<String>,
    /// Absolute directories in which git may run outside the sandbox.
    pub git: Vec<String>,
}

/// One recursive read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Search {
    /// A digest of the other fields and of the watched patterns.
    pub id: String,
    /// An absolute glob for the directories that it starts from.
    pub roots: String,
    /// The directory that [`Traversal::globs`] start from.
    pub cwd: String,
    /// Which files below the roots it opens.
    pub traversal: Traversal,
}

/// Which files below a directory a program opens. The default is all but links, as `grep -r` does.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Traversal {
    /// 1 is the directory's own files.
    pub max_depth: Option<u32>,
    /// It skips names that start with a dot.
    pub skip_hidden: bool,
    /// The ignore files that it obeys.
    pub ignore_files: IgnoreFiles,
    /// What it does with symbolic links.
    pub symlinks: Symlinks,
    /// ripgrep's `--glob` values, which override ignore files and `skip_hidden`.
    pub globs: Vec<String>,
    /// ripgrep's `--type` values.
    pub types: Vec<String>,
    /// Unless empty, a file's name must match one of these globs.
    pub only_names: Vec<String>,
    /// Globs for the names of files that it leaves out.
    pub skip_names: Vec<String>,
    /// Globs for the names of directories that it does not enter.
    pub skip_directories: Vec<String>,
}

/// The ignore files that a search obeys.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum IgnoreFiles {
    /// None.
    #[default]
    None,
    /// git's.
    Git,
    /// git's, `.ignore` and `.rgignore`.
    Ripgrep,
}

/// What a search does with a symbolic link below its root.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symlinks {
    /// It skips the link.
    #[default]
    Skip,
    /// It reads a linked file, and does not enter a linked directory.
    Files,
    /// It follows every link.
    Follow,
}
