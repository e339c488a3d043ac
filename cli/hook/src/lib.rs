//! `byleave hook`: reads one event from a host, relays it to the server and prints the reply.
//!
//! Hosts run a tool when its hook fails, so every failure here becomes a reply, and for a tool
//! call a denial. Start at [`run`]: `respond` guarantees one reply in time, and `relay` gets it
//! from the server, sending the facts that `saved_rules` calls for.
//! The hosts' formats are in [`byleave_hosts`].
//!
//! `safeguards` snapshots before an allowed call, and leaves a shell command in `allowed`. The host
//! then starts [`shell`], which runs that command in the sandbox. `dialog` lets a person answer in the
//! host's own dialog.

mod allowed;
mod command_line;
mod dialog;
mod environment;
mod identity;
pub mod lease_keeper;
mod liveness;
mod notice;
mod processes;
mod race;
mod relay;
mod respond;
mod running_host;
mod safeguards;
mod saved_rules;
pub mod shell;
mod transcript;

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use byleave_client::{Client, PinnedServer};
use byleave_domain::ids;
use byleave_hosts::{EventKind, Host, HostEvent, Reply};
use byleave_proto::v1::ReportDenialRequest;
use byleave_state::{self as state, Home, Settings, launch::LaunchDir};
use tokio::time::Instant;

pub use command_line::{command, command_for_anyone};
use relay::Relayed;
use respond::respond;

/// How long the host has to send its event, and the server to start and acknowledge it.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(8);

/// An ask expires this much before the hook times out, so that the log matches the host's reply.
const EXPIRY_MARGIN_SECONDS: u32 = 5;

/// The most shells that may be between a host and its hook in the process tree.
const MAX_SHELLS_BETWEEN: usize = 3;

/// Answer one hook event of a host
///
/// The event comes on standard input, and the reply goes to standard output.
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
    /// A managed hook receives the same calls, and the two share each decision
    #[arg(long, hide = true)]
    shared: bool,
    /// The host also tells this hook when its own dialog opens, and what came of it
    #[arg(long)]
    dialog: bool,
    #[command(flatten)]
    pinned: Option<PinnedServer>,
}

/// The host in `byleave hook HOST …`, even if the rest of the command line is wrong.
pub fn named_host() -> Option<&'static dyn Host> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|command| command == "hook")?;
    args.find_map(|arg| byleave_hosts::by_name(arg.to_str()?))
}

/// Replies to the host despite a usage error, whose exit code would make it repeat a turn.
pub fn misconfigured(host: &'static dyn Host, usage: &clap::Error) -> Result<()> {
    let usage = usage.to_string();
    let cause = usage.lines().next().unwrap_or_default().trim_start_matches("error: ");
    let denial = respond(host, false, Instant::now() + FIRST_CONTACT_TIMEOUT, async |_| {
        bail!("its hook is set up wrongly: {cause}")
    });
    denial.into_iter().for_each(|denial| _ = save_denial(denial, Home::from_env(), None));
    Ok(())
}

/// Saves a denial to report to the server later. The host has its reply, so a failure here changes nothing.
fn save_denial(
    denial: ReportDenialRequest,
    home: Result<Home>,
    pinned: Option<&PinnedServer>,
) -> Result<()> {
    let (home, request_id) = (home?, ids::request_id_or_new(&denial.request_id)?);
    let denial = ReportDenialRequest { request_id, machine_id: home.machine_id()?, ..denial };
    Client::for_hook(home, pinned)?.keep_denial(denial)
}

/// Handles one event. The reply is always printed, and the result is always `Ok`.
pub fn run(args: &Args) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(args.timeout.into());
    environment::restore(args.host, args.pinned.is_some());
    let home = || args.home.as_deref().map_or_else(Home::from_env, Home::open);
    let session_id =
        args.session.clone().or_else(|| state::env("BYLEAVE_SESSION_ID")).unwrap_or_default();
    let mut request_id = ids::request_id();
    let denial = respond(args.host, args.session.is_some(), deadline, async |event| {
        let home = home()?;
        if !session_id.is_empty() {
            let launch = LaunchDir::of(&home, &session_id);
            if let Some(reply) = local_reply(args, &event.decoded, &launch)? {
                if args.session.is_some() && args.host.usage_report(&event.payload).is_some() {
                    launch.leave_usage(&event.payload);
                }
                return Ok(args.host.encode(&reply));
            }
            if args.shared || args.pinned.is_some() {
                // Each host puts an id or a time in the payload, so no later call has the same.
                let payload = String::from_utf8_lossy(&event.payload);
                request_id = ids::derived("req", &[&session_id, &payload]);
            }
        }
        match &event.decoded.kind {
            EventKind::DialogOpen(call) => {
                return dialog::wait::while_shown(args, home, &event, call, deadline).await;
            }
            EventKind::DialogAnswered(answers) => {
                return dialog::report::answers(args, home, &event.decoded, answers).await;
            }
            _ => dialog::report::catch_up(args, &home, &event.decoded).await,
        }
        let ends_turn = matches!(event.decoded.kind, EventKind::TurnEnd { .. });
        let warning = ends_turn.then(|| Settings::warning(&home)).flatten();
        let reply = loop {
            let (home, id, session_id) = (home.clone(), request_id.clone(), session_id.clone());
            match relay::relay(args, &event, home, id, session_id, deadline).await? {
                Relayed::Reply(reply) => break reply,
                Relayed::Repeat => {}
            }
        };
        // The end of a turn is the one event at which every host shows the person a notice.
        Ok(match warning.filter(|_| reply == args.host.encode(&Reply::Nothing)) {
            Some(warning) => args.host.encode(&Reply::Notice(format!("byleave: {warning}"))),
            None => reply,
        })
    });
    if let Some(denial) = denial {
        let _ = save_denial(
            ReportDenialRequest { request_id, session_id, ..denial },
            home(),
            args.pinned.as_ref(),
        );
    }
    Ok(())
}

/// The reply to an event that needs no server, since a runner reports its session's turns itself.
fn local_reply(args: &Args, event: &HostEvent, launch: &LaunchDir) -> Result<Option<Reply>> {
    Ok(match (&event.kind, args.session.is_some()) {
        (EventKind::SessionStart, true) => {
            match launch.attach(&identity::attached(args.host, event))? {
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
