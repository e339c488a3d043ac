//! A runner that outlives the command which started it.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::Read,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use rustix::stdio::{dup2_stderr, dup2_stdout};

/// The flag of `byleave run` that marks such a runner.
pub const FLAG: &str = "--in-background";

/// Starts `byleave run` with these arguments, and returns the run's id as soon as it has one.
pub fn start(args: impl IntoIterator<Item = OsString>) -> Result<String> {
    let mut runner = Command::new(env::current_exe()?);
    runner.args(["run", FLAG]).args(args);
    runner.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut runner = runner.spawn().context("cannot start the runner")?;
    let (mut run_id, mut said) = (String::new(), String::new());
    runner.stdout.take().context("no pipes")?.read_to_string(&mut run_id)?;
    runner.stderr.take().context("no pipes")?.read_to_string(&mut said)?;
    if run_id.trim().is_empty() {
        bail!("{}", said.trim().trim_start_matches("byleave: "));
    }
    Ok(run_id.trim().to_owned())
}

/// In that runner: gives the id to the command that waits, and lets go of it and its terminal.
/// From here on, the run's journal tells of it.
pub(crate) fn release(run_id: &str) -> Result<()> {
    let _ = rustix::process::setsid();
    byleave_output::say(run_id);
    let nowhere = File::options().write(true).open("/dev/null")?;
    dup2_stdout(&nowhere)?;
    Ok(dup2_stderr(&nowhere)?)
}
