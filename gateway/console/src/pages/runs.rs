//! The list of runs, and one run's timeline.

use axum::{
    Form,
    extract::{Path, Query},
};
use maud::{Markup, html};
use serde::Deserialize;

use byleave_domain::prelude::*;
use byleave_domain::records::age;
use byleave_domain::time as clock;
use byleave_proto::v1::*;

use super::{
    Paging, budgets,
    timeline::{Window, timeline},
};
use crate::{
    failure::Reply,
    names,
    signed_in_user::SignedInUser,
    view::{self, Text, badge, link, number, time},
};

const STATES: [(&str, &str); 11] = [
    ("", "any"),
    ("live", "not ended"),
    ("waiting", "waiting"),
    ("working", "working"),
    ("silent", "silent"),
    ("idle", "idle"),
    ("paused", "paused"),
    ("finished", "finished"),
    ("failed", "failed"),
    ("stopped", "stopped"),
    ("lost", "lost"),
];

fn project(run: &Run) -> Markup {
    html! { @if run.bound_project_id.is_empty() { span.muted { "none" } } @else { (Text(run.project_label())) } }
}

/// What it is doing, or how it ended.
fn state(run: &Run) -> String {
    if run.is_live() { run.activity().to_string() } else { run.status().to_string() }
}

fn activity(run: &Run) -> Markup {
    let now = clock::now();
    html! {
        span.activity {
            (badge(&state(run)))
            span.muted { (age(run.activity_since.or(run.updated_at), now)) @if !run.is_live() { " ago" } }
            @if run.silent { span.badge.deny { "silent " (age(run.active_at, now)) } }
            @if let Some(budget) = run.low_budget() { (budgets::warning(budget)) }
            @if run.ready_for_merge { span.badge.allow { "ready for merge" } }
            @if let Some(review) = &run.review { " " span.badge { (review.word()) } }
            @else if run.set_up.as_ref().is_some_and(|it| !it.failure.is_empty()) { " " span.badge.deny { "set-up failed" } }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    text: String,
    state: String,
    project: String,
    owner: String,
}

impl Filter {
    /// What the API can filter by. The rest is for [`Self::admits`].
    fn request(&self) -> ListRunsRequest {
        let live = ["live", "waiting", "working", "silent", "idle"].contains(&&*self.state);
        let status = RunStatus::from_str_name(&format!("RUN_STATUS_{}", self.state.to_uppercase()));
        ListRunsRequest {
            live,
            status: status.filter(|_| !live).unwrap_or_default().into(),
            project_id: self.project.clone(),
            owner: self.owner.trim().to_owned(),
            page_size: if live || !self.text.is_empty() { 1000 } else { 100 },
            ..Default::default()
        }
    }

    fn admits(&self, run: &Run) -> bool {
        let names = format!("{} {} {}", run.name, run.title, run.id).to_lowercase();
        self.text.to_lowercase().split_whitespace().all(|word| names.contains(word))
            && match self.state.as_str() {
                "" | "live" => true,
                "silent" => run.silent,
                wanted => state(run) == wanted,
            }
    }
}

pub async fn list(
    user: SignedInUser,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
) -> Reply {
    let request = ListRunsRequest { page_token: paging.page, ..filter.request() };
    let mut found = user.api.session().list_runs(request).await?.into_inner();
    found.runs.retain(|run| filter.admits(run));
    found.runs.sort_by_key(|run| run.urgency());
    let projects = names::projects(&user).await.unwrap_or_default();
    let rows = found.runs.iter().map(|run| {
        [
            html! { a.name href=(link("runs", &run.id)) { (Text(run.label())) } },
            activity(run),
            project(run),
            html! { (Text(run.sessions.last().map(Session::identity).unwrap_or_default())) },
            html! { (Text(&run.owner)) },
            html! { (number(run.tokens.unwrap_or_default().total())) },
            html! { (run.spend()) },
            time(run.created_at),
        ]
    });
    let Filter { text, state, project, owner } = &filter;
    let query = [("text", &**text), ("state", state), ("project", project), ("owner", owner)];
    let none = match query.iter().all(|(_, value)| value.is_empty()) {
        true => view::empty(
            "No runs yet",
            html! { "Start one with " code { "byleave run PROMPT" } ", or put your own sessions here with " code { "byleave init" } "." },
        ),
        false => {
            view::empty("Nothing matches", html! { a href="/console/runs" { "Show all runs" } })
        }
    };
    let body = html! {
        div.heading { h1 { "Runs" } a.button href="/console/budgets" { "Budgets" } }
        form.row.panel role="search" {
            label.grow { "Title" input type="search" name="text" value=(text); }
            label { "Activity" select name="state" { (view::choices(STATES, state)) } }
            label { "Project" select name="project" {
                option value="" { "any" }
                (view::choices(projects.iter().map(|each| (&*each.id, &*each.name)), project))
            } }
            @if user.sees_everyone() { label { "Owner" input name="owner" value=(owner) size="8"; } }
            button.primary { "Filter" }
        }
        div #runs data-live {
            (view::table(["Run", "Activity", "Project", "Agent", "Owner", "Tokens", "Est. cost", "Started"], rows, none))
            (view::more(&query, &found.next_page_token))
        }
    };
    Ok(view::page(&user, "Runs", body))
}

pub async fn one(
    user: SignedInUser,
    Path(run_id): Path<String>,
    Query(window): Query<Window>,
) -> Reply {
    let get = GetRunRequest { run_id, ..Default::default() };
    let run = user.api.session().get_run(get).await?.into_inner().run.unwrap_or_default();
    let here = link("runs", &run.id);
    let body = html! {
        div #summary data-live {
            div.heading {
                h1 { (Text(run.label())) " " (activity(&run)) }
                @if run.is_live() {
                    form method="post" action={ (here) "/stop" } data-confirm="Stop this run, and withdraw all that it asks?" { button.danger { "Stop" } }
                }
            }
            dl.facts {
                div { dt { "Project" } dd { (project(&run)) } }
                @for session in &run.sessions {
                    div { dt { "Agent" } dd {
                        (Text(session.identity())) span.muted { " (" (Text(&session.stage)) ")" }
                        @if session.account_differs { " " span.badge.deny { "not the declared account" } }
                    } }
                }
                div { dt { "Owner" } dd { (Text(&run.owner)) } }
                div { dt { "Tokens" } dd { (number(run.tokens.unwrap_or_default().total())) } }
                div { dt { "Estimated cost" } dd { (run.spend()) } }
                @for budget in &run.budgets {
                    div { dt { "Budget" } dd { a href="/console/budgets" { (budget.standing()) } span.muted { " (" (budget.period().to_string()) ")" } } }
                }
                @if !run.dir.is_empty() { div { dt { "In" } dd { (Text(&run.dir)) } } }
                @if let Some(change) = &run.change { div { dt { "Change" } dd { a #change href={ (here) "/change" } { (change.size()) } } } }
                div { dt { "Id" } dd { (Text(&run.id)) } }
            }
            @if let Some(set_up) = run.set_up.as_ref().filter(|it| !it.failure.is_empty()) {
                details.unread { summary { "Set-up failed at " code { (Text(&set_up.step)) } } pre { (Text(&set_up.failure)) } }
            }
            @if let Some(first) = run.open_gate_ids.first() {
                p { a.button.primary href=(link("gates", first)) { "Answer what it waits for" } }
            }
        }
        form #send .row.panel method="post" action={ (here) "/send" } {
            input type="hidden" name="request_id";
            input name="text" aria-label="Message to the agent" placeholder="Write to the agent" autocomplete="off" required;
            button.primary { "Send" }
            output aria-live="polite" {}
        }
        div #timeline data-live { (timeline(&user, &run, &window).await?) }
    };
    Ok(view::page(&user, "Runs", body))
}

pub async fn stop(user: SignedInUser, Path(run_id): Path<String>) -> Reply<&'static str> {
    user.api.gateway().stop_run(StopRunRequest { run_id, reason: String::new() }).await?;
    Ok("Stopped.")
}

#[derive(Deserialize)]
pub struct Message {
    #[serde(default)]
    request_id: String,
    text: String,
}

pub async fn send(
    user: SignedInUser,
    Path(run_id): Path<String>,
    Form(message): Form<Message>,
) -> Reply<&'static str> {
    let Message { request_id, text } = message;
    let sent =
        user.api.gateway().send_message(SendMessageRequest { request_id, run_id, text }).await?;
    Ok(when_heard(&sent.into_inner().run.unwrap_or_default()))
}

/// What to say of a message that has just been sent to `run`.
pub fn when_heard(run: &Run) -> &'static str {
    match run.running_sessions().next() {
        Some(session) if session.driven && !session.in_turn => {
            "Sent. The agent goes on with it now."
        }
        Some(_) => "Sent. The agent hears it when its turn ends.",
        None => "Sent. The agent hears it when the run is resumed.",
    }
}
