//! `byleave hook`. Hosts run a tool when its hook fails, so every failure here becomes a reply.

mod notice;
mod observe;
mod relay;
mod respond;
mod transcript;

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use byleave_hosts::{EventKind, HookCommand, Host, HostEvent, Reply};
use tokio::time::Instant;

use self::respond::{Event, respond};
use super::values;
use crate::state::{self, Home, launch::LaunchDir};

/// How long the host has to send its event, and the server to start and acknowledge it.
const FIRST_CONTACT: Duration = Duration::from_secs(8);

/// An ask expires this much before the hook gives up, so that the record says what the host heard.
const EXPIRY_MARGIN_SECONDS: u32 = 5;

/// Answer one hook event of a host: the event on standard input, the reply on standard output
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave hook claude-code < event.json")]
pub struct Args {
    /// The host, such as claude-code
    #[arg(value_parser = values::host)]
    host: &'static dyn Host,
    /// Reply within this time, which must be shorter than the host's own limit for the hook
    #[arg(long, value_name = "SECONDS", default_value_t = 570)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The state directory, in place of BYLEAVE_HOME
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The session of the runner that set this hook up
    #[arg(long, value_name = "ID", hide = true)]
    session: Option<String>,
}

/// The command that a host is given: by a runner for its session, or else for good.
pub fn command(
    host: &dyn Host,
    home: &Home,
    ask_timeout_seconds: u32,
    session: Option<&str>,
) -> Result<HookCommand> {
    let (mut command, home) = (command_for_anyone(host, ask_timeout_seconds)?, utf8(home.dir())?);
    let flags =
        ["--home", home].into_iter().chain(session.into_iter().flat_map(|id| ["--session", id]));
    command.words.extend(flags.map(str::to_owned));
    Ok(command)
}

/// The same, with the state directory of whoever starts the host.
pub fn command_for_anyone(host: &dyn Host, ask_timeout_seconds: u32) -> Result<HookCommand> {
    let timeout_seconds =
        ask_timeout_seconds.saturating_add(EXPIRY_MARGIN_SECONDS).min(HookCommand::MAX_SECONDS);
    let words = [
        utf8(&env::current_exe()?)?,
        "hook",
        host.name(),
        "--timeout",
        &timeout_seconds.to_string(),
    ]
    .map(str::to_owned);
    Ok(HookCommand { words: words.into(), timeout_seconds })
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().context("byleave's own paths are not UTF-8")
}

/// The host in `byleave hook HOST …`, even if the rest of the command line is wrong.
pub fn named_host() -> Option<&'static dyn Host> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|command| command == "hook")?;
    args.find_map(|arg| byleave_hosts::by_name(arg.to_str()?))
}

/// A usage error's exit code would make a host repeat a turn, so it too becomes a reply.
pub fn misconfigured(host: &'static dyn Host, usage: &clap::Error) -> Result<()> {
    let usage = usage.to_string();
    let cause = usage.lines().next().unwrap_or_default().trim_start_matches("error: ");
    respond(host, Instant::now() + FIRST_CONTACT, async |_| {
        bail!("its hook is set up wrongly: {cause}")
    })
}

pub fn run(args: &Args) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(args.timeout.into());
    respond(args.host, deadline, async |event| {
        let home = args.home.as_deref().map_or_else(Home::from_env, Home::open)?;
        let session_id =
            args.session.clone().or_else(|| state::env("BYLEAVE_SESSION_ID")).unwrap_or_default();
        if !session_id.is_empty()
            && let Some(reply) =
                under_a_runner(args, &event.decoded, &LaunchDir::of(&home, &session_id))?
        {
            return Ok(args.host.encode(&reply));
        }
        relay::relay(args, event, home, session_id, deadline).await
    })
}

/// The reply to an event that needs no server, since a runner reports its session's turns itself.
fn under_a_runner(args: &Args, event: &HostEvent, launch: &LaunchDir) -> Result<Option<Reply>> {
    Ok(match (&event.kind, args.session.is_some()) {
        (EventKind::SessionStart, true) => {
            match launch.attach(&observe::attached(args.host, event))? {
                context if context.is_empty() => Some(Reply::Nothing),
                context => Some(Reply::SessionContext(context)),
            }
        }
        (EventKind::ToolCall(_), true) => None,
        // An installed hook leaves the call to the runner's, unless the agent started this host.
        (EventKind::ToolCall(_), false) => launch
            .attached()
            .filter(|own| own.conversation == event.host_session_id)
            .map(|_| Reply::Nothing),
        _ => Some(Reply::Nothing),
    })
}
