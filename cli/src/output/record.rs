//! Runs and journals, as tables.

use byleave_proto::v1::{Adapter, Event, Run, Usage, event::Body};
use byleave_runtime::limits::clip;
use prost_types::Timestamp;

use super::{
    table,
    text::{block, line},
};

/// RFC 3339 to the second, or nothing.
pub fn time(time: Option<Timestamp>) -> String {
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default()
}

/// `claude(cc-work)·opus`, or nothing.
pub fn label(adapter: Option<&Adapter>) -> String {
    adapter.map(Adapter::to_string).unwrap_or_default()
}

pub fn tokens(usage: Option<Usage>) -> u64 {
    usage.unwrap_or_default().total()
}

pub fn runs(runs: &[Run]) -> String {
    let rows = runs.iter().map(|run| {
        [
            run.id.clone(),
            status(run),
            project(run),
            label(run.sessions.last().and_then(|session| session.adapter.as_ref())),
            tokens(run.tokens).to_string(),
            clip(if run.name.is_empty() { &run.title } else { &run.name }, 60).into_owned(),
        ]
    });
    let header = ["RUN", "STATUS", "PROJECT", "AGENT", "TOKENS", "TITLE"];
    table(header, rows, "No runs yet. Start one with `byleave run PROMPT`.")
}

/// One run, with its sessions.
pub fn run(run: &Run) -> String {
    let fields = [
        ("run", run.id.clone()),
        ("title", run.title.clone()),
        ("name", run.name.clone()),
        ("status", status(run)),
        ("waits on", run.open_gate_ids.join(", ")),
        ("project", project(run)),
        ("directory", run.dir.clone()),
        ("branch", run.worktrees.last().map(|made| made.branch.clone()).unwrap_or_default()),
        ("owner", run.owner.clone()),
        ("tokens", tokens(run.tokens).to_string()),
    ];
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    let fields: String =
        fields.map(|(name, value)| format!("{name:<10} {}\n", line(value))).collect();
    let sessions = run.sessions.iter().map(|session| {
        [
            session.id.clone(),
            session.stage.clone(),
            session.status().to_string(),
            label(session.adapter.as_ref()),
            tokens(session.tokens).to_string(),
            time(session.started_at),
        ]
    });
    let header = ["SESSION", "STAGE", "STATUS", "AGENT", "TOKENS", "STARTED"];
    format!("{fields}\n{}", table(header, sessions, "No sessions."))
}

pub fn journal(events: &[Event]) -> String {
    events.iter().map(entry).collect::<Vec<_>>().join("\n")
}

/// One event. A view is shown whole.
pub fn entry(event: &Event) -> String {
    let detail = event.body.as_ref().map(detail).unwrap_or_default();
    let entry = line(&format!("{:<4} {}  {:<15}  {detail}", event.seq, time(event.at), event.kind));
    match &event.body {
        Some(Body::View(view)) => format!("{entry}\n{}", block("    │ ", &view.markdown)),
        _ => entry.trim_end().to_owned(),
    }
}

fn status(run: &Run) -> String {
    format!("{}{}", run.status(), if run.ready_for_merge { ", ready for merge" } else { "" })
}

fn project(run: &Run) -> String {
    if run.bound_project_id.is_empty() { "(topic)".into() } else { run.bound_project_id.clone() }
}

fn detail(body: &Body) -> String {
    match body {
        Body::RunStart(start) if start.topic => format!("topic: {}", start.title),
        Body::RunStart(start) => format!("project {}: {}", start.bound_project_id, start.title),
        Body::SessionStart(start) => format!("{}, {}", label(start.adapter.as_ref()), start.stage),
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
