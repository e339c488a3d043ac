//! Why a command was not run.

use std::{io, path::PathBuf};

/// A failure before the command started. It did not run, confined or not.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A step failed in the operating system.
    #[error("cannot {step}: {cause}")]
    System {
        /// What was tried.
        step: &'static str,
        /// What the system said.
        cause: io::Error,
    },
    /// The ticket is missing or damaged.
    #[error("{0} is not a valid ticket for the sandbox; run the command again")]
    Ticket(PathBuf),
    /// A policy in the ticket is not one that this version reads.
    #[error("the server's policy cannot be read here ({0}); upgrade byleave on this machine")]
    Policy(#[from] byleave_policy::ParseError),
    /// A directory that the command must see is too large to search for denied files.
    #[error(
        "{} holds more than {limit} directories, too many to search for denied files; \
         work in a smaller directory", .root.display()
    )]
    TooManyDirectories {
        /// The directory.
        root: PathBuf,
        /// The most that are searched.
        limit: usize,
    },
    /// The rules single out more files than bubblewrap can mount.
    #[error(
        "the sandbox would need more than {limit} mounts, most of them in {}; \
         mark the files there that hold no secret with \"allow\" under `secrets`", .busiest.display()
    )]
    TooManyMounts {
        /// The most that are made.
        limit: usize,
        /// The directory with the most.
        busiest: PathBuf,
    },
    /// The sandbox did not start. It holds what bubblewrap or the supervisor said.
    #[error("{0}")]
    Start(String),
}

/// The result of a step towards running a command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Names the step in which a system call failed.
pub(crate) trait Step<T> {
    fn step(self, step: &'static str) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: &'static str) -> Result<T> {
        self.map_err(|cause| Error::System { step, cause: cause.into() })
    }
}
