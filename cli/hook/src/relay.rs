//! Sends an event to the server, and waits if it opens a gate.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use byleave_client::{Client, LEASE_SECONDS, Transport, rpc};
use byleave_domain::prelude::*;
use byleave_hosts::{EventKind, LastReply};
use byleave_proto::v1::{
    ActorKind, Dialog, HandleHostEventRequest, HandleHostEventResponse, Verdict, WaitResponse,
    WithdrawRequest,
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
    saved_rules::SavedRules,
    transcript,
};

/// How long a hook spends reporting calls that earlier hooks denied without the server.
const REPORT_TIMEOUT: Duration = Duration::from_millis(250);

/// A larger event takes a connection of its own, where it holds up no other.
const SHARED_CONNECTION_BYTES: usize = 256 << 10;

/// What came of sending an event.
pub enum Relayed {
    /// The server's reply, encoded for the host.
    Reply(String),
    /// A budget held the call before any rule saw it, so it must be sent again.
    Repeat,
}

/// One event on its way to the server, and back to the host.
struct Relay<'a> {
    args: &'a Args,
    event: &'a Event,
    client: &'a Client,
    settings: &'a Settings,
    running: RunningHost,
    protection: &'a Protection<'a>,
    /// The call, if the host has a dialog to show it in.
    in_place: Option<InPlace>,
    has_runner: bool,
    deadline: Instant,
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
    let has_transcript = args.host.usage_reader().is_some();
    let usage =
        has_transcript.then(|| transcript::usage(args.host, &home, &event.decoded, deadline));
    let (settings, has_runner) = (&Settings::in_force(&home)?, !session_id.is_empty());
    // Most tool calls are decided at once, so they skip the slow look at the host's process.
    let running = RunningHost::of(args.host, !event.is_tool_call);
    let protection = &Protection::of(args, &home, settings, event, &session_id);
    protection.note_turn(&event.decoded, settings, deadline.into_std());
    let is_seen = running.interactive && !has_runner;
    let in_place =
        args.dialog.then(|| InPlace::of(args, &home, event, protection, is_seen)).flatten();
    let client = &Client::for_hook(home.clone(), args.pinned.as_ref())?;
    let relay = Relay {
        args,
        event,
        client,
        settings,
        running,
        protection,
        in_place,
        has_runner,
        deadline,
    };

    let read = async {
        let usage = match usage {
            Some(reading) => reading.await,
            None => args.host.usage_report(&event.payload),
        };
        (usage, transcript::last_reply(args.host, &event.decoded, deadline).await)
    };
    let (usage_report, last) = event.stop.run_until_cancelled(read).await.unwrap_or_default();
    let request =
        HandleHostEventRequest { request_id, session_id, usage_report, ..relay.request(last)? };
    let subject = Subject::of(&request.questions);
    let host_died = liveness::exit_of(relay.running.pid);
    let first =
        timeout_at(deadline.min(Instant::now() + FIRST_CONTACT_TIMEOUT), relay.send(request));
    let first = first
        .await
        .ok()
        .context("the server did not answer in time; check that it is running")??;

    if let Some(pid) = relay.running.pid.filter(|_| !first.keep_session_id.is_empty()) {
        lease_keeper::spawn(args, &home, &first.keep_session_id, pid, &event.decoded)?;
    }
    let _ = timeout(REPORT_TIMEOUT, client.report_denials()).await;
    if let Some(reply) = relay.reply_without_a_wait(&first, subject).await? {
        return Ok(Relayed::Reply(reply));
    }
    Box::pin(relay.wait_on_gate(first, host_died)).await
}

impl Relay<'_> {
    fn dialog(&self) -> Dialog {
        self.in_place.as_ref().map_or(Dialog::Unspecified, |call| call.dialog)
    }

    /// The request, but for its ids and its usage report.
    fn request(&self, last: Option<LastReply>) -> Result<HandleHostEventRequest> {
        let Self { args, event, settings, running, .. } = self;
        let (dialog, wants_inbox) = (self.dialog(), settings.ask_in_host == Some(false));
        // Anywhere else, the host or whatever drives it takes its questions.
        let takes_questions = event.is_tool_call
            && (args.session.is_some() || dialog != Dialog::Unspecified || wants_inbox);
        let questions = if takes_questions {
            args.host.questions(&event.payload, &LocalDisk)
        } else {
            Vec::new()
        };
        let is_inbox_only = Subject::of(&questions) == Subject::Ask && wants_inbox;
        let config_dir = args.host.config_dir(&state::env, &event.decoded.transcript);
        let accounts = settings.account.unusual_dirs(Some((args.host, &config_dir)));
        // A call that is repeated has spent some of the hook's time.
        let left =
            self.deadline.saturating_duration_since(Instant::now()).as_millis().div_ceil(1000);
        Ok(HandleHostEventRequest {
            dialog: if is_inbox_only { Dialog::Unspecified } else { dialog }.into(),
            questions,
            approved_gate_id: self
                .in_place
                .as_ref()
                .and_then(InPlace::approved_gate_id)
                .unwrap_or_default(),
            safeguards: Some(self.protection.safeguards()),
            host: args.host.name().into(),
            payload: event.payload.clone(),
            machine: Some(self.client.home().machine(accounts)?),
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
            wants_rules: true,
            ..identity::request_fields(args.host, &event.decoded, running, &settings.account, last)
        })
    }

    /// Sends the event. If the person typed an answer to a gate, submits it with their token first.
    async fn send(&self, mut request: HandleHostEventRequest) -> Result<HandleHostEventResponse> {
        let home = self.client.home();
        // Hosts give a session's end too little time to find out that a kept connection is dead.
        let is_last = matches!(self.event.decoded.kind, EventKind::SessionEnd { .. });
        let client = match !is_last && request.payload.len() <= SHARED_CONNECTION_BYTES {
            true => self.client.with_kept_connection().await,
            false => self.client.clone(),
        };
        let rules = SavedRules::of(home, self.args.host, &self.event.decoded);
        request.facts = rules.facts(request.safeguards.clone()).await;
        let handle = async |transport: Transport, request: HandleHostEventRequest| {
            let reply = Box::pin(transport.gateway().handle_host_event(request)).await?;
            // A failed save only makes later calls slower.
            reply.get_ref().rules.iter().for_each(|sent| _ = rules.save(sent));
            Ok(reply)
        };
        let again = request.can_answer.then(|| request.clone());
        let first = client.call_with_facts(&handle, request).await?;
        let Some((answer, again)) = first.typed_answer.clone().zip(again) else { return Ok(first) };
        // If this is refused, as it is with only an agent's token, the prompt supersedes the gate.
        let person = Client::from_env(home.clone(), TokenFile::Person)?;
        let _ = person.call(rpc!(gate.answer_gate), answer).await;
        let again = HandleHostEventRequest { can_answer: false, ..again };
        Ok(client.call_with_facts(&handle, again).await?)
    }

    /// What to print, unless the hook has to wait on `first.gate_id`.
    async fn reply_without_a_wait(
        &self,
        first: &HandleHostEventResponse,
        subject: Subject,
    ) -> Result<Option<String>> {
        let Self { args, event, deadline, .. } = *self;
        if let Some((call, gate)) = self.in_place.as_ref().zip(first.dialog_gate.as_ref()) {
            return call.ask(gate, first, self.protection, deadline).map(Some);
        }
        if !first.question_gate_ids.is_empty() {
            let reply = self.enforce(first, first.verdict(), first.host_reply.clone(), false)?;
            let gate_ids = first.question_gate_ids.clone();
            return match self.in_place.as_ref().filter(|_| self.dialog() != Dialog::Unspecified) {
                Some(call) => call.note(subject, gate_ids).map(|()| reply),
                None => {
                    let asked = (subject, &*gate_ids);
                    Box::pin(for_answers(self.client, args.host, event, asked, deadline)).await
                }
            }
            .map(Some);
        }
        let person_answers_by_prompt = !event.is_tool_call
            && self.running.interactive
            && !self.settings.hold_gates_at_terminal;
        (first.gate_id.is_empty() || person_answers_by_prompt)
            .then(|| self.enforce(first, first.verdict(), first.host_reply.clone(), first.granted))
            .transpose()
    }

    async fn wait_on_gate(
        mut self,
        first: HandleHostEventResponse,
        host_died: impl Future<Output = ()>,
    ) -> Result<Relayed> {
        let Self { args, event, client, .. } = self;
        if event.is_tool_call {
            self.running = RunningHost::of(args.host, true);
        }
        let _notice = (!self.has_runner)
            .then(|| Notice::show(args.host, &self.running, &first.gate_id, event.is_tool_call));
        let (reason, withdraw) = tokio::select! {
            waited = client.wait(&first.gate_id, args.host.name()) => {
                return self.after_wait(&first, waited?);
            }
            () = sleep_until(self.deadline) => ("nobody answered in time", event.is_tool_call),
            () = event.stop.cancelled() => ("the host stopped waiting", event.is_tool_call),
            () = host_died => ("the host has died", true),
            () = liveness::exit_of(self.running.pid) => ("the host has died", true),
        };
        if withdraw {
            let request = WithdrawRequest { gate_id: first.gate_id, reason: reason.into() };
            // If this fails, the lease lapses to the same effect.
            let _ =
                timeout(Duration::from_secs(2), client.call(rpc!(gateway.withdraw), request)).await;
        }
        ensure!(!event.is_tool_call, reason);
        non_empty(first.host_reply).map(Relayed::Reply)
    }

    fn after_wait(&self, first: &HandleHostEventResponse, waited: WaitResponse) -> Result<Relayed> {
        if waited.repeat_call {
            return Ok(Relayed::Repeat);
        }
        let is_allowed = waited.verdict() == Verdict::Allow;
        let by = waited.answer.unwrap_or_default().source();
        // The host may have a rule of its own that asks about the same call.
        if let Some(call) = self.in_place.as_ref().filter(|_| is_allowed && by == ActorKind::Person)
        {
            call.note(Subject::AllowedAsk, vec![first.gate_id.clone()])?;
        }
        let is_approved = is_allowed && matches!(by, ActorKind::Person | ActorKind::Grant);
        let verdict = if is_allowed { Verdict::Allow } else { Verdict::Deny };
        self.enforce(first, verdict, waited.host_reply, is_approved).map(Relayed::Reply)
    }

    /// Applies the safeguards that `first` names, and returns what to print in place of `reply`.
    fn enforce(
        &self,
        first: &HandleHostEventResponse,
        verdict: Verdict,
        reply: String,
        is_approved: bool,
    ) -> Result<String> {
        let (enforcement, deadline) = (first.enforcement.clone(), self.deadline.into_std());
        let reply = self.protection.enforce(
            verdict,
            enforcement,
            non_empty(reply)?,
            is_approved,
            deadline,
        )?;
        Ok(if is_approved { self.args.host.approved(reply) } else { reply })
    }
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
