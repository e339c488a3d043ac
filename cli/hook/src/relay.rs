//! Puts an event to the server, and waits if it opens a gate.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use byleave_domain::prelude::*;
use byleave_proto::v1::{HandleHostEventRequest, HandleHostEventResponse, WithdrawRequest};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::{
    Args, EXPIRY_MARGIN_SECONDS, Event, FIRST_CONTACT,
    notice::Notice,
    observe::{self, Caller},
    transcript,
};
use crate::{host_life, lease_keeper};
use byleave_client::{Client, LEASE_SECONDS, rpc};
use byleave_state::{self as state, Home, Settings, TokenFile};

/// How long a hook spends on sending earlier denials. The next one goes on with the rest.
const REPORTING: Duration = Duration::from_millis(250);

pub async fn relay(
    args: &Args,
    event: Event,
    home: Home,
    request_id: String,
    session_id: String,
    deadline: Instant,
) -> Result<String> {
    let (settings, driven) = (Settings::load(&home)?, !session_id.is_empty());
    // Most tool calls are settled at once, and need not pay for a look at the host's process.
    let mut caller = Caller::of(args.host, !event.is_tool_call);
    let tally = transcript::tally(args.host, &event.decoded, deadline);
    let tally = event.stop.run_until_cancelled(tally).await.flatten();
    let config_dir = args.host.config_dir(&state::env, &event.decoded.transcript);
    let request = HandleHostEventRequest {
        request_id,
        host: args.host.name().into(),
        payload: event.payload,
        machine: Some(home.machine(settings.account.unusual_dirs(Some((args.host, &config_dir))))?),
        session_id,
        timeout_seconds: expiry_seconds(args.timeout, settings.ask_timeout_seconds),
        lease_seconds: LEASE_SECONDS,
        can_keep: caller.pid.is_some(),
        can_answer: caller.interactive && !event.is_tool_call,
        ask_in_host: caller.interactive && settings.ask_in_host,
        ..observe::identity(args.host, &event.decoded, &caller, &settings.account, tally)
    };
    let parent_died = host_life::death(caller.pid);
    let client = Client::for_hook(home, args.pinned.as_ref())?;
    let first =
        timeout_at(deadline.min(Instant::now() + FIRST_CONTACT), contact(&client, request)).await;
    let first =
        first.ok().context("the server did not answer in time; check that it is running")??;

    if let Some(pid) = caller.pid.filter(|_| !first.keep_session_id.is_empty()) {
        lease_keeper::leave_behind(
            client.home(),
            &first.keep_session_id,
            pid,
            args.pinned.as_ref(),
        )?;
    }
    let _ = timeout(REPORTING, client.report_denials()).await;
    let person_answers_by_prompt =
        !event.is_tool_call && caller.interactive && !settings.hold_gates_at_terminal;
    if first.gate_id.is_empty() || person_answers_by_prompt {
        return spoken(first.host_reply);
    }
    if event.is_tool_call {
        caller = Caller::of(args.host, true);
    }
    let _notice =
        (!driven).then(|| Notice::show(args.host, &caller, &first.gate_id, event.is_tool_call));
    let (reason, withdraw) = tokio::select! {
        waited = client.wait(&first.gate_id, args.host.name()) => return spoken(waited?.host_reply),
        () = sleep_until(deadline) => ("nobody answered in time", event.is_tool_call),
        () = event.stop.cancelled() => ("the host stopped waiting", event.is_tool_call),
        () = parent_died => ("the host has died", true),
        () = host_life::death(caller.pid) => ("the host has died", true),
    };
    if withdraw {
        let request = WithdrawRequest { gate_id: first.gate_id, reason: reason.into() };
        // If this fails, the lease lapses to the same effect.
        let _ = timeout(Duration::from_secs(2), client.call(rpc!(gateway.withdraw), request)).await;
    }
    ensure!(!event.is_tool_call, reason);
    spoken(first.host_reply)
}

/// Sends the event, after giving in the person's name any answer that they typed.
async fn contact(
    client: &Client,
    request: HandleHostEventRequest,
) -> Result<HandleHostEventResponse> {
    let again = request.can_answer.then(|| request.clone());
    let first = client.call_with_facts(rpc!(gateway.handle_host_event), request).await?;
    let Some((answer, again)) = first.typed_answer.clone().zip(again) else { return Ok(first) };
    // If this is refused, as it is with only an agent's token, the prompt supersedes the gate.
    let _ = Client::from_env(client.home().clone(), TokenFile::Person)?
        .call(rpc!(gate.answer_gate), answer)
        .await;
    let again = HandleHostEventRequest { can_answer: false, ..again };
    Ok(client.call_with_facts(rpc!(gateway.handle_host_event), again).await?)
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
