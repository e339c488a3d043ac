//! Turns a known host's hook event into the host-neutral steps, and their result into its dialect.

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result};
use byleave_hosts::{EventKind, Host, HostEvent, Reply};
use byleave_proto::v1::*;

use super::{Agent, InHost, dialogs::Questions, notices, stops::STOPPED};
use crate::session_context::SessionContext;

/// What a hook does next.
enum Step {
    Print(Reply),
    /// Wait on the gate, and print this if it gives up.
    Wait(String, Reply),
    NeedFacts(NeedFacts),
    /// Give this answer in the person's name, and send the event again.
    Answer(AnswerGateRequest),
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
        let event = HostEvent::read(host, &std::mem::take(&mut request.payload));
        let mut event = event.map_err(|error| Error::Invalid(error.to_string()))?;
        if event.host_session_id.is_empty()
            && request.session_id.is_empty()
            && event.kind != EventKind::Other
        {
            return Err(Error::Invalid("the hook payload names no session".into()));
        }
        if event.model.is_empty() {
            event.model = request.adapter.clone().unwrap_or_default().model;
        }
        request.host = host.name().to_owned();
        request.ask_in_host &= host.about().has_dialog && request.session_id.is_empty();
        if !request.session_id.is_empty() {
            request.set_dialog(Dialog::Unspecified);
        }
        let mut response = HandleHostEventResponse::default();
        match self.step(request, event, &mut response).await? {
            Step::Print(reply) => response.host_reply = host.encode(&reply),
            Step::Wait(gate_id, reply) => {
                (response.gate_id, response.host_reply) = (gate_id, host.encode(&reply));
            }
            Step::NeedFacts(need) => response.need_facts = Some(need),
            Step::Answer(answer) => response.typed_answer = Some(answer),
        }
        Ok(response)
    }

    /// `response` gets what the hook needs besides the step: a session to keep, and how to run a call.
    async fn step(
        &self,
        mut request: HandleHostEventRequest,
        event: HostEvent,
        response: &mut HandleHostEventResponse,
    ) -> Result<Step> {
        let keep = &mut response.keep_session_id;
        // A runner reports its session's turns and end itself, and leaves only tool calls to hooks.
        let has_runner = !request.session_id.is_empty();
        let current = match &event.kind {
            EventKind::ToolCall(_) if has_runner => self.session(&request.session_id).await?,
            // A hook deals with a dialog's events by itself.
            EventKind::Other | EventKind::DialogOpen(_) | EventKind::DialogAnswered(_) => {
                return Ok(Step::Print(Reply::Nothing));
            }
            _ if has_runner => return Ok(Step::Print(Reply::Nothing)),
            _ => match self.session_without_runner(&mut request, &event, keep).await? {
                Ok(current) => current,
                Err(need) => return Ok(Step::NeedFacts(need)),
            },
        };
        let mut usage_report = request.usage_report.take();
        let has_report = usage_report.is_some();
        if current.has_ended() || !matches!(event.kind, EventKind::ToolCall(_)) {
            self.report_usage(&current, usage_report.take()).await?;
        }
        if current.has_ended() && event.kind != EventKind::SessionStart {
            let EventKind::ToolCall(call) = event.kind else {
                return Ok(Step::Print(Reply::Nothing));
            };
            let reason = match current.session.status() {
                RunStatus::Stopped => STOPPED.to_owned(),
                _ => Error::SessionEnded(current.session.id.clone()).to_string(),
            };
            let denied = self.deny(&current, request.request_id, Some(call), reason);
            response.set_verdict(Verdict::Deny);
            return denied.await.map(after_decision);
        }
        if let EventKind::Prompt { text } = &event.kind
            && request.can_answer
            && let Some(answer) = self.typed_answer(&current, text).await?
        {
            return Ok(Step::Answer(answer));
        }
        let dialog = request.dialog();
        let HandleHostEventRequest { request_id, facts, timeout_seconds, lease_seconds, .. } =
            request;
        let unrecorded = request
            .total_usage
            .map(|total| total.since(current.session.tokens.unwrap_or_default()));
        // A report holds all that the event itself tells of tokens.
        let uncounted = |told: Option<Usage>| told.or(unrecorded).filter(|_| !has_report);
        let (session_id, by_person) = (current.session.id.clone(), event.kind.is_by_person());
        Ok(match event.kind {
            EventKind::SessionStart => {
                if request.wants_rules {
                    response.rules = Box::pin(self.rules_for_hook(&current)).await;
                }
                Step::Print(Reply::SessionContext(self.context(&current.run).await?))
            }
            EventKind::Prompt { text } | EventKind::Wakeup { text } => {
                if by_person && host(&request.host)?.about().abandons_hooks {
                    self.withdraw_asks(&current).await?;
                }
                let request = StartTurnRequest { request_id, session_id, prompt: text };
                let outcome = self.start_turn(&current, request).await?.outcome;
                Step::Print(
                    outcome.map_or(Reply::Nothing, |outcome| Reply::PromptContext(outcome.message)),
                )
            }
            EventKind::ToolCall(call) => {
                let approved_by = self.approver(&current, &call, &request.approved_gate_id).await?;
                let call = Some(call);
                let decide = DecideToolCallRequest {
                    request_id,
                    session_id,
                    call,
                    timeout_seconds,
                    lease_seconds,
                    facts,
                    safeguards: request.safeguards.clone(),
                    usage_report,
                };
                let questions = request.questions;
                let in_host = InHost {
                    // A tool that asks questions needs the dialog for those.
                    dialog: if questions.is_empty() { dialog } else { Dialog::Unspecified },
                    hands_over: request.ask_in_host,
                    approved_by,
                };
                let mut decided = self.decide_tool_call(&current, decide, in_host).await?;
                match decided.verdict() {
                    Verdict::Allow if !questions.is_empty() => {
                        let asked = Questions { questions, dialog, timeout_seconds, lease_seconds };
                        let opened = self.open_questions(&current, &decided.decision_id, asked);
                        response.question_gate_ids = Box::pin(opened).await?;
                    }
                    Verdict::Ask
                        if dialog != Dialog::Unspecified && !decided.gate_id.is_empty() =>
                    {
                        response.dialog_gate = Box::pin(self.dialog_gate(&decided.gate_id)).await?;
                        response.dialog_reason.clone_from(&decided.reason);
                    }
                    _ => {}
                }
                if request.wants_rules && decided.need_facts.is_some() {
                    response.rules = Box::pin(self.rules_for_hook(&current)).await;
                }
                // A hook takes "not confined" as leave to run outside the host's own sandbox too.
                let enforcement = decided.enforcement.take().filter(|_| !decided.monitored);
                (response.verdict, response.enforcement) = (decided.verdict, enforcement);
                response.granted = decided.granted;
                // Our allow would switch off the prompts that the person still relies on.
                if decided.monitored && !has_runner {
                    Step::Print(Reply::Nothing)
                } else {
                    after_decision(decided)
                }
            }
            EventKind::TurnEnd { message, usage } => {
                let has_no_terminal = !request.can_answer;
                let request = EndTurnRequest {
                    request_id,
                    session_id,
                    message: request.final_message.unwrap_or(message),
                    model: event.model,
                    facts,
                    usage: uncounted(usage),
                    failed: false,
                    can_merge: false,
                    usage_report: None,
                };
                after_turn_end(self.end_turn(&current, request, has_no_terminal).await?)
            }
            EventKind::SessionEnd { reason, usage } => {
                self.peers
                    .end_session(current, RunStatus::Finished, &reason, uncounted(usage))
                    .await?;
                Step::Print(Reply::Nothing)
            }
            EventKind::Other | EventKind::DialogOpen(_) | EventKind::DialogAnswered(_) => {
                Step::Print(Reply::Nothing)
            }
        })
    }

    async fn typed_answer(
        &self,
        current: &SessionContext,
        prompt: &str,
    ) -> Result<Option<AnswerGateRequest>> {
        let Some(id) = current.turn_gate() else { return Ok(None) };
        let gate = self.peers.get_gate(&id).await?;
        Ok(notices::typed_answer(&gate, &current.session.turn_option_ids, prompt))
    }
}

fn after_decision(decided: DecideToolCallResponse) -> Step {
    let verdict = decided.verdict();
    let DecideToolCallResponse { reason, gate_id, need_facts, .. } = decided;
    match (need_facts, verdict) {
        (Some(need), _) => Step::NeedFacts(need),
        (None, Verdict::Allow) => Step::Print(Reply::Allow { reason }),
        (None, Verdict::Ask) if gate_id.is_empty() => Step::Print(Reply::Ask { reason }),
        (None, Verdict::Ask) => {
            let reason = format!("{reason} Nobody answered in time, so it is denied.");
            Step::Wait(gate_id, Reply::Deny { reason })
        }
        (None, Verdict::Deny | Verdict::Unspecified) => Step::Print(Reply::Deny { reason }),
    }
}

fn after_turn_end(ended: EndTurnResponse) -> Step {
    match ended {
        EndTurnResponse { need_facts: Some(need), .. } => Step::NeedFacts(need),
        EndTurnResponse { gate: Some(gate), .. } => {
            let notice = notices::notice(&gate);
            Step::Wait(gate.id, Reply::Notice(notice))
        }
        EndTurnResponse { outcome, .. } => {
            Step::Print(outcome.as_ref().map_or(Reply::Nothing, after_turn))
        }
    }
}
