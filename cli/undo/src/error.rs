//! What can go wrong.

use std::{
    io,
    path::{Path, PathBuf},
};

/// The result of this crate's functions.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a snapshot could not be taken, shown or restored.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot {verb} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        verb: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// There is no git to keep snapshots with.
    #[error("snapshots need git; install it")]
    NoGit,
    /// git failed on byleave's own repository.
    #[error("git failed on the snapshots in {}: {said}", dir.display())]
    Git {
        /// That repository.
        dir: PathBuf,
        /// The cause.
        said: String,
    },
    /// The policy does not say which files are denied.
    #[error("the policy cannot be read: {0}")]
    Policy(String),
    /// The run's directory is a home directory, or holds one.
    #[error("{} is no project, so it gets no snapshot; try again, and a person is asked", .0.display())]
    NotAProject(PathBuf),
    /// The tree is over the limit that this names.
    #[error("a snapshot holds at most {0}; try again, and a person is asked")]
    TooLarge(&'static str),
    /// Time ran out.
    #[error("the snapshot is not finished; try again, and it goes on where it stopped")]
    Unfinished,
    /// The work tree is no longer where it was.
    #[error("{} is gone, or is now a link", .0.display())]
    Gone(PathBuf),
    /// No turn changed a file.
    #[error("the run changed no files, so there is nothing to undo")]
    NothingToUndo,
    /// The run has no turn of this number.
    #[error("the run has no turn {0}; `byleave diff --stat` lists its turns")]
    NoSuchTurn(usize),
    /// Undo would overwrite these files, which were edited later. Nothing was changed.
    #[error("undo would overwrite later edits")]
    LaterEdits(Vec<PathBuf>),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn at<E: Into<io::Error>>(verb: &'static str, path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Io { verb, path: path.to_owned(), cause: cause.into() }
    }
}
