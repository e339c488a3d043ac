//! The hook of a tool call: has the host show its dialog, and leaves a note for the hooks after it.

use anyhow::{Context, Result};
use byleave_domain::{limits, prelude::*};
use byleave_hosts::{CallRef, DialogAsk, EventKind, Host};
use byleave_output::text;
use byleave_proto::v1::{Dialog, Gate, GrantScope, HandleHostEventResponse};
use byleave_state::Home;
use tokio::time::Instant;

use super::notes::{Notes, Subject};
use crate::{Args, respond::Event, safeguards::Protection};

const UNWRITABLE: &str = "cannot write in the state directory";

/// A tool call in a session whose host tells the hook of its dialogs.
pub struct InPlace {
    host: &'static dyn Host,
    notes: Notes,
    call: CallRef,
    payload: Vec<u8>,
    /// The dialog in which its gates can show.
    pub dialog: Dialog,
}

impl InPlace {
    /// `is_seen` says that a person is at the host's terminal.
    pub fn of(
        args: &Args,
        home: &Home,
        event: &Event,
        protection: &Protection,
        is_seen: bool,
    ) -> Option<Self> {
        let (host, EventKind::ToolCall(call)) = (args.host, &event.decoded.kind) else {
            return None;
        };
        let dialog = match host.dialog(call) {
            _ if !is_seen => Dialog::Unspecified,
            // The wrapper shows when the command starts.
            Dialog::TellsLate if protection.has_wrapper() => Dialog::TellsAtOnce,
            dialog => dialog,
        };
        let (call, notes) = (host.call_ref(&event.payload)?, Notes::of(home, host, &event.decoded));
        Some(Self { host, notes, call, payload: event.payload.clone(), dialog })
    }

    /// The reply that puts an ask in the dialog. No hook may get another say before the call runs,
    /// so all that protects it is set up now.
    pub fn ask(
        &self,
        gate: &Gate,
        response: &HandleHostEventResponse,
        protection: &Protection,
        deadline: Instant,
    ) -> Result<String> {
        let mut note = self.notes.create(&self.call, Subject::Ask, vec![gate.id.clone()]);
        let enforcement = response.enforcement.clone().unwrap_or_default();
        let handover =
            protection.prepare(enforcement, Some(note.race()), true, deadline.into_std())?;
        note.command_id = handover.id;
        note.save().context(UNWRITABLE)?;
        let ask = DialogAsk { command: handover.command, ..worded(gate, &response.dialog_reason) };
        self.host.open_dialog(&self.payload, &ask).context("the host cannot ask about it")
    }

    /// For a host's own prompt about a call that a person has just allowed: the gate of that call.
    pub fn approved_gate_id(&self) -> Option<String> {
        let note = self.call.id.is_empty().then(|| self.notes.claim(&self.call))??;
        let id = note.gate_ids.first().filter(|_| note.subject == Subject::AllowedAsk).cloned();
        note.remove();
        id
    }

    /// Notes the gates that a dialog about this call stands for.
    pub fn note(&self, subject: Subject, gate_ids: Vec<String>) -> Result<()> {
        self.notes.create(&self.call, subject, gate_ids).save().context(UNWRITABLE)
    }
}

fn worded(gate: &Gate, reason: &str) -> DialogAsk {
    let mut scopes = vec![GrantScope::Run, GrantScope::Project];
    scopes.retain(|scope| gate.can_remember(*scope));
    let remember = scopes.last().map(|widest| {
        let patterns = gate.grant_patterns.iter().map(|offer| format!("`{}`", offer.pattern));
        format!(
            "To remember {}, now or later: byleave answer {} allow --remember {}",
            limits::clip(&patterns.collect::<Vec<_>>().join(", "), 200),
            gate.id,
            if *widest == GrantScope::Project { "project" } else { "run" },
        )
    });
    DialogAsk {
        gate_id: gate.id.clone(),
        reason: text::line(reason),
        show: format!("To see all that it asks for: byleave show {}", gate.id),
        remember: text::line(&remember.unwrap_or_default()),
        patterns: gate.grant_patterns.clone(),
        scopes,
        command: None,
    }
}
