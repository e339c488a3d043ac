//! Sends an event to the server, and waits if it opens a gate.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use byleave_client::{Client, LEASE_SECONDS, rpc};
use byleave_domain::prelude::*;
use byleave_proto::v1::{
    ActorKind, Dialog, HandleHostEventRequest, HandleHostEventResponse, Verdict, WithdrawRequest,
};
use byleave_state::{self as state, Home, Settings, TokenFile, local_disk::LocalDisk};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::{
    Args, EXPIRY_MARGIN_SECONDS, FIRST_CONTACT_TIMEOUT,
    dialog::{Subject, open::InPlace, wait::for_answers},
    identity, lease_keeper, liveness,
    notice::Notice,
    respond::Event,
    running_host::RunningHost,
    safeguards::Protection,
    transcript,
};

/// How long a hook spends reporting calls that earlier hooks denied without the server.
const REPORT_TIMEOUT: Duration = Duration::from_millis(250);

/// What came of sending an event.
pub enum Relayed {
    /// The server's reply, encoded for the host.
    Reply(String),
    /// A budget held the call before any rule saw it, so it must be sent again.
    Repeat,
}

/// Sends `event`, and waits for what it leads to.
pub async fn relay(
    args: &Args,
    event: &Event,
    home: Home,
    request_id: String,
    session_id: String,
    deadline: Instant,
) -> Result<Relayed> {
    let (settings, has_runner) = (Settings::in_force(&home)?, !session_id.is_empty());
    // Most tool calls are decided at once, so they skip the slow look at the host's process.
    let mut running = RunningHost::of(args.host, !event.is_tool_call);
    let read = async {
        let usage = match args.host.usage_reader() {
            Some(_) => transcript::usage(args.host, &home, &event.decoded, deadline).await,
            None => args.host.usage_report(&event.payload),
        };
        (usage, transcript::last_reply(args.host, &event.decoded, deadline).await)
    };
    let (usage_report, last) = event.stop.run_until_cancelled(read).await.unwrap_or_default();
    let config_dir = args.host.config_dir(&state::env, &event.decoded.transcript);
    let protection = Protection::of(args, &home, &settings, event, &session_id);
    protection.note_turn(&event.decoded, &settings, deadline.into_std());
    let is_seen = running.interactive && !has_runner;
    let in_place =
        args.dialog.then(|| InPlace::of(args, &home, event, &protection, is_seen)).flatten();
    let dialog = in_place.as_ref().map_or(Dialog::Unspecified, |call| call.dialog);
    let wants_inbox = settings.ask_in_host == Some(false);
    // Anywhere else, the host or whatever drives it takes its questions.
    let takes_questions = event.is_tool_call
        && (args.session.is_some() || dialog != Dialog::Unspecified || wants_inbox);
    let questions =
        if takes_questions { args.host.questions(&event.payload, &LocalDisk) } else { Vec::new() };
    let subject = Subject::of(&questions);
    let is_inbox_only = subject == Subject::Ask && wants_inbox;
    // A call that is repeated has spent some of the hook's time.
    let left = deadline.saturating_duration_since(Instant::now()).as_millis().div_ceil(1000);
    let request = HandleHostEventRequest {
        request_id,
        dialog: if is_inbox_only { Dialog::Unspecified } else { dialog }.into(),
        questions,
        approved_gate_id: in_place.as_ref().and_then(InPlace::approved_gate_id).unwrap_or_default(),
        safeguards: Some(protection.safeguards()),
        host: args.host.name().into(),
        payload: event.payload.clone(),
        machine: Some(home.machine(settings.account.unusual_dirs(Some((args.host, &config_dir))))?),
        session_id,
        timeout_seconds: expiry_seconds(
            left.try_into().unwrap_or(args.timeout),
            settings.ask_timeout_seconds,
        ),
        lease_seconds: LEASE_SECONDS,
        // Whether it can leave a process that sends heartbeats while the host lives.
        can_keep: running.pid.is_some(),
        process: running.identify(event.is_tool_call),
        can_answer: running.interactive && !event.is_tool_call,
        ask_in_host: running.interactive && settings.ask_in_host == Some(true),
        usage_report,
        ..identity::request_fields(args.host, &event.decoded, &running, &settings.account, last)
    };
    let host_died = liveness::exit_of(running.pid);
    let client = Client::for_hook(home.clone(), args.pinned.as_ref())?;
    let first = timeout_at(
        deadline.min(Instant::now() + FIRST_CONTACT_TIMEOUT),
        send_event(&client, request),
    )
    .await;
    let first =
        first.ok().context("the server did not answer in time; check that it is running")??;

    if let Some(pid) = running.pid.filter(|_| !first.keep_session_id.is_empty()) {
        lease_keeper::spawn(args, client.home(), &first.keep_session_id, pid, &event.decoded)?;
    }
    let _ = timeout(REPORT_TIMEOUT, client.report_denials()).await;
    let person_answers_by_prompt =
        !event.is_tool_call && running.interactive && !settings.hold_gates_at_terminal;
    let enforce = |verdict: Verdict, reply, is_approved| {
        let (enforcement, reply) = (first.enforcement.clone(), non_empty(reply)?);
        let reply =
            protection.enforce(verdict, enforcement, reply, is_approved, deadline.into_std())?;
        anyhow::Ok(if is_approved { args.host.approved(reply) } else { reply })
    };
    if let Some((call, gate)) = in_place.as_ref().zip(first.dialog_gate.as_ref()) {
        return call.ask(gate, &first, &protection, deadline).map(Relayed::Reply);
    }
    if !first.question_gate_ids.is_empty() {
        let reply = enforce(first.verdict(), first.host_reply.clone(), false)?;
        let gate_ids = first.question_gate_ids.clone();
        return match in_place.as_ref().filter(|_| dialog != Dialog::Unspecified) {
            Some(call) => call.note(subject, gate_ids).map(|()| reply),
            None => for_answers(&client, args.host, event, (subject, &gate_ids), deadline).await,
        }
        .map(Relayed::Reply);
    }
    if first.gate_id.is_empty() || person_answers_by_prompt {
        return enforce(first.verdict(), first.host_reply.clone(), first.granted)
            .map(Relayed::Reply);
    }
    if event.is_tool_call {
        running = RunningHost::of(args.host, true);
    }
    let _notice = (!has_runner)
        .then(|| Notice::show(args.host, &running, &first.gate_id, event.is_tool_call));
    let (reason, withdraw) = tokio::select! {
        waited = client.wait(&first.gate_id, args.host.name()) => {
            let waited = waited?;
            if waited.repeat_call {
                return Ok(Relayed::Repeat);
            }
            let is_allowed = waited.verdict() == Verdict::Allow;
            let by = waited.answer.unwrap_or_default().source();
            // The host may have a rule of its own that asks about the same call.
            if let Some(call) = in_place.filter(|_| is_allowed && by == ActorKind::Person) {
                call.note(Subject::AllowedAsk, vec![first.gate_id.clone()])?;
            }
            let is_approved = is_allowed && matches!(by, ActorKind::Person | ActorKind::Grant);
            let verdict = if is_allowed { Verdict::Allow } else { Verdict::Deny };
            return enforce(verdict, waited.host_reply, is_approved).map(Relayed::Reply);
        }
        () = sleep_until(deadline) => ("nobody answered in time", event.is_tool_call),
        () = event.stop.cancelled() => ("the host stopped waiting", event.is_tool_call),
        () = host_died => ("the host has died", true),
        () = liveness::exit_of(running.pid) => ("the host has died", true),
    };
    if withdraw {
        let request = WithdrawRequest { gate_id: first.gate_id, reason: reason.into() };
        // If this fails, the lease lapses to the same effect.
        let _ = timeout(Duration::from_secs(2), client.call(rpc!(gateway.withdraw), request)).await;
    }
    ensure!(!event.is_tool_call, reason);
    non_empty(first.host_reply).map(Relayed::Reply)
}

/// Sends the event. If the person typed an answer to a gate, submits it with their token first.
async fn send_event(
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

/// A host treats an empty reply as an allow.
fn non_empty(reply: String) -> Result<String> {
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
