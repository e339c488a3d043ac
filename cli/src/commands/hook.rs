//! `byleave hook`. Hosts run a tool when its hook fails, so every failure here becomes a reply.

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use byleave_hosts::{EventKind, Host, Reply};
use byleave_proto::v1::{Adapter, HandleHostEventRequest, WithdrawRequest};
use byleave_runtime::{ids, limits::MESSAGE_BYTES};
use tokio::{
    io::{self, AsyncReadExt},
    time::{Instant, sleep_until, timeout, timeout_at},
};

use crate::{
    client::{Client, LEASE_SECONDS, rpc},
    host_life, output,
    signals::Stop,
    state::{self, Home, LocalToken, Settings},
};

/// How long the host has to send its event, and the server to start and acknowledge it.
const FIRST_CONTACT: Duration = Duration::from_secs(8);

/// An ask expires this much before the hook gives up, so that the record says what the host heard.
pub const EXPIRY_MARGIN_SECONDS: u32 = 5;

/// Answer one hook event of a host: the event on standard input, the reply on standard output
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave hook claude-code < event.json")]
pub struct Args {
    /// The host, such as claude-code
    #[arg(value_parser = host)]
    host: &'static dyn Host,
    /// Reply within this time, which must be shorter than the host's own limit for the hook
    #[arg(long, value_name = "SECONDS", default_value_t = 570)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

fn host(name: &str) -> Result<&'static dyn Host, String> {
    byleave_hosts::by_name(name).ok_or_else(|| {
        let known: Vec<_> = byleave_hosts::ALL.iter().map(|host| host.name()).collect();
        format!("the hosts are {}", known.join(", "))
    })
}

/// The host in `byleave hook HOST …`, even if the rest of the command line is wrong.
pub fn named_host() -> Option<&'static dyn Host> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|command| command == "hook")?;
    args.find_map(|arg| byleave_hosts::by_name(arg.to_str()?))
}

/// A usage error's exit code would make a host repeat a turn, so it too becomes a reply.
pub fn misconfigured(host: &dyn Host, usage: &clap::Error) -> Result<()> {
    let usage = usage.to_string();
    let cause = usage.lines().next().unwrap_or_default().trim_start_matches("error: ");
    respond(host, async |_| bail!("its hook is set up wrongly: {cause}"))
}

pub fn run(args: &Args) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(args.timeout.into());
    respond(args.host, async |event| relay(args, event, deadline).await)
}

struct Event {
    payload: Vec<u8>,
    is_tool_call: bool,
    stop: Stop,
}

/// Reads the event, and prints what `handle` makes of it or else the safe reply.
fn respond(host: &dyn Host, handle: impl AsyncFnOnce(Event) -> Result<String>) -> Result<()> {
    // Until the payload says otherwise, a tool may be about to run.
    let mut is_tool_call = true;
    let work = async {
        let stop = Stop::listen()?;
        let payload =
            timeout(FIRST_CONTACT, read_payload()).await.ok().context("no event came")??;
        match host.decode(&payload)?.kind {
            EventKind::Other => return Ok(host.encode(&Reply::Nothing)),
            kind => is_tool_call = matches!(kind, EventKind::ToolCall(_)),
        }
        handle(Event { payload, is_tool_call, stop }).await
    };
    let reply = catch_unwind(AssertUnwindSafe(|| super::on_this_thread(work)))
        .unwrap_or_else(|_| Err(anyhow!("its hook crashed")))
        .unwrap_or_else(|error| {
            output::complain(&format!("{error:#}"));
            host.encode(&match is_tool_call {
                true => Reply::Deny { reason: format!("byleave denied this call: {error:#}") },
                false => Reply::Nothing,
            })
        });
    output::say(&reply);
    Ok(())
}

async fn read_payload() -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut payload).await?;
    if payload.len() > MESSAGE_BYTES {
        // A host that cannot finish writing may never read the reply.
        io::copy(&mut io::stdin(), &mut io::sink()).await?;
        bail!("the event is over the limit on a message, which is 16 MiB ({MESSAGE_BYTES} bytes)");
    }
    Ok(payload)
}

async fn relay(args: &Args, mut event: Event, deadline: Instant) -> Result<String> {
    let process = args.host.process(&state::env);
    let host_pid = host_life::living(process.pid);
    let host_died = host_life::death(host_pid);
    let home = Home::from_env()?;
    let settings = Settings::load(&home)?;
    let request = HandleHostEventRequest {
        request_id: ids::request_id(),
        host: args.host.name().into(),
        payload: event.payload,
        machine: Some(home.machine()?),
        session_id: state::env("BYLEAVE_SESSION_ID").unwrap_or_default(),
        adapter: Some(Adapter { name: args.host.profile().into(), ..Adapter::default() }),
        timeout_seconds: expiry_seconds(args.timeout, settings.ask_timeout_seconds),
        lease_seconds: LEASE_SECONDS,
        facts: None,
        can_keep: host_pid.is_some(),
        can_answer: process.interactive && !event.is_tool_call,
    };
    let client = Client::from_env(home, LocalToken::Agent)?;
    let contact = async {
        let again = request.can_answer.then(|| request.clone());
        let first = client.call_with_facts(rpc!(gateway.handle_host_event), request).await?;
        let Some((answer, again)) = first.typed_answer.clone().zip(again) else {
            return anyhow::Ok(first);
        };
        // If this is refused, as it is with only an agent's token, the prompt supersedes the gate.
        let _ = Client::admin()?.call(rpc!(gate.answer_gate), answer).await;
        let again = HandleHostEventRequest { can_answer: false, ..again };
        Ok(client.call_with_facts(rpc!(gateway.handle_host_event), again).await?)
    };
    let first = timeout_at(deadline.min(Instant::now() + FIRST_CONTACT), contact).await;
    let first =
        first.ok().context("the server did not answer in time; check that it is running")??;

    if let Some(pid) = host_pid.filter(|_| !first.keep_session_id.is_empty()) {
        super::keep::leave_behind(&first.keep_session_id, pid)?;
    }

    let person_answers_by_prompt =
        !event.is_tool_call && process.interactive && !settings.hold_gates_at_terminal;
    if first.gate_id.is_empty() || person_answers_by_prompt {
        return spoken(first.host_reply);
    }
    let (reason, withdraw) = tokio::select! {
        waited = client.wait(&first.gate_id, args.host.name()) => return spoken(waited?.host_reply),
        () = sleep_until(deadline) => ("nobody answered in time", event.is_tool_call),
        () = event.stop.requested() => ("the host stopped waiting", event.is_tool_call),
        () = host_died => ("the host has died", true),
    };
    if withdraw {
        let request = WithdrawRequest { gate_id: first.gate_id, reason: reason.into() };
        // If this fails, the lease lapses to the same effect.
        let _ = timeout(Duration::from_secs(2), client.call(rpc!(gateway.withdraw), request)).await;
    }
    ensure!(!event.is_tool_call, reason);
    spoken(first.host_reply)
}

/// A host takes silence for consent.
fn spoken(reply: String) -> Result<String> {
    ensure!(!reply.trim().is_empty(), "the server's reply is empty");
    Ok(reply)
}

fn expiry_seconds(hook_timeout: u32, ask_timeout: u32) -> u32 {
    let margin = EXPIRY_MARGIN_SECONDS.min(hook_timeout.div_ceil(4));
    // Zero would mean the server's setting.
    hook_timeout.saturating_sub(margin).min(ask_timeout).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ask_expires_before_the_hook_gives_up_and_never_by_zero() {
        assert_eq!(expiry_seconds(570, 86_400), 565);
        assert_eq!(expiry_seconds(570, 30), 30);
        assert_eq!(expiry_seconds(3, 86_400), 2);
        assert_eq!(expiry_seconds(1, 86_400), 1);
    }
}
