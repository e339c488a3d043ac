//! A run's events in plain words, the same in every front end. Nothing here is escaped.

use byleave_proto::v1::{ActorKind, Event, GateSettle, RunStatus, SessionEnd, event::Body};

use super::{accessors::*, budgets::*, changes::*, labels::*};
use crate::ASK;

/// Methods on [`Event`].
#[easy_ext::ext(EventWording)]
pub impl Event {
    /// What happened, in a line that stands alone. Its prompt or reply, if it has one, goes below.
    fn detail(&self) -> String {
        self.body.as_ref().map(|body| detail(body, !self.text.is_empty())).unwrap_or_default()
    }

    /// Whether only byleave needs it, so that a timeline leaves it out.
    fn is_bookkeeping(&self) -> bool {
        matches!(self.body, Some(Body::Conversation(_) | Body::Observed(_)) | None)
    }

    /// For an event that was read `with_text`: whether its prompt or reply is no longer kept.
    fn is_text_pruned(&self) -> bool {
        self.text_bytes > 0 && self.text.is_empty()
    }
}

/// `head: tail`, or `head` alone.
fn followed(head: &str, tail: &str) -> String {
    if tail.is_empty() { head.to_owned() } else { format!("{head}: {tail}") }
}

fn detail(body: &Body, has_text: bool) -> String {
    let titled = |head: &str, title: &str| followed(head, if has_text { "" } else { title });
    match body {
        Body::RunStart(start) if start.topic => titled("Started without a project", &start.title),
        Body::RunStart(start) => {
            let project = first_named([&start.project_name, &start.bound_project_id]);
            titled(&format!("Started in {project}"), &start.title)
        }
        Body::SessionStart(start) => {
            let install = start.observed.clone().or(start.declared.clone()).unwrap_or_default();
            let agent = start.adapter.clone().unwrap_or_default().with_account(&install.account);
            format!("{agent} began the {} stage", start.stage)
        }
        Body::Observed(install) => format!("Runs {} in {}", install.executable, install.config_dir),
        Body::SessionEnd(end) => session_end(end),
        Body::TurnStart(turn) if turn.title.is_empty() && !has_text => "A turn began".to_owned(),
        Body::TurnStart(turn) => titled("Prompt", &turn.title),
        Body::TurnEnd(turn) => {
            let tokens = turn.usage.unwrap_or_default().total();
            let ended = if has_text { "Reply" } else { "The turn ended" };
            let ended =
                if tokens > 0 { format!("{ended} ({tokens} tokens)") } else { ended.into() };
            match &turn.outcome {
                Some(outcome) => format!("{ended}. Then: {}", outcome.message),
                None => ended,
            }
        }
        Body::GateOpen(gate) if gate.kind == ASK => followed("Asked permission", &gate.title),
        Body::GateOpen(gate) => followed("Asked", &gate.title),
        Body::GateSettle(gate) => followed(&settlement(gate), &gate.title),
        Body::Bind(bind) => {
            let project = first_named([&bind.project_name, &bind.project_id]);
            format!("Bound to the project {project} at {}", bind.path)
        }
        Body::Moved(moved) if moved.branch.is_empty() => format!("Moved to {}", moved.path),
        Body::Moved(moved) => format!("Moved to {}, on branch {}", moved.path, moved.branch),
        Body::MoveFailed(failed) => followed("Could not move", &failed.reason),
        Body::Message(message) => {
            format!("Message from {}: {}", message.by.clone().unwrap_or_default(), message.text)
        }
        Body::Stop(stop) => {
            followed(&format!("Stopped by {}", stop.by.clone().unwrap_or_default()), &stop.reason)
        }
        Body::Heard(_) => "The agent received its messages".to_owned(),
        Body::View(view) => followed("Showed", &view.title),
        Body::SessionName(named) => format!("Named the run {}", named.name),
        Body::ReadyForMerge(_) => "Ready for merge".to_owned(),
        Body::SetUp(set_up) if !set_up.ended => followed("Setting up", &set_up.step),
        Body::SetUp(set_up) if set_up.failure.is_empty() => followed("Set up", &set_up.step),
        Body::SetUp(set_up) => format!("Set-up failed: {}: {}", set_up.step, set_up.failure),
        Body::Change(change) => followed("Its change so far", &change.size()),
        Body::Review(review) => review.sentence(),
        Body::BudgetWarning(warning) => {
            let budget = warning.budget.clone().unwrap_or_default();
            followed("Warning", &budget.sentence(&budget.project_id))
        }
        Body::BudgetRaise(raise) => {
            let (budget, by) =
                (raise.budget.clone().unwrap_or_default(), raise.by.clone().unwrap_or_default());
            let more = budget.unit().amount(raise.more);
            format!("The budget of {} was raised by {more}, as {by} allowed", budget.allowance())
        }
        Body::BudgetPause(pause) if pause.account.is_empty() => {
            format!("Told to pause, as {}", pause.reason)
        }
        Body::BudgetPause(pause) => format!("Told to go on under the account {}", pause.account),
        Body::Conversation(named) => {
            format!("The host's conversation is {}", named.host_session_id)
        }
    }
}

fn session_end(end: &SessionEnd) -> String {
    let how = match end.status() {
        RunStatus::Lost | RunStatus::Stopped => format!("The session was {}", end.status()),
        status => format!("The session {status}"),
    };
    followed(&how, &end.reason)
}

fn settlement(gate: &GateSettle) -> String {
    let by = gate.by.clone().unwrap_or_default();
    let picked = if gate.labels.is_empty() { &gate.options } else { &gate.labels };
    match (gate.options.as_slice(), by.kind()) {
        ([], ActorKind::Expiry) => "Expired without an answer".to_owned(),
        ([], ActorKind::Cancellation) => "Withdrawn without an answer".to_owned(),
        ([], _) => format!("Answered by {by}"),
        ([only], _) if only == "allow" => format!("Allowed by {by}"),
        ([only], _) if only == "deny" => format!("Denied by {by}"),
        _ => format!("Answered \"{}\" by {by}", picked.join("\", \"")),
    }
}
