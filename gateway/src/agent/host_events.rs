//! Turns a known host's hook event into the host-neutral steps, and their result into its dialect.

use tonic::Code;

use byleave_hosts::{EventKind, Host, HostEvent, Reply};
use byleave_proto::v1::*;
use byleave_runtime::{Error, Result, ids, limits};

use super::{Agent, sessions::Origin};
use crate::peers::Live;

/// What a hook does next.
enum Step {
    Print(Reply),
    /// Wait on the gate, and print this if it gives up.
    Wait(String, Reply),
    Learn(NeedFacts),
}

pub fn host(name: &str) -> Result<&'static dyn Host> {
    byleave_hosts::by_name(name).ok_or_else(|| Error::not_found("host", name))
}

/// How a turn-end hook passes an outcome on.
pub fn after_turn(outcome: &Outcome) -> Reply {
    let text = outcome.message.clone();
    if outcome.reprompt { Reply::Reprompt(text) } else { Reply::Notice(text) }
}

impl Agent<'_> {
    pub async fn handle_host_event(
        &self,
        mut request: HandleHostEventRequest,
    ) -> Result<HandleHostEventResponse> {
        let host = host(&request.host)?;
        let event = host.decode(&std::mem::take(&mut request.payload));
        let event = event.map_err(|error| Error::Invalid(error.to_string()))?;
        let mut response = HandleHostEventResponse::default();
        match self.step(request, event).await? {
            Step::Print(reply) => response.host_reply = host.encode(&reply),
            Step::Wait(gate_id, reply) => {
                (response.gate_id, response.host_reply) = (gate_id, host.encode(&reply));
            }
            Step::Learn(need) => response.need_facts = Some(need),
        }
        Ok(response)
    }

    async fn step(&self, request: HandleHostEventRequest, event: HostEvent) -> Result<Step> {
        // A runner reports its session's turns and end itself, and leaves only tool calls to hooks.
        let driven = !request.session_id.is_empty();
        let live = match &event.kind {
            EventKind::ToolCall(_) if driven => {
                self.session(&request.session_id).await?.running()?
            }
            EventKind::Other => return Ok(Step::Print(Reply::Nothing)),
            _ if driven => return Ok(Step::Print(Reply::Nothing)),
            _ => match self.started_by_person(&request, &event).await? {
                Ok(live) => live,
                Err(need) => return Ok(Step::Learn(need)),
            },
        };
        let HandleHostEventRequest { request_id, facts, timeout_seconds, lease_seconds, .. } =
            request;
        let session_id = live.session.id.clone();
        Ok(match event.kind {
            EventKind::SessionStart => {
                Step::Print(Reply::SessionContext(self.context(&live.run).await?))
            }
            EventKind::Prompt { text } => {
                let request = StartTurnRequest { request_id, session_id, prompt: text };
                let outcome = self.start_turn(&live, request).await?.outcome;
                Step::Print(
                    outcome.map_or(Reply::Nothing, |told| Reply::PromptContext(told.message)),
                )
            }
            EventKind::ToolCall(call) => {
                let call = Some(call);
                let request = DecideToolCallRequest {
                    request_id,
                    session_id,
                    call,
                    timeout_seconds,
                    lease_seconds,
                    facts,
                };
                match self.decide_tool_call(&live, request).await? {
                    // Our allow would switch off the prompts that the person still relies on.
                    decided if decided.monitored && !driven => Step::Print(Reply::Nothing),
                    decided => after_decision(decided),
                }
            }
            EventKind::TurnEnd { message } => {
                let request = EndTurnRequest {
                    request_id,
                    session_id,
                    message,
                    model: event.model,
                    facts,
                    usage: None,
                };
                after_turn_end(self.end_turn(&live, request).await?)
            }
            EventKind::SessionEnd { reason } => {
                self.peers.end_session(live, RunStatus::Finished, &reason).await?;
                Step::Print(Reply::Nothing)
            }
            EventKind::Other => Step::Print(Reply::Nothing),
        })
    }

    /// The session of a conversation that no runner drives, started or resumed if need be.
    async fn started_by_person(
        &self,
        request: &HandleHostEventRequest,
        event: &HostEvent,
    ) -> Result<Result<Live, NeedFacts>> {
        let machine = self.disk.machine(request.machine.clone())?;
        // Derived, so that the first few hooks of a session agree on it even when they race.
        let id = ids::derived(
            "ses",
            &[&self.caller.owner, &machine.id, &request.host, &event.host_session_id],
        );
        let model = limits::clip(&event.model, limits::NAME_BYTES / 4).into_owned();
        let mut live = match self.session(&id).await {
            Ok(live) if live.has_ended() && !matches!(event.kind, EventKind::SessionEnd { .. }) => {
                self.restart(live, &event.cwd).await?
            }
            Ok(live) => live,
            Err(Error::Upstream(status)) if status.code() == Code::NotFound => {
                let mut adapter = request.adapter.clone().unwrap_or_default();
                if !model.is_empty() {
                    adapter.model = model;
                }
                let start = StartSessionRequest {
                    cwd: event.cwd.clone(),
                    adapter: Some(adapter),
                    host: request.host.clone(),
                    host_session_id: event.host_session_id.clone(),
                    machine: Some(machine),
                    facts: request.facts.clone(),
                    ..Default::default()
                };
                return self.start(&id, Origin::Hook, start).await;
            }
            Err(error) => return Err(error),
        };
        // A person can switch models mid-session; the stamp names the one behind this event.
        if !model.is_empty() {
            live.session.adapter.get_or_insert_default().model = model;
        }
        Ok(Ok(live))
    }
}

fn after_decision(decided: DecideToolCallResponse) -> Step {
    let verdict = decided.verdict();
    let DecideToolCallResponse { reason, gate_id, need_facts, .. } = decided;
    match (need_facts, verdict) {
        (Some(need), _) => Step::Learn(need),
        (None, Verdict::Allow) => Step::Print(Reply::Allow { reason }),
        (None, Verdict::Ask) => {
            let reason = format!("{reason} Nobody answered in time, so it is denied.");
            Step::Wait(gate_id, Reply::Deny { reason })
        }
        (None, Verdict::Deny | Verdict::Unspecified) => Step::Print(Reply::Deny { reason }),
    }
}

fn after_turn_end(ended: EndTurnResponse) -> Step {
    match ended {
        EndTurnResponse { need_facts: Some(need), .. } => Step::Learn(need),
        EndTurnResponse { gate: Some(Gate { id, .. }), .. } => {
            let notice = format!(
                "byleave: the agent's question is open. See it with `byleave show {id}`, answer \
                 with `byleave answer`, then send any prompt to go on."
            );
            Step::Wait(id, Reply::Notice(notice))
        }
        EndTurnResponse { outcome, .. } => {
            Step::Print(outcome.as_ref().map_or(Reply::Nothing, after_turn))
        }
    }
}
