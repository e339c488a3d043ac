//! Tells the server what the person answered in a dialog.

use std::time::Duration;

use anyhow::{Context, Result};
use byleave_client::{Client, rpc};
use byleave_domain::prelude::*;
use byleave_hosts::{Choice, DialogAnswer, EventKind, HostEvent, Picked, Reply};
use byleave_output::text;
use byleave_proto::v1::{AnswerGateRequest, Gate, Remember, ReportDialogRequest, WithdrawRequest};
use byleave_state::{Home, TokenFile};
use futures::future::join_all;
use tokio::time::timeout;

use super::notes::{Note, Notes, Report, Subject};
use crate::{Args, FIRST_CONTACT_TIMEOUT, allowed::AllowedCommands, transcript};

const WITHDRAW_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long an event between turns spends on what earlier hooks could not report.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// The reply to a host that tells of answers. Most calls have no note, and need no server.
pub async fn answers(
    args: &Args,
    home: Home,
    event: &HostEvent,
    answers: &[DialogAnswer],
) -> Result<String> {
    let (notes, mut reply) = (Notes::of(&home, args.host, event), Reply::Nothing);
    for DialogAnswer { call_id, choice, acted } in answers {
        let Some(note) = notes.get(call_id) else { continue };
        let client = Client::for_hook(home.clone(), args.pinned.as_ref())?;
        let reported = async {
            match acted {
                true => acted_on(&client, note, choice).await,
                false => offered(&client, note, choice).await,
            }
        };
        let reported = timeout(FIRST_CONTACT_TIMEOUT, reported).await;
        match reported.ok().context("the server did not answer in time")?? {
            Reply::Nothing => {}
            other => reply = other,
        }
    }
    Ok(args.host.encode(&reply))
}

/// Between turns, reports what no event has told, or what the server was not there to hear.
pub async fn catch_up(args: &Args, home: &Home, event: &HostEvent) {
    use EventKind::{Prompt, SessionEnd, SessionStart, TurnEnd};
    if !matches!(event.kind, SessionStart | Prompt { .. } | TurnEnd { .. } | SessionEnd { .. }) {
        return;
    }
    let reporting = async {
        for note in Notes::of(home, args.host, event).all() {
            let recorded = transcript::choice(args.host, &event.transcript, &note.call_id).await;
            let is_over = !note.unreported.is_empty() || matches!(event.kind, SessionEnd { .. });
            if let Some(choice) = recorded.or(is_over.then_some(Choice::Closed)) {
                acted_on(&Client::for_hook(home.clone(), args.pinned.as_ref())?, note, &choice)
                    .await?;
            }
        }
        anyhow::Ok(())
    };
    let _ = timeout(CATCH_UP_TIMEOUT, reporting).await;
}

/// Records a choice that the host has acted on. The reply tells of any answer that it overtook.
pub(super) async fn acted_on(client: &Client, mut note: Note, choice: &Choice) -> Result<Reply> {
    let choice = if note.race().was_stopped() { &Choice::Closed } else { choice };
    if matches!(choice, Choice::Deny { .. } | Choice::Closed) {
        forget_command(client, &note);
    }
    if note.unreported.is_empty() {
        note.unreported = reports(&note, choice);
        // It is kept until the server has it.
        note.save()?;
    }
    let mut lost = Vec::new();
    for report in note.unreported.clone() {
        match send(client, report, true).await {
            Ok(gate) => lost.extend(gate.lost_answers()),
            Err(error @ byleave_client::Error::Local(_)) => return Err(error.into()),
            Err(error) if error.is_transient() => return Err(error.into()),
            // The gate cannot take this answer, as when a question was left out.
            Err(_) => {}
        }
    }
    withdraw(client, &note.gate_ids, "it was closed in the host").await;
    lost.extend(remember(client, &note, choice).await);
    note.remove();
    lost.dedup();
    Ok(match lost.is_empty() {
        true => Reply::Nothing,
        false => Reply::Notice(text::line(&format!("byleave: {}", lost.join(" ")))),
    })
}

/// Submits a choice for which the host awaits the verdict. An approval holds only if it is first.
async fn offered(client: &Client, mut note: Note, choice: &Choice) -> Result<Reply> {
    let approval = reports(&note, choice).pop().filter(|_| matches!(choice, Choice::Allow { .. }));
    let Some(approval) = approval.filter(|_| note.subject == Subject::Ask) else {
        // A refusal holds even if the server cannot be told yet.
        let _ = acted_on(client, note, choice).await;
        let typed = if let Choice::Deny { reason } = choice { reason.trim() } else { "" };
        return Ok(Reply::Deny { reason: format!("Denied by the user. {typed}").trim().into() });
    };
    // Should this hook fail from here on, the host does not run the call.
    let failed = Choice::Deny { reason: "byleave's hook failed, so the call did not run".into() };
    note.unreported = reports(&note, &failed);
    note.save()?;
    let gate = send(client, approval, false).await?;
    let reply = if gate.answer.as_ref().is_some_and(|answer| answer.options == ["allow"]) {
        Reply::Allow { reason: remember(client, &note, choice).await.unwrap_or_default() }
    } else {
        forget_command(client, &note);
        Reply::Deny { reason: format!("Another answer came first: {}", gate.settlement()) }
    };
    note.remove();
    Ok(reply)
}

/// The answer to each gate that `choice` gives one.
fn reports(note: &Note, choice: &Choice) -> Vec<Report> {
    let one = |option: &str, text: &str| {
        vec![Picked { options: vec![option.to_owned()], text: text.to_owned() }]
    };
    let picked = match (note.subject, choice) {
        (Subject::Ask, Choice::Allow { note, .. }) => one("allow", note),
        (Subject::Ask, Choice::Deny { reason }) => one("deny", reason),
        (Subject::Plan, Choice::Allow { note, .. }) => one("approve", note),
        (Subject::Plan, Choice::Deny { reason }) => one("decline", reason),
        (Subject::Questions, Choice::Answers(picked)) => picked.clone(),
        _ => Vec::new(),
    };
    let report = |(gate_id, Picked { options, text }): (&String, Picked)| Report {
        gate_id: gate_id.clone(),
        options,
        reason: text,
    };
    note.gate_ids.iter().zip(picked).map(report).collect()
}

async fn send(client: &Client, report: Report, acted: bool) -> Result<Gate, byleave_client::Error> {
    let Report { gate_id, options, reason } = report;
    let request = ReportDialogRequest { gate_id, options, reason, acted };
    Ok(client.call(rpc!(gateway.report_dialog), request).await?.gate.unwrap_or_default())
}

/// Makes the grant that the person chose, with their own token. Returns why not, if that fails.
async fn remember(client: &Client, note: &Note, choice: &Choice) -> Option<String> {
    let Choice::Allow { remember: Some(scope), .. } = choice else { return None };
    let request = AnswerGateRequest {
        gate_id: note.gate_ids.first()?.clone(),
        options: vec!["allow".to_owned()],
        remember: Some(Remember { scope: (*scope).into(), ..Remember::default() }),
        ..AnswerGateRequest::default()
    };
    let answer = async {
        let person = Client::from_env(client.home().clone(), TokenFile::Person)?;
        anyhow::Ok(person.call(rpc!(gate.answer_gate), request).await?)
    };
    let error = answer.await.err()?;
    Some(text::line(&format!("It is allowed once, and could not be remembered: {error:#}.")))
}

/// Cancels those of the gates that are still open. If this fails, their leases lapse.
pub(super) async fn withdraw(client: &Client, gate_ids: &[String], reason: &str) {
    let each = gate_ids.iter().map(|id| {
        let request = WithdrawRequest { gate_id: id.clone(), reason: reason.to_owned() };
        client.call(rpc!(gateway.withdraw), request)
    });
    let _ = timeout(WITHDRAW_TIMEOUT, join_all(each)).await;
}

fn forget_command(client: &Client, note: &Note) {
    if let Some(id) = &note.command_id {
        let _ = AllowedCommands::of(client.home().dir()).forget(id);
    }
}
