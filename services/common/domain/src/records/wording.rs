//! Gates and events in a line, the same in every front end. Nothing here is escaped.

use super::{accessors::*, labels::*};
use byleave_proto::v1::{ActorKind, Decision, Event, Gate, Subagent, Usage, event::Body};

/// `planner > reviewer`, or nothing for the main agent.
pub fn lineage(lineage: &[Subagent]) -> String {
    let names =
        lineage.iter().map(|agent| if agent.name.is_empty() { &*agent.id } else { &*agent.name });
    names.collect::<Vec<_>>().join(" > ")
}

/// Methods on [`Gate`].
#[easy_ext::ext(GateWording)]
pub impl Gate {
    /// What settled it and who, such as "allow, answered by NAME".
    fn settlement(&self) -> String {
        let answer = self.answer.clone().unwrap_or_default();
        let by = answer.by.unwrap_or_default();
        let how = match answer.options.as_slice() {
            [] if matches!(by.kind(), ActorKind::Expiry | ActorKind::Cancellation) => {
                format!("closed by {by}")
            }
            [] => format!("none picked, answered by {by}"),
            options => format!("{}, answered by {by}", options.join(", ")),
        };
        if answer.reason.is_empty() { how } else { format!("{how}: {}", answer.reason) }
    }
}

/// Methods on [`Decision`].
#[easy_ext::ext(DecisionWording)]
pub impl Decision {
    /// Why its verdict was not enforced, in a word.
    fn unenforced_by(&self) -> Option<&'static str> {
        let safeguards = self.place.as_ref().and_then(|place| place.safeguards.as_ref());
        let is_paused = safeguards.is_some_and(|it| it.paused);
        self.monitored.then_some(if is_paused { "pause" } else { "monitor" })
    }

    /// For a shell command, where it runs: words to follow "runs".
    fn sandbox_side(&self) -> Option<&'static str> {
        let safeguards = self.place.as_ref().and_then(|place| place.safeguards.as_ref());
        match self.confined {
            true => Some("in the sandbox"),
            false if self.tool != "bash" => None,
            false if safeguards.is_some_and(|it| it.sandbox) => Some("OUTSIDE the sandbox"),
            false => Some("OUTSIDE the sandbox, as this session has none"),
        }
    }
}

/// Methods on [`Event`].
#[easy_ext::ext(EventWording)]
pub impl Event {
    /// What happened, to follow its kind.
    fn detail(&self) -> String {
        self.body.as_ref().map(detail).unwrap_or_default()
    }
}

fn tokens(usage: Option<Usage>) -> u64 {
    usage.unwrap_or_default().total()
}

fn detail(body: &Body) -> String {
    match body {
        Body::RunStart(start) if start.topic => format!("topic: {}", start.title),
        Body::RunStart(start) => format!("project {}: {}", start.bound_project_id, start.title),
        Body::SessionStart(start) => {
            let install = start.observed.clone().or(start.declared.clone()).unwrap_or_default();
            format!(
                "{}, {}",
                start.adapter.clone().unwrap_or_default().with_account(&install.account),
                start.stage
            )
        }
        Body::Observed(install) => format!("{} in {}", install.executable, install.config_dir),
        Body::SessionEnd(end) if end.reason.is_empty() => end.status().to_string(),
        Body::SessionEnd(end) => format!("{}: {}", end.status(), end.reason),
        Body::TurnStart(turn) => turn.title.clone(),
        Body::TurnEnd(turn) => match &turn.outcome {
            Some(outcome) => format!("{} tokens; {}", tokens(turn.usage), outcome.message),
            None => format!("{} tokens", tokens(turn.usage)),
        },
        Body::GateOpen(gate) => format!("{}: {}", gate.gate_id, gate.title),
        Body::GateSettle(gate) => {
            let how =
                if gate.options.is_empty() { "closed".into() } else { gate.options.join(", ") };
            format!("{}: {how} by {}", gate.gate_id, gate.by.clone().unwrap_or_default())
        }
        Body::Bind(bind) => format!("project {} at {}", bind.project_id, bind.path),
        Body::Moved(moved) => format!("{} {}", moved.path, moved.branch),
        Body::MoveFailed(failed) => failed.reason.clone(),
        Body::Message(message) => {
            format!("{}: {}", message.by.clone().unwrap_or_default(), message.text)
        }
        Body::Stop(stop) => format!("by {} {}", stop.by.clone().unwrap_or_default(), stop.reason),
        Body::Heard(heard) => format!("messages up to event {}", heard.last_seq),
        Body::View(view) => view.title.clone(),
        Body::SessionName(named) => named.name.clone(),
        Body::ReadyForMerge(_) => String::new(),
        Body::Conversation(named) => named.host_session_id.clone(),
    }
}
