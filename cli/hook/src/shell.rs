//! `byleave shell`: what a host starts in place of a command. It runs the command as the hook
//! allowed it, in the sandbox or outside.

use std::{
    convert::Infallible,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use byleave_hosts::{HookCommand, Host, Wrapped};
use byleave_sandbox::{Exit, Launch, NOT_RUN, Ticket};
use byleave_state::{self as state, Home};

use crate::allowed::{Allowed, AllowedCommands, Found};

/// Run a command that the hook has allowed
// It has no flags, so that a host's rule for its first words fixes the state directory.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave shell codex default cmd-0123456789abcdef")]
pub struct Args {
    /// The host
    #[arg(value_parser = byleave_hosts::parse)]
    host: &'static dyn Host,
    /// The state directory, or `default`
    home: PathBuf,
    /// The command's id, or the script that the host passes to its wrapper
    #[arg(allow_hyphen_values = true)]
    subject: String,
    /// Text for a person who watches the host
    #[arg(allow_hyphen_values = true)]
    label: Option<String>,
}

/// Ends this process as the command ended.
pub fn run(args: &Args) -> ! {
    let Err(error) = match args.host.wrapped(&state::env, &args.subject) {
        Some(wrapped) => run_script(args, wrapped),
        None => run_by_id(args),
    };
    byleave_output::complain(&format!("the command did not start, so nothing ran: {error:#}"));
    Exit::Code(NOT_RUN).end_process()
}

fn allowed_commands(args: &Args) -> Result<AllowedCommands> {
    Ok(match args.home == Path::new(HookCommand::DEFAULT_HOME) {
        true => AllowedCommands::of(&Home::default_dir()?),
        false => AllowedCommands::of(&args.home),
    })
}

fn run_by_id(args: &Args) -> Result<Infallible> {
    let allowed = allowed_commands(args)?.take(&args.subject)?;
    let Allowed { command, ticket, .. } =
        allowed.context("this id is unknown or used up; send the command by itself")?;
    // No hook sees what an agent types into a running command.
    let Some(ticket) = ticket else { return run_outside("bash", &command, Stdio::null()) };
    let ticket = Ticket::read(&ticket)?;
    byleave_sandbox::run(&ticket, &ticket.launch())?.end_process()
}

fn run_script(args: &Args, wrapped: Wrapped) -> Result<Infallible> {
    let run_as_it_is = || run_outside(&wrapped.shell, &args.subject, Stdio::inherit());
    if wrapped.is_hosts_own {
        return run_as_it_is();
    }
    let pid = args.host.process(&state::env).pid;
    let ticket = match allowed_commands(args)?.take_for_wrapper(pid, wrapped.command.as_deref())? {
        Found::Allowed(Allowed { race: Some(race), .. }) if !race.start() => {
            bail!("it had been denied in byleave's inbox just before")
        }
        Found::Allowed(Allowed { ticket: Some(ticket), .. }) => Ticket::read(&ticket)?,
        Found::Unknown(other) => {
            // That ticket's secrets are open to its own command alone.
            let mut ticket = Ticket::read(&other)?;
            ticket.enforcement.open_secrets.clear();
            Ticket { command: wrapped.command.unwrap_or_else(|| args.subject.clone()), ..ticket }
        }
        Found::Allowed(_) | Found::Nothing => return run_as_it_is(),
    };
    // The whole script is confined, since its start may read files that the agent can write.
    let launch = Launch {
        program: wrapped.shell.into(),
        args: vec!["-c".into(), args.subject.clone().into()],
        readable_files: wrapped.startup_file.into_iter().collect(),
        writable_files: wrapped.cwd_file.into_iter().collect(),
        ..Launch::default()
    };
    byleave_sandbox::run(&ticket, &launch)?.end_process()
}

fn run_outside(shell: &str, script: &str, stdin: Stdio) -> Result<Infallible> {
    let error = Command::new(shell).args(["-c", "--", script]).stdin(stdin).exec();
    Err(error).with_context(|| format!("cannot start {shell}"))
}
