//! The list of runs, and one run's timeline.

use axum::{
    Form,
    extract::{Path, Query},
};
use maud::{Markup, html};
use serde::Deserialize;

use byleave_domain::prelude::*;
use byleave_domain::time::micros;
use byleave_proto::v1::{event::Body, *};

use super::Paging;
use crate::{
    signed_in_user::{Reply, SignedInUser},
    view::{self, Text, badge, link, markdown, number, time},
};

/// How many events, and how many decisions, a timeline shows.
const TIMELINE: u32 = 200;

fn name(run: &Run) -> &str {
    [&run.title, &run.name].into_iter().find(|name| !name.is_empty()).unwrap_or(&run.id)
}

fn project(run: &Run) -> Markup {
    html! { @if run.bound_project_id.is_empty() { span.muted { "topic" } } @else { (Text(&run.bound_project_id)) } }
}

fn status(run: &Run) -> Markup {
    html! { (badge(&run.status())) @if run.ready_for_merge { " " span.badge.allow { "ready for merge" } } }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    project: String,
}

pub async fn list(
    user: SignedInUser,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
) -> Reply {
    let request = ListRunsRequest {
        project_id: filter.project.clone(),
        page_token: paging.page,
        ..Default::default()
    };
    let found = user.api.session().list_runs(request).await?.into_inner();
    let rows = found.runs.iter().map(|run| {
        [
            html! { a.name href=(link("runs", &run.id)) { (Text(name(run))) } },
            status(run),
            project(run),
            html! { (Text(run.sessions.last().map(Session::identity).unwrap_or_default())) },
            html! { (Text(&run.owner)) },
            html! { (number(run.tokens.unwrap_or_default().total())) },
            time(run.updated_at),
        ]
    });
    let none = view::empty(
        "No runs yet",
        html! { "Start one with " code { "byleave run PROMPT" } ", or put your own sessions here with " code { "byleave install HOST" } "." },
    );
    Ok(view::page(
        &user,
        "Runs",
        html! {
            h1 { "Runs" @if !filter.project.is_empty() { " in " (Text(&filter.project)) } }
            div #runs data-live {
                (view::table(["Run", "Status", "Project", "Agent", "Owner", "Tokens", "Updated"], rows, none))
                (view::more(&[("project", &filter.project)], &found.next_page_token))
            }
        },
    ))
}

#[derive(Deserialize)]
pub struct Window {
    /// The last event to show.
    through: Option<u64>,
}

pub async fn one(
    user: SignedInUser,
    Path(run_id): Path<String>,
    Query(window): Query<Window>,
) -> Reply {
    let get = GetRunRequest { run_id, ..Default::default() };
    let run = user.api.session().get_run(get).await?.into_inner().run.unwrap_or_default();
    let after_seq = window.through.unwrap_or(run.last_seq).saturating_sub(TIMELINE.into());
    let (here, is_running) = (link("runs", &run.id), run.running_sessions().next().is_some());
    Ok(view::page(
        &user,
        "Runs",
        html! {
            div #summary data-live {
                div.heading {
                    h1 { (Text(name(&run))) " " (status(&run)) }
                    @if is_running {
                        form method="post" action={ (here) "/stop" } data-confirm="Stop this run and cancel its gates?" { button.danger { "Stop" } output {} }
                    }
                }
                dl.facts {
                    div { dt { "Run" } dd { (Text(&run.id)) } }
                    div { dt { "Project" } dd { (project(&run)) } }
                    div { dt { "Tokens" } dd { (number(run.tokens.unwrap_or_default().total())) } }
                    @for session in &run.sessions {
                        div { dt { (Text(&session.stage)) } dd { (Text(session.identity())) @if session.account_differs { " " span.badge.deny { "not the declared account" } } } }
                    }
                    @if !run.dir.is_empty() { div { dt { "In" } dd { (Text(&run.dir)) } } }
                }
            }
            form.row.panel method="post" action={ (here) "/send" } data-then="reset" {
                input name="text" aria-label="Message to the agent" placeholder="Write to the agent" required;
                button.primary { "Send" }
                output aria-live="polite" {}
            }
            div #timeline data-live {
                (timeline(&user, &run, after_seq).await?)
                p.row {
                    @if after_seq > 0 { a.button href={ "?through=" (after_seq) } { "Earlier events" } }
                    a.button href={ "/console/decisions?run=" (view::encoded(&run.id)) } { "All its decisions" }
                }
            }
        },
    ))
}

/// The events after `after_seq` and the decisions among them, newest first.
async fn timeline(user: &SignedInUser, run: &Run, after_seq: u64) -> Reply<Markup> {
    let request = ListEventsRequest {
        run_id: run.id.clone(),
        after_seq,
        page_size: TIMELINE,
        ..Default::default()
    };
    let events = user.api.session().list_events(request).await?.into_inner().events;
    let request = ListDecisionsRequest {
        run_id: run.id.clone(),
        page_size: TIMELINE,
        since: events.first().and_then(|first| first.at),
        until: events.last().filter(|last| last.seq < run.last_seq).and_then(|last| last.at),
        ..Default::default()
    };
    let decisions = user.api.permission().list_decisions(request).await?.into_inner().decisions;
    let decided = decisions.iter().map(|decision| {
        (
            decision.created_at,
            badge(&decision.verdict()),
            html! { code { (Text(decision.headline())) } small { (view::reason(&decision.reason, view::run_dir(decision))) } },
        )
    });
    let is_telling =
        |event: &&Event| !matches!(event.body, Some(Body::Conversation(_) | Body::Heard(_)));
    let happened = events
        .iter()
        .filter(is_telling)
        .map(|event| (event.at, badge(&event.kind), happening(event)));
    let mut entries: Vec<_> = decided.chain(happened).collect();
    entries.sort_by_key(|(at, ..)| micros(*at));
    Ok(
        html! { ol.timeline { @for (at, kind, what) in entries.into_iter().rev() { li { (time(at)) span { (kind) } div { (what) } } } } },
    )
}

fn happening(event: &Event) -> Markup {
    html! {
        @match &event.body {
            Some(Body::View(view)) => section.markdown { h2 { (Text(&view.title)) } (markdown::render(&view.markdown)) },
            Some(Body::GateOpen(gate)) => a href=(link("gates", &gate.gate_id)) { (Text(&gate.title)) },
            _ => (Text(event.detail())),
        }
    }
}

pub async fn stop(user: SignedInUser, Path(run_id): Path<String>) -> Reply<&'static str> {
    user.api.gateway().stop_run(StopRunRequest { run_id, reason: String::new() }).await?;
    Ok("Stopped.")
}

#[derive(Deserialize)]
pub struct Message {
    text: String,
}

pub async fn send(
    user: SignedInUser,
    Path(run_id): Path<String>,
    Form(message): Form<Message>,
) -> Reply<&'static str> {
    user.api
        .gateway()
        .send_message(SendMessageRequest { run_id, text: message.text, ..Default::default() })
        .await?;
    Ok("Sent. The agent hears it when its turn ends.")
}
