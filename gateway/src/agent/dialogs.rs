//! A host's own dialog: the gates for the questions that it shows, and the answers given in it.

use byleave_domain::prelude::*;
use byleave_domain::{ASK, Error, GateId, Result, ids, time};
use byleave_proto::v1::*;
use byleave_tool_call::LEAVE_SANDBOX;

use super::Agent;
use crate::{
    events::gate_opened,
    kinds::{Unattended, host_question},
    session_context::SessionContext,
};

const MOST_QUESTIONS: usize = 20;

impl Agent<'_> {
    /// The ask that a hook is to show in its host's dialog, unless only the inbox may take it.
    pub(super) async fn dialog_gate(&self, id: &str) -> Result<Option<Gate>> {
        let gate = self.peers.wait_gate(&id.try_into()?, 0).await?;
        Ok(Some(gate).filter(|gate| gate.dialog() != Dialog::Unspecified))
    }

    /// The person who allowed the ask `gate_id`, if `call` is the host's own prompt that follows it.
    pub(super) async fn approver(
        &self,
        current: &SessionContext,
        call: &Call,
        gate_id: &str,
    ) -> Result<Option<Actor>> {
        let Some(id) = GateId::optional(gate_id).filter(|_| call.tool == LEAVE_SANDBOX) else {
            return Ok(None);
        };
        let gate = Box::pin(self.peers.wait_gate(&id, 0)).await?;
        let is_ours = gate.kind == ASK && gate.session_id() == current.session.id;
        let allows =
            |it: &Answer| is_ours && it.source() == ActorKind::Person && it.options == ["allow"];
        Ok(gate.answer.filter(allows).and_then(|answer| answer.by))
    }

    /// Opens a gate for each question of an allowed tool call, and returns their ids.
    pub(super) async fn open_questions(
        &self,
        current: &SessionContext,
        decision_id: &str,
        asked: Questions,
    ) -> Result<Vec<String>> {
        if asked.questions.len() > MOST_QUESTIONS {
            return Err(Error::Limit { name: "the questions of a call", limit: MOST_QUESTIONS });
        }
        let gates = asked.questions.into_iter().map(host_question::gate);
        let (session_id, mut opened, mut events) = (&current.session.id, Vec::new(), Vec::new());
        for (index, gate) in gates.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            let id = ids::derived("gate", &[decision_id, &index.to_string()]);
            events.push(gate_opened(session_id, &id, &gate.kind, &gate.title));
            let unattended = Unattended::Pick(gate.recommended.clone());
            let gate = Gate { id: id.clone(), dialog: asked.dialog.into(), ..gate };
            let mut request = self.opening(current, gate, unattended);
            request.timeout_seconds =
                time::shortest([request.timeout_seconds, asked.timeout_seconds]);
            request.lease_seconds = asked.lease_seconds;
            self.peers.gate.gate().open_gate(request).await?;
            opened.push(id);
        }
        self.record_openings(current, events).await?;
        Ok(opened)
    }

    pub async fn report_dialog(
        &self,
        request: ReportDialogRequest,
    ) -> Result<ReportDialogResponse> {
        let ReportDialogRequest { gate_id, options, reason, acted } = request;
        let request = SettleInDialogRequest { gate_id, options, reason, acted };
        let gate = self.peers.gate.gate().settle_in_dialog(request).await?.into_inner().gate;
        Ok(ReportDialogResponse { gate })
    }
}

/// What a tool call asks the person, and how its hook waits.
pub(super) struct Questions {
    pub questions: Vec<HostQuestion>,
    pub dialog: Dialog,
    pub timeout_seconds: u32,
    pub lease_seconds: u32,
}
