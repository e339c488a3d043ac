//! What the three processes tell each other.

use std::{ffi::OsString, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    launch::{Exit, Launch},
    view::caches::Links,
};

/// From the front to the supervisor, with the front's stdio and a file that holds the ticket.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub launch: Launch,
    /// The process with whose end background jobs end.
    pub host: Option<i32>,
}

/// From init to the supervisor: all mounts are made.
#[derive(Serialize, Deserialize)]
pub struct Ready;

/// From the supervisor to init, with the command's stdio and the network's channel.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub links: Vec<Links>,
}

/// From the front, through the supervisor, to init: a signal for the command.
#[derive(Serialize, Deserialize)]
pub struct Signal(pub i32);

/// From init to the supervisor.
#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub exit: Exit,
    /// Whether other processes are still running.
    pub has_jobs: bool,
}

/// From the supervisor to the front: how the command ended, or why it did not start.
pub type Outcome = Result<Exit, String>;
