//! A run's change, to merge or not. The server only asks: the run's runner merges.

use byleave_domain::prelude::*;
use byleave_domain::{MERGE, MERGE_CONFLICT, limits};
use byleave_proto::v1::{event::Body, *};

use super::{Effects, answerer, note, outcome, unanswered};
use crate::events::event;

const CHANGES: &str = "changes";
const DISCARD: &str = "discard";
const SEND: &str = "send";
const LEAVE: &str = "leave";

/// Whether `gate` is of this kind.
pub fn is_one(gate: &Gate) -> bool {
    [MERGE, MERGE_CONFLICT].contains(&gate.kind.as_str())
}

fn option(id: &str, label: &str, detail: &str) -> GateOption {
    GateOption { detail: detail.to_owned(), ..GateOption::new(id, label) }
}

fn discard() -> GateOption {
    option(DISCARD, "Discard", "Ends the run. Its worktree stays until it is cleaned")
}

/// The gate for `change`. `failure` says why an earlier approval did not merge it.
pub fn gate(change: Change, summary: String, failure: Option<&str>) -> Gate {
    let question = format!("Merge {} into {}?", change.size(), change.target);
    Gate {
        kind: MERGE.to_owned(),
        title: match failure {
            Some(failure) => format!("Not merged: {}. {question}", limits::clip(failure, 1000)),
            None => question,
        },
        options: vec![
            option(MERGE, "Merge", "As one commit, which is not pushed"),
            option(CHANGES, "Ask for changes", "Say which with your answer"),
            discard(),
        ],
        change: Some(change),
        agent_message: summary,
        ..Gate::default()
    }
}

/// The gate for a change that conflicts with its target.
pub fn conflict_gate(change: Change, conflict: Conflict) -> Gate {
    let paths = limits::clip(&conflict.paths.join(", "), 1000).into_owned();
    Gate {
        kind: MERGE_CONFLICT.to_owned(),
        title: format!(
            "Not merged: it conflicts with {} in {paths}. Send that to the agent?",
            change.target
        ),
        options: vec![
            option(SEND, "Send it to the agent", "It resolves the conflict, and you review again"),
            option(LEAVE, "Leave it for now", ""),
            discard(),
        ],
        recommended: vec![SEND.to_owned()],
        change: Some(change),
        conflict: Some(conflict),
        ..Gate::default()
    }
}

/// The person who has answered `gate` with "merge", if one has.
pub fn approver(gate: &Gate) -> Option<Actor> {
    let answer = gate.answer.as_ref().filter(|_| gate.kind == MERGE)?;
    answer.by.clone().filter(|by| by.kind() == ActorKind::Person && answer.options == [MERGE])
}

pub fn apply(gate: &Gate, answer: &Answer) -> Effects {
    let last = |kind, message| Outcome { reprompt: false, ..outcome(kind, message) };
    if let Some(unanswered) = unanswered(answer) {
        return Outcome { reprompt: false, ..unanswered }.into();
    }
    let (by, note, change) =
        (answerer(answer), note(answer), gate.change.clone().unwrap_or_default());
    let mut events = Vec::new();
    let outcome = match answer.options.first().map_or("", String::as_str) {
        MERGE => last(OutcomeKind::Approved, format!("The merge was approved by {by}.{note}")),
        CHANGES => {
            let message =
                format!("{by} asks for changes: {}\n\n{SAY_WHEN_READY}", answer.reason.trim());
            outcome(OutcomeKind::Declined, message)
        }
        SEND => {
            let conflict = gate.conflict.clone().unwrap_or_default();
            outcome(OutcomeKind::Answered, conflict.instructions(&change.target) + &note)
        }
        DISCARD => {
            let review =
                Review { change: Some(change), commit: String::new(), by: answer.by.clone() };
            events.push(event(format!("review:{}", gate.id), "", Body::Review(review)));
            last(OutcomeKind::Declined, format!("The change was discarded by {by}.{note}"))
        }
        _ => last(OutcomeKind::Declined, format!("The change was left unmerged by {by}.{note}")),
    };
    Effects { outcome, events }
}
