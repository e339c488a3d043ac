//! `byleave hook`. Hosts run a tool when its hook fails, so every failure here becomes a reply.

mod hook_environment;
mod host_life;
pub mod lease_keeper;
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
use byleave_domain::ids;
use byleave_domain::prelude::*;
use byleave_hosts::{EventKind, HookCommand, Host, HostEvent, Reply};
use byleave_proto::v1::ReportDenialRequest;
use tokio::time::Instant;

use self::respond::{Event, respond};
use byleave_client::{Client, PinnedServer};
use byleave_state::{self as state, Home, launch::LaunchDir};

/// How long the host has to send its event, and the server to start and acknowledge it.
const FIRST_CONTACT: Duration = Duration::from_secs(8);

/// An ask expires this much before the hook gives up, so that the record says what the host heard.
const EXPIRY_MARGIN_SECONDS: u32 = 5;

/// Answer one hook event of a host: the event on standard input, the reply on standard output
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave hook claude-code < event.json")]
pub struct Args {
    #[arg(help = format!("The host: {}", byleave_hosts::choices(|host| host.name)))]
    #[arg(value_parser = byleave_hosts::parse)]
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
    /// A managed hook judges the same calls, and the two share each decision
    #[arg(long, hide = true)]
    shared: bool,
    #[command(flatten)]
    pinned: Option<PinnedServer>,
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
    if session.is_some() && is_pinned(host) {
        command.words.push("--shared".into());
    }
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
    let denial = respond(host, Instant::now() + FIRST_CONTACT, async |_| {
        bail!("its hook is set up wrongly: {cause}")
    });
    denial.into_iter().for_each(|denial| _ = keep(denial, Home::from_env(), None));
    Ok(())
}

/// Keeps a denial for the record. The host has its reply, so a failure here changes nothing.
fn keep(
    denial: ReportDenialRequest,
    home: Result<Home>,
    pinned: Option<&PinnedServer>,
) -> Result<()> {
    let (home, request_id) = (home?, ids::request_id_or_new(&denial.request_id)?);
    let denial = ReportDenialRequest { request_id, machine_id: home.machine_id()?, ..denial };
    Client::for_hook(home, pinned)?.keep_denial(denial)
}

pub fn run(args: &Args) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(args.timeout.into());
    hook_environment::restore(args.host, args.pinned.is_some());
    let home = || args.home.as_deref().map_or_else(Home::from_env, Home::open);
    let session_id =
        args.session.clone().or_else(|| state::env("BYLEAVE_SESSION_ID")).unwrap_or_default();
    let mut request_id = ids::request_id();
    let denial = respond(args.host, deadline, async |event| {
        let home = home()?;
        if !session_id.is_empty() {
            if let Some(reply) =
                under_a_runner(args, &event.decoded, &LaunchDir::of(&home, &session_id))?
            {
                return Ok(args.host.encode(&reply));
            }
            if args.shared || args.pinned.is_some() {
                // Each host puts an id or a time in the payload, so no later call has the same.
                let payload = String::from_utf8_lossy(&event.payload);
                request_id = ids::derived("req", &[&session_id, &payload]);
            }
        }
        relay::relay(args, event, home, request_id.clone(), session_id.clone(), deadline).await
    });
    if let Some(denial) = denial {
        let _ = keep(
            ReportDenialRequest { request_id, session_id, ..denial },
            home(),
            args.pinned.as_ref(),
        );
    }
    Ok(())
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
        // Anyone can make it look as if a runner had a hook of its own.
        (EventKind::ToolCall(_), false) if args.pinned.is_some() => None,
        // An installed hook leaves the call to the runner's, unless the agent started this host.
        (EventKind::ToolCall(_), false) => launch
            .attached()
            .filter(|own| own.conversation == event.host_session_id)
            .map(|_| Reply::Nothing),
        _ => Some(Reply::Nothing),
    })
}

/// Whether this machine's managed hooks for `host` name a server.
fn is_pinned(host: &dyn Host) -> bool {
    let about = host.about();
    let dirs = about.managed_dirs.into_iter().flatten();
    let mut files =
        dirs.flat_map(|dir| about.managed_files.iter().map(move |name| Path::new(dir).join(name)));
    files.any(|file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("--server")))
}
