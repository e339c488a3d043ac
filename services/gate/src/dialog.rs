//! What an answer from a host's dialog changes. Pure.
//!
//! The agent's machine reports such an answer with an agent's token. So it only ever closes a gate
//! and goes on the record: it makes no grant, and the gateway gives no waiter an approval for it.

use byleave_domain::prelude::*;
use byleave_domain::{Error, OTHER, Result, limits};
use byleave_proto::v1::{Actor, ActorKind, Answer, Dialog, Gate, SettleInDialogRequest};

use crate::answer;

/// An honest host changes an answer once or twice.
const MOST_OVERTAKEN: usize = 8;
const REASON_CHARS: usize = 2000;

/// The reported answer, if `gate` takes one from a dialog.
pub fn checked(gate: &Gate, request: &SettleInDialogRequest) -> Result<Answer> {
    if gate.dialog() == Dialog::Unspecified || gate.needs_second_person {
        return Err(Error::Invalid(format!("gate {} shows in no dialog", gate.id)));
    }
    let name = gate.owner().to_owned();
    Ok(Answer {
        options: answer::checked_picks(gate, &request.options)?,
        by: Some(Actor { name, ..Actor::unnamed(ActorKind::HostDialog) }),
        reason: limits::clip(&request.reason, REASON_CHARS).into_owned(),
        ..Answer::default()
    })
}

/// Puts an answer that the host has acted on in the place of one that differs.
pub fn overtake(gate: &mut Gate, acted_on: Answer) -> Option<Answer> {
    let earlier = gate.answer.clone()?;
    let has_text = acted_on.options.iter().any(|option| option == OTHER);
    let is_same = earlier.options == acted_on.options
        && !matches!(earlier.source(), ActorKind::Expiry | ActorKind::Cancellation)
        && (!has_text || earlier.reason.trim() == acted_on.reason.trim());
    if is_same || gate.overtaken.len() >= MOST_OVERTAKEN {
        return None;
    }
    gate.overtaken.push(earlier);
    Some(acted_on)
}

/// The approval of `gate` with a person's later wish to remember it, which no dialog could take.
pub fn remembered(gate: &Gate, later: &Answer) -> Option<Answer> {
    let approval = gate.answer.clone().filter(|_| gate.dialog() != Dialog::Unspecified)?;
    let remembered_by = later.by.as_ref()?.name.clone();
    let remember = Some(later.remember.clone()?);
    (approval.options == later.options && approval.remember.is_none()).then_some(Answer {
        remember,
        remembered_by,
        ..approval
    })
}
