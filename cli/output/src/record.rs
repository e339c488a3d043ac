//! Runs and journals, as tables.

use byleave_domain::limits::clip;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Event, Run, Session, Usage, event::Body};
use prost_types::Timestamp;

use super::{
    table,
    text::{block, line},
};

/// RFC 3339 to the second, or nothing.
pub fn time(time: Option<Timestamp>) -> String {
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default()
}

/// The warning for a session that runs under another account than was declared.
pub fn other_account(session: &Session) -> Option<String> {
    let (declared, observed) = session.declared.as_ref().zip(session.observed.as_ref())?;
    let observed =
        if observed.account.is_empty() { &observed.config_dir } else { &observed.account };
    session.account_differs.then(|| {
        format!("the account {} was declared, but {observed} does the work", declared.account)
    })
}

/// The same in short, for a table.
fn agent(session: &Session) -> String {
    format!("{}{}", session.identity(), if session.account_differs { " (!)" } else { "" })
}

/// The total of all kinds of token.
pub fn tokens(usage: Option<Usage>) -> u64 {
    usage.unwrap_or_default().total()
}

/// Runs as a table.
pub fn runs(runs: &[Run]) -> String {
    let rows = runs.iter().map(|run| {
        [
            run.id.clone(),
            status(run),
            project(run),
            agents(run),
            tokens(run.tokens).to_string(),
            clip(if run.name.is_empty() { &run.title } else { &run.name }, 60).into_owned(),
        ]
    });
    let header = ["RUN", "STATUS", "PROJECT", "AGENT", "TOKENS", "TITLE"];
    table(header, rows, "No runs yet. Start one with `byleave run PROMPT`.")
}

/// Each identity that a run has had, in order.
fn agents(run: &Run) -> String {
    let mut agents: Vec<_> = run.sessions.iter().map(agent).collect();
    agents.dedup();
    agents.join(" → ")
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
    let warnings =
        run.sessions.iter().filter_map(other_account).map(|warning| ("warning", warning));
    let fields = fields.into_iter().chain(warnings).filter(|(_, value)| !value.is_empty());
    let fields: String =
        fields.map(|(name, value)| format!("{name:<10} {}\n", line(&value))).collect();
    let sessions = run.sessions.iter().map(|session| {
        [
            session.id.clone(),
            session.stage.clone(),
            session.status().to_string(),
            agent(session),
            tokens(session.tokens).to_string(),
            time(session.started_at),
        ]
    });
    let header = ["SESSION", "STAGE", "STATUS", "AGENT", "TOKENS", "STARTED"];
    format!("{fields}\n{}", table(header, sessions, "No sessions."))
}

/// A run's events, a line each.
pub fn journal(events: &[Event]) -> String {
    events.iter().map(entry).collect::<Vec<_>>().join("\n")
}

/// One event. A view is shown whole.
pub fn entry(event: &Event) -> String {
    let detail = event.detail();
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
