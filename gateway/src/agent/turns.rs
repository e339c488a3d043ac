//! The start and end of a turn, and the gate that a turn may end on.

use byleave_domain::prelude::*;
use byleave_domain::{Error, GateId, Result, ids, limits, time};
use byleave_proto::v1::{event::Body, *};

use super::{
    Agent,
    blocks::{self, Block},
    changes, notices, signals, stops, texts,
};
use crate::{
    events::{event, gate_opened},
    kinds::{self, BlockContext, Plan, Unattended},
    notify::Kind,
    session_context::SessionContext,
};

/// How long a prompt waits for the effects of an answer that has just come.
const EFFECTS_SECONDS: u32 = 5;

impl Agent<'_> {
    pub async fn start_turn(
        &self,
        current: &SessionContext,
        request: StartTurnRequest,
    ) -> Result<StartTurnResponse> {
        let SessionContext { run, session } = current;
        let key = ids::derived(
            "turn-start",
            &[&session.id, &ids::request_id_or_new(&request.request_id)?],
        );
        let earlier = match self.peers.recorded(run, &key).await? {
            Some(Body::TurnStart(earlier)) => Some(earlier.gate_id),
            _ => None,
        };
        let gate_id = earlier.unwrap_or_else(|| session.turn_gate_id.clone());
        let mut outcome = None;
        if let Some(id) = GateId::optional(&gate_id) {
            // This does nothing to a gate that already has its answer.
            self.peers.cancel_gate(&id, "the user wrote a new prompt instead").await?;
            outcome = self.peers.wait_gate(&id, EFFECTS_SECONDS).await?.outcome;
        }
        // Only the run's own title outlasts the text that it came from.
        let title =
            if run.title.is_empty() { texts::title(&request.prompt) } else { String::new() };
        let start = event(key.clone(), &session.id, Body::TurnStart(TurnStart { title, gate_id }));
        self.peers
            .append(run, vec![texts::with_text(start, &request.prompt, self.settings)])
            .await?;
        Ok(StartTurnResponse { outcome: self.with_pending_messages(current, &key, outcome).await? })
    }

    /// `has_no_terminal` is for a host that a script or a scheduler started.
    pub async fn end_turn(
        &self,
        current: &SessionContext,
        request: EndTurnRequest,
        has_no_terminal: bool,
    ) -> Result<EndTurnResponse> {
        let SessionContext { run, session } = current;
        let request_id = ids::request_id_or_new(&request.request_id)?;
        let key = ids::derived("turn-end", &[&session.id, &request_id]);
        if let Some(Body::TurnEnd(earlier)) = self.peers.recorded(run, &key).await? {
            let mut reply = EndTurnResponse { outcome: earlier.outcome, ..Default::default() };
            if let Some(id) = GateId::optional(earlier.gate_id) {
                // A retry repeats the first response, which left out the gate's details.
                let (document, agent_message) = Default::default();
                let gate = Gate { document, agent_message, ..self.peers.get_gate(&id).await? };
                reply.gate = Some(notices::with_shown_options_first(gate, &earlier.option_ids));
            }
            return Ok(reply);
        }

        self.report_usage(current, request.usage_report).await?;
        let mut reply = EndTurnResponse::default();
        let blocks = blocks::top_level(&request.message);
        let written = blocks::without_question(&request.message, &blocks);
        let is_ready = request.can_merge && signals::is_ready(&blocks);
        let merge = || is_ready.then(|| changes::plan(current, &written)).flatten();
        match self.plan(current, &blocks, request.facts).await?.or_else(merge) {
            None => {}
            Some(Plan::Respond(outcome)) => reply.outcome = Some(outcome),
            Some(Plan::NeedFacts(need)) => {
                return Ok(EndTurnResponse { need_facts: Some(need), ..reply });
            }
            Some(Plan::Open { mut gate, unattended, projects }) => {
                if gate.change.is_none() {
                    gate.agent_message = written;
                }
                let gate = Gate { id: ids::derived("gate", &[&key]), ..*gate };
                let mut gate = self.open(current, gate, unattended).await?;
                gate.offer_projects(&projects);
                reply.gate = Some(gate);
            }
        }
        if reply.gate.is_none() {
            reply.outcome = self.with_pending_messages(current, &key, reply.outcome).await?;
        }
        let gate_id = reply.gate.as_ref().map(|gate| gate.id.clone()).unwrap_or_default();
        if let Some(earlier) = current.turn_gate().filter(|earlier| earlier.as_str() != gate_id) {
            self.peers.cancel_gate(&earlier, "the agent went on without it").await?;
        }
        let end = TurnEnd {
            usage: request.usage,
            gate_id,
            option_ids: reply.gate.as_ref().map(notices::shown_ids).unwrap_or_default(),
            outcome: reply.outcome.clone(),
            model: limits::clip(&request.model, limits::NAME_BYTES).into_owned(),
        };
        let signals = signals::events(&blocks, run).into_iter().enumerate();
        let mut events: Vec<_> = signals
            .map(|(index, body)| event(format!("{key}:{index}"), &session.id, body))
            .collect();
        let is_ready = |event: &&Event| matches!(event.body, Some(Body::ReadyForMerge(_)));
        let is_finished = !request.failed
            && reply.gate.is_none()
            && reply.outcome.as_ref().is_none_or(|outcome| !outcome.reprompt);
        if let Some(ready) = events.iter().find(is_ready) {
            let has_card = reply.gate.as_ref().is_some_and(|gate| gate.change.is_some());
            self.outbox.announce_ready(&run.id, &ready.key, has_card).await;
        } else if is_finished && (has_no_terminal || self.is_unattended(current)) {
            self.outbox.announce(Kind::TurnFinished, &run.id, &key).await;
        }
        let end = event(key, &session.id, Body::TurnEnd(end));
        events.push(texts::with_text(end, &request.message, self.settings));
        events.extend(
            reply
                .gate
                .iter()
                .map(|gate| gate_opened(&session.id, &gate.id, &gate.kind, &gate.title)),
        );
        let run = self.record_openings(current, events).await?;
        if stops::is_stopped(&run, &session.id) {
            reply.outcome = None;
        }
        self.peers.supersede_questions(&run).await?;
        Ok(reply)
    }

    /// Whether nobody is likely to be watching. A person looks away from a turn that takes long.
    fn is_unattended(&self, SessionContext { run, session }: &SessionContext) -> bool {
        let worked = time::now() - time::micros(run.activity_since);
        session.rehomes
            || session.attendance() != Attendance::Attended
            || (run.activity() == Activity::Working
                && worked >= i64::from(self.settings.unattended_seconds) * time::SECOND)
    }

    async fn plan(
        &self,
        current: &SessionContext,
        blocks: &[Block],
        facts: Option<Facts>,
    ) -> Result<Option<Plan>> {
        let (question, refusal) = (blocks::question(blocks), signals::refusal(blocks));
        if question.is_none() && refusal.is_none() {
            return Ok(None);
        }
        let most = self.settings.max_rounds;
        if current.session.rounds >= most {
            let message = format!(
                "The agent ended {most} turns in a row on a question, which is the limit, so its \
                 next question was not put to anyone."
            );
            let outcome = kinds::outcome(OutcomeKind::RoundLimit, message);
            return Ok(Some(Plan::Respond(Outcome { reprompt: false, ..outcome })));
        }
        let Some(block) = question else {
            return Ok(refusal
                .map(|message| Plan::Respond(kinds::outcome(OutcomeKind::Malformed, message))));
        };
        let context = BlockContext {
            peers: &self.peers,
            disk: self.disk,
            settings: self.settings,
            run: &current.run,
            facts,
        };
        kinds::plan(context, &block.tag, &block.body).await.map(Some)
    }

    pub(super) async fn open(
        &self,
        current: &SessionContext,
        gate: Gate,
        unattended: Unattended,
    ) -> Result<Gate> {
        let request = self.opening(current, gate, unattended);
        let reply = self.peers.gate.gate().open_gate(request).await?.into_inner();
        reply.gate.ok_or_else(|| Error::missing("gate"))
    }

    /// The request that opens a question, with the timers of its session.
    pub(super) fn opening(
        &self,
        current: &SessionContext,
        mut gate: Gate,
        unattended: Unattended,
    ) -> OpenGateRequest {
        let timeouts = [current.session.deadline_seconds, self.settings.gate_timeout_seconds];
        let mut request =
            OpenGateRequest { timeout_seconds: time::shortest(timeouts), ..Default::default() };
        match (current.session.attendance(), unattended) {
            (
                Attendance::Headless,
                Unattended::Pick(options) | Unattended::NeedsPerson { otherwise: options },
            ) => {
                let by = Some(Actor::unnamed(ActorKind::Headless));
                request.preset = Some(Answer { options, by, ..Answer::default() });
            }
            (Attendance::Autopilot, Unattended::Pick(options)) => {
                gate.auto_options = options;
                request.countdown_seconds = self.settings.autopilot_seconds.max(1);
            }
            _ => {}
        }
        let machine = current.run.machine_id().to_owned();
        gate.run_title = current.run.given_title().to_owned();
        gate.project_name.clone_from(&current.run.project_name);
        request.gate = Some(Gate { stamp: Some(current.stamp()), machine, ..gate });
        request
    }
}
