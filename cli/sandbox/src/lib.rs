//! Runs a command in a sandbox made from the policy.
//!
//! The hook calls [`probe`] and writes a [`Ticket`]. The host then runs `byleave confine TICKET`, or
//! a wrapped shell that calls [`run`]. Three processes take part:
//!
//! | Process | File in `process` | Does |
//! |---|---|---|
//! | The one that the host waits for | `front` | Passes on signals, and ends as the command did |
//! | A detached one, outside the sandbox | `supervisor` | Plans the mounts, starts bubblewrap, serves the network and sweeps, for as long as any job runs |
//! | The first one inside | `init` | Applies the system call filter and starts the command |
//!
//! Modules import only from earlier rows:
//!
//! | Modules | Job |
//! |---|---|
//! | `error`, `launch`, `programs`, `store` | Plain types, trusted programs, and what is kept between commands |
//! | `probe`, `ticket`, `rules` | What the hook needs |
//! | `view` | What a command sees: mounts and variables |
//! | `sweep`, `note`, `network` | What is done while it runs, and what the agent is told |
//! | `process` | The three processes |
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]

mod error;
mod launch;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod note;
mod probe;
#[cfg(target_os = "linux")]
mod process;
mod programs;
mod rules;
mod store;
#[cfg(target_os = "linux")]
mod sweep;
mod ticket;
#[cfg(target_os = "linux")]
mod view;

use std::path::PathBuf;

pub use error::{Error, Result};
pub use launch::{Exit, Launch};
pub use probe::{Bubblewrap, Unavailable, probe, probe_again};
pub use programs::path_dirs;
pub use rules::{Files, Rules};
pub use ticket::Ticket;

/// The exit code when a command could not be confined, and so did not run.
pub const NOT_RUN: i32 = 126;

/// Run an allowed command in the sandbox
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave confine TICKET")]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The file that the hook wrote for the command
    ticket: Option<PathBuf>,
    /// Be the process that watches over a sandbox
    #[arg(long)]
    supervisor: bool,
    /// Be the first process of a sandbox
    #[arg(long)]
    init: bool,
}

/// `byleave confine`. It ends this process as the command ended.
pub fn confine(args: &Args) -> ! {
    let exit = match &args.ticket {
        Some(path) => Ticket::read(path).and_then(|ticket| run(&ticket, &ticket.launch())),
        #[cfg(target_os = "linux")]
        None if args.init => process::init::run(),
        #[cfg(target_os = "linux")]
        None if args.supervisor => process::supervisor::run(),
        None => Err(Error::Start(Unavailable::Unsupported.to_string())),
    };
    exit.unwrap_or_else(|error| {
        byleave_output::complain(&format!("the sandbox did not start, so nothing ran: {error}"));
        Exit::Code(NOT_RUN)
    })
    .end_process()
}

/// Runs `launch` under the rules of `ticket`, with this process's directory, variables and stdio.
///
/// Call it from the only thread of a `byleave` process, and then [`Exit::end_process`].
pub fn run(ticket: &Ticket, launch: &Launch) -> Result<Exit> {
    #[cfg(target_os = "linux")]
    return process::front::run(ticket, launch);
    #[cfg(not(target_os = "linux"))]
    {
        let _ = (ticket, launch);
        Err(Error::Start(Unavailable::Unsupported.to_string()))
    }
}
