//! An ask: a gate about a tool call. The permission service opens it.

use byleave_domain::{Error, Result};
use byleave_proto::v1::{Answer, Gate, Outcome, OutcomeKind, ResolveAskRequest, Verdict};

use super::{answerer, note, outcome, unanswered};
use crate::peers::Peers;

/// Puts the final verdict into the decision log, with the grants that came with it.
pub async fn apply(peers: &Peers, gate: &Gate, answer: &Answer) -> Result<Outcome> {
    let (verdict, result) = match unanswered(answer) {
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
        ..Default::default()
    };
    peers.permission.permission().resolve_ask(request).await?;
    Ok(Outcome { reprompt: false, ..result })
}
