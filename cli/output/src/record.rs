//! Runs and journals, as tables.

use byleave_domain::limits::clip;
use byleave_domain::prelude::*;
use byleave_domain::records::Spend;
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

/// Tokens with their estimated cost, in a sentence.
pub fn used(spend: Spend) -> String {
    match spend.tokens.total() {
        0 => "0 tokens".to_owned(),
        tokens => format!("{tokens} tokens ({spend})"),
    }
}

/// A run's title, short enough for a table.
pub fn short(title: &str) -> String {
    clip(title, 40).into_owned()
}

/// Runs as a table, with those that need a person first.
pub fn runs(runs: &[Run]) -> String {
    let (mut runs, now) = (Vec::from_iter(runs), byleave_domain::time::now());
    runs.sort_by_key(|run| run.urgency());
    let rows = runs.into_iter().map(|run| {
        [
            short(run.given_title()),
            project(run).to_owned(),
            run.activity_line(now),
            agents(run),
            tokens(run.tokens).to_string(),
            run.spend().to_string(),
            run.id.clone(),
        ]
    });
    let header = ["TITLE", "PROJECT", "ACTIVITY", "AGENT", "TOKENS", "EST. COST", "RUN"];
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
        ("title", run.title.clone()),
        ("name", run.name.clone()),
        ("project", project(run).to_owned()),
        ("activity", run.activity_line(byleave_domain::time::now())),
        ("waits on", run.open_gate_ids.join(", ")),
        ("directory", run.dir.clone()),
        ("branch", run.worktrees.last().map(|made| made.branch.clone()).unwrap_or_default()),
        ("change", run.change.as_ref().map(|change| change.size()).unwrap_or_default()),
        ("set-up failed", run.set_up.as_ref().map(|it| it.failure.clone()).unwrap_or_default()),
        ("owner", run.owner.clone()),
        ("tokens", tokens(run.tokens).to_string()),
        ("est. cost", run.spend().to_string()),
        ("run", run.id.clone()),
    ];
    let warnings =
        run.sessions.iter().filter_map(other_account).map(|warning| ("warning", warning));
    let budgets = run.budgets.iter().map(|it| ("budget", it.sentence(run.project_label())));
    let fields =
        fields.into_iter().chain(budgets).chain(warnings).filter(|(_, value)| !value.is_empty());
    let fields: String =
        fields.map(|(name, value)| format!("{name:<10} {}\n", line(&value))).collect();
    let sessions = run.sessions.iter().map(|session| {
        [
            session.stage.clone(),
            session.status().to_string(),
            agent(session),
            tokens(session.tokens).to_string(),
            session.spend().to_string(),
            time(session.started_at),
            session.id.clone(),
        ]
    });
    let header = ["STAGE", "STATUS", "AGENT", "TOKENS", "EST. COST", "STARTED", "SESSION"];
    format!("{fields}\n{}", table(header, sessions, "No sessions."))
}

/// A run on one line: its title and project, and then its id.
pub fn heading(run: &Run) -> String {
    line(&joined([run.given_title(), run.project_label(), &run.id]))
}

/// The parts that are not empty, with dots between.
pub fn joined<const N: usize>(parts: [&str; N]) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" · ")
}

/// An event of `run`, with its prompt, reply or view whole. Nothing for bookkeeping.
pub fn entry(run: &Run, event: &Event) -> Option<String> {
    let mut head = format!("{}  {}", time(event.at), event.detail());
    if event.is_text_pruned() {
        head += " (its text is no longer kept)";
    }
    let (margin, text) = match event.body.as_ref().filter(|_| !event.is_bookkeeping())? {
        Body::GateOpen(gate) if run.open_gate_ids.contains(&gate.gate_id) => {
            head += &format!(" (waits: byleave show {})", gate.gate_id);
            ("", "")
        }
        Body::View(view) => ("    │ ", view.markdown.as_str()),
        Body::TurnEnd(_) => ("    │ ", event.text.as_str()),
        _ => ("    > ", event.text.as_str()),
    };
    let head = line(&head);
    Some(if text.is_empty() { head } else { format!("{head}\n{}", block(margin, text)) })
}

/// The name of a run's project, or that it has none.
pub fn project(run: &Run) -> &str {
    if run.bound_project_id.is_empty() { "(topic)" } else { run.project_label() }
}
