//! What commands print.

pub mod change;
pub mod csv;
pub mod decision;
mod evidence;
pub mod gate;
pub mod json;
pub mod ocsf;
pub mod record;
pub mod style;
mod table;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

pub use byleave_evidence::text;
pub use table::table;

/// The choice between output for people and for programs.
#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// Prints text that is already escaped, and a newline.
pub fn print(text: &str) -> Result<()> {
    write(&format!("{text}\n"))
}

/// Prints text as it is. A reader that has gone, such as `head`, is no failure.
pub fn write(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints progress, which is never worth ending a run or a server for.
pub fn say(text: &str) {
    let _ = print(text);
}

/// Prints one line to standard error.
pub fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "byleave: {}", text::line(message));
}
