//! Waits for an answer from outside, while a dialog shows or a runner's host has asked a question.

use std::time::Duration;

use anyhow::{Result, bail};
use byleave_client::Client;
use byleave_domain::prelude::*;
use byleave_hosts::{CallRef, Choice, Host, Picked, Reply};
use byleave_proto::v1::{ActorKind, OutcomeKind, WaitResponse};
use byleave_state::{self as state, Home};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    notes::{Note, Notes, Subject},
    report,
};
use crate::{Args, liveness, respond::Event, transcript};

const POLL: Duration = Duration::from_millis(50);
/// A host ends the hook shortly before it writes down why.
const TRANSCRIPT_LAG: Duration = Duration::from_secs(1);

/// The reply to a dialog that has opened. After a failure the dialog stays, and decides.
pub async fn while_shown(
    args: &Args,
    home: Home,
    event: &Event,
    call: &CallRef,
    deadline: Instant,
) -> Result<String> {
    let (host, nothing) = (args.host, args.host.encode(&Reply::Nothing));
    let Some(note) = Notes::of(&home, host, &event.decoded).claim(call) else { return Ok(nothing) };
    let (client, race) = (Client::for_hook(home, args.pinned.as_ref())?, note.race());
    let started = async {
        while !race.has_started() {
            sleep(POLL).await;
        }
    };
    let in_dialog = tokio::select! {
        biased;
        () = started => Some(Choice::ALLOW),
        choice = from_outside(&client, host, note.subject, &note.gate_ids) => {
            let Some(choice) = choice? else { return Ok(nothing) };
            if matches!(choice, Choice::Deny { .. }) {
                race.deny();
            }
            if !race.has_started() {
                return Ok(host.close_dialog(&event.payload, &choice));
            }
            Some(Choice::ALLOW)
        }
        why = interruption(host, event, deadline) => {
            let choice = recorded(host, event, &note).await;
            if choice.is_none() {
                // The note stays, as the transcript may yet say what happened.
                report::withdraw(&client, &note.gate_ids, why).await;
            }
            choice
        }
    };
    match in_dialog {
        Some(choice) => Ok(host.encode(&report::acted_on(&client, note, &choice).await?)),
        None => Ok(nothing),
    }
}

/// The reply to a tool call whose questions have no dialog.
pub async fn for_answers(
    client: &Client,
    host: &dyn Host,
    event: &Event,
    (subject, gate_ids): (Subject, &[String]),
    deadline: Instant,
) -> Result<String> {
    tokio::select! {
        choice = from_outside(client, host, subject, gate_ids) => match choice? {
            Some(choice) => Ok(host.close_dialog(&event.payload, &choice)),
            None => bail!("its question got no answer"),
        },
        why = interruption(host, event, deadline) => {
            report::withdraw(client, gate_ids, why).await;
            bail!(why)
        }
    }
}

/// Completes, with the reason, when there is no point in waiting any more.
async fn interruption(host: &dyn Host, event: &Event, deadline: Instant) -> &'static str {
    tokio::select! {
        () = sleep_until(deadline) => "nobody answered in time",
        () = event.stop.cancelled() => "the host stopped waiting",
        () = liveness::exit_of(liveness::find(host.process(&state::env).pid)) => "the host has died",
    }
}

/// What the transcript says of the call, as soon as it does.
async fn recorded(host: &'static dyn Host, event: &Event, note: &Note) -> Option<Choice> {
    let written = async {
        loop {
            match transcript::choice(host, &event.decoded.transcript, &note.call_id).await {
                Some(choice) => return choice,
                None => sleep(POLL).await,
            }
        }
    };
    timeout(TRANSCRIPT_LAG, written).await.ok()
}

/// The choice that the gates' answers amount to, or none if one came from the dialog itself.
async fn from_outside(
    client: &Client,
    host: &dyn Host,
    subject: Subject,
    gate_ids: &[String],
) -> Result<Option<Choice>> {
    // All at once, since a gate that nobody waits on lapses.
    let waited = try_join_all(gate_ids.iter().map(|id| client.wait(id, host.name()))).await?;
    let mut picked = Vec::new();
    let mut choice = None;
    for WaitResponse { outcome, answer, .. } in waited {
        let (outcome, answer) = (outcome.unwrap_or_default(), answer.unwrap_or_default());
        match (answer.source(), outcome.kind()) {
            (ActorKind::HostDialog, _) => return Ok(None),
            (_, OutcomeKind::Allowed | OutcomeKind::Approved) => {
                choice = choice.or(Some(Choice::Allow { remember: None, note: outcome.message }));
            }
            (by, OutcomeKind::Answered) if subject == Subject::Questions => {
                // The model must not take a default for a person's answer.
                let text = if by == ActorKind::Person { answer.reason } else { outcome.message };
                picked.push(Picked { options: answer.options, text });
            }
            _ => choice = Some(Choice::Deny { reason: outcome.message }),
        }
    }
    Ok(choice.or_else(|| (!picked.is_empty()).then_some(Choice::Answers(picked))))
}
