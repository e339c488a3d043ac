//! A program to confine, and how it ended.

use std::{ffi::OsString, path::PathBuf, process};

use nix::sys::signal::{self, SigSet, Signal};
use serde::{Deserialize, Serialize};

/// A program to run in the sandbox.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    /// Its path, or a name to find on `PATH`.
    pub program: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Variables to set, or with `None` to remove.
    pub variables: Vec<(OsString, Option<OsString>)>,
    /// Files of the host's that it reads, such as a snapshot of the person's shell.
    pub readable_files: Vec<PathBuf>,
    /// Files that it may write for the host to read, such as one for its last directory. One that
    /// does not exist is made first, and removed again if it stays empty.
    pub writable_files: Vec<PathBuf>,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// By itself, with this code.
    Code(i32),
    /// By the signal with this number.
    Signal(i32),
}

impl Exit {
    /// Ends this process in the same way.
    pub fn end_process(self) -> ! {
        let number = match self {
            Self::Code(code) => process::exit(code),
            Self::Signal(number) => number,
        };
        // The other signals would dump this process's core, or are ignored by Rust's runtime.
        if let Ok(ending @ (Signal::SIGHUP | Signal::SIGINT | Signal::SIGKILL | Signal::SIGTERM)) =
            Signal::try_from(number)
        {
            let _ = SigSet::from(ending).thread_unblock();
            let _ = signal::raise(ending);
        }
        process::exit(128 + number)
    }
}
