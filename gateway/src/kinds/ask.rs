//! An ask: a gate about a tool call. The permission service opens it.

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result};
use byleave_proto::v1::{
    ActorKind, Answer, Dialog, Gate, GrantScope, Outcome, OutcomeKind, ResolveAskRequest, Verdict,
};

use super::{Effects, answerer, note, outcome, unanswered};
use crate::{peers::Peers, unregistered};

/// Puts the final verdict into the decision log, with the grants that came with it.
pub async fn apply(peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Effects> {
    let is_unknown =
        gate.dialog() == Dialog::TellsLate && answer.source() == ActorKind::Cancellation;
    let (verdict, mut result) = match unanswered(answer) {
        // The call may be running, so the log must not say that it was denied.
        Some(result) if is_unknown => {
            let message =
                format!("{} The host has not told of an answer in its dialog.", result.message);
            (Verdict::Ask, Outcome { message, ..result })
        }
        Some(result) => (
            Verdict::Deny,
            Outcome { message: format!("The call is denied. {}", result.message), ..result },
        ),
        None if answer.options == ["allow"] => {
            let message = format!("Allowed by {}.{}", answerer(answer), note(answer));
            (Verdict::Allow, outcome(OutcomeKind::Allowed, message))
        }
        None => {
            let message = format!("Denied by {}.{}", answerer(answer), note(answer));
            (Verdict::Deny, outcome(OutcomeKind::Denied, message))
        }
    };
    gate.lost_answers().iter().for_each(|lost| result.message += &format!(" {lost}"));
    let decision = gate.ask.as_ref().and_then(|ask| ask.decision.clone());
    let mut decision = decision.ok_or_else(|| Error::missing("gate.ask.decision"))?;
    decision.set_verdict(verdict);
    decision.reason.clone_from(&result.message);
    decision.decided_by.clone_from(&answer.by);
    decision.settled_at = answer.at;
    let (mut remember, mut events) = (answer.remember.clone(), Vec::new());
    if let Some(remember) = remember.as_mut().filter(|_| gate.registers_on_remembering()) {
        match unregistered::register(peers, gate).await? {
            Some((project_id, bind)) => {
                result.project_id = project_id;
                events.extend(bind);
            }
            None => remember.set_scope(GrantScope::Run),
        }
    }
    let request = ResolveAskRequest {
        decision: Some(decision),
        remember,
        offered: gate.grant_patterns.clone(),
        project_id: result.project_id.clone(),
        overrules: !gate.overtaken.is_empty(),
        remembered_by: answer.remembered_by.clone(),
    };
    peers.permission.permission().resolve_ask(request).await?;
    Ok(Effects { outcome: Outcome { reprompt: false, ..result }, events })
}
