//! An ask: a gate about a tool call. The permission service opens it.

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result};
use byleave_proto::v1::{ActorKind, Answer, Dialog, Gate, Outcome, OutcomeKind, ResolveAskRequest, Verdict};

use super::{answerer, note, outcome, unanswered};
use crate::peers::Peers;

/// Puts the final verdict into the decision log, with the grants that came with it.
pub async fn apply(peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Outcome> {
    let is_unknown = gate.dialog() == Dialog::TellsLate && answer.source() == ActorKind::Cancellation;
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
    let request = ResolveAskRequest {
        decision: Some(decision),
        remember: answer.remember.clone(),
        offered: gate.grant_patterns.clone(),
        overrules: !gate.overtaken.is_empty(),
        remembered_by: answer.remembered_by.clone(),
        ..Default::default()
    };
    peers.permission.permission().resolve_ask(request).await?;
    Ok(Outcome { reprompt: false, ..result })
}
