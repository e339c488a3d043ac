//! A run's events and decisions, merged, newest first and a page at a time.

use std::collections::HashSet;

use maud::{Markup, html};
use serde::Deserialize;

use byleave_domain::prelude::*;
use byleave_domain::time::{Micros, micros, timestamp};
use byleave_proto::v1::{event::Body, *};

use crate::{
    failure::Reply,
    signed_in_user::SignedInUser,
    view::{self, Text, decision as shown, encoded, link, markdown, time},
};

/// The most events, and the most decisions, on a page.
const PAGE: u32 = 200;

/// Where a page starts. With nothing set it is the latest.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Its last event.
    through: Option<u64>,
    /// Its decisions are before this time,
    until: Option<Micros>,
    /// and on this page of their list.
    page: String,
}

pub async fn timeline(user: &SignedInUser, run: &Run, window: &Window) -> Reply<Markup> {
    let through = window.through.unwrap_or(run.last_seq).min(run.last_seq);
    let mut events = events_through(user, run, through).await?;
    let request = ListDecisionsRequest {
        run_id: run.id.clone(),
        page_size: PAGE,
        until: window.until.map(timestamp),
        page_token: window.page.clone(),
        ..Default::default()
    };
    let ListDecisionsResponse { mut decisions, next_page_token } =
        user.api.permission().list_decisions(request).await?.into_inner();

    // The page ends where either list does, so that it has no gap.
    let events_end = events.first().filter(|first| first.seq > 1).map(|first| micros(first.at));
    let decisions_end =
        decisions.last().filter(|_| !next_page_token.is_empty()).map(|it| micros(it.created_at));
    let earlier = events_end.max(decisions_end).map(|end| {
        let first = events.iter().position(|event| micros(event.at) >= end);
        events.drain(..first.unwrap_or(events.len()));
        decisions.retain(|decision| micros(decision.created_at) >= end);
        let through = events.first().map_or(through, |first| first.seq.saturating_sub(1));
        match decisions_end == Some(end) {
            true => format!("?through={through}&page={}", encoded(&next_page_token)),
            false => format!("?through={through}&until={end}"),
        }
    });

    // An ask's decision says all that the events of its gate would.
    let asks: HashSet<_> = decisions.iter().map(|decision| &*decision.gate_id).collect();
    let is_shown = |event: &&Event| match &event.body {
        Some(Body::GateOpen(GateOpen { gate_id, .. }))
        | Some(Body::GateSettle(GateSettle { gate_id, .. })) => !asks.contains(&**gate_id),
        _ => !event.is_bookkeeping(),
    };
    let happened = events.iter().filter(is_shown).map(|event| (event.at, happening(event)));
    let decided = decisions.iter().rev().map(|decision| (decision.created_at, call(decision)));
    let mut entries = Vec::from_iter(happened.chain(decided));
    entries.sort_by_key(|(at, _)| micros(*at));
    Ok(html! {
        ol.timeline { @for (at, what) in entries.into_iter().rev() { li { (time(at)) (what) } } }
        p.row {
            @if let Some(earlier) = earlier { a #earlier .button.primary href=(earlier) { "Earlier" } }
            @if window.through.is_some() { a.button href=(link("runs", &run.id)) { "Latest" } }
            a.button href={ "/console/decisions?run=" (encoded(&run.id)) } { "Search its decisions" }
        }
    })
}

/// A page of events, of which `last` is the last.
async fn events_through(user: &SignedInUser, run: &Run, last: u64) -> Reply<Vec<Event>> {
    let (mut events, mut after_seq) = (Vec::new(), last.saturating_sub(PAGE.into()));
    // Long prompts and replies come in several parts.
    while after_seq < last {
        let request = ListEventsRequest {
            run_id: run.id.clone(),
            after_seq,
            page_size: u32::try_from(last - after_seq).unwrap_or(PAGE),
            with_text: true,
            ..Default::default()
        };
        let found = user.api.session().list_events(request).await?.into_inner().events;
        after_seq = found.last().map_or(last, |event| event.seq);
        events.extend(found);
    }
    Ok(events)
}

fn call(decision: &Decision) -> Markup {
    let by = decision.decided_by.as_ref().map(Actor::kind);
    html! {
        div.verdict { (shown::verdict(decision)) }
        div {
            (shown::call(decision))
            @match by {
                None => small { a href=(link("gates", &decision.gate_id)) { "Answer it" } },
                // Elsewhere the reason says who.
                Some(ActorKind::Grant | ActorKind::HostDialog) if decision.gate_id.is_empty() => small { "By " (shown::decider(decision)) },
                Some(_) => {},
            }
        }
    }
}

fn happening(event: &Event) -> Markup {
    html! {
        div.happening {
            @match &event.body {
                Some(Body::View(page)) => section.markdown.said { h2 { (Text(&page.title)) } (markdown::render(&page.markdown)) },
                Some(Body::GateOpen(gate)) => a href=(link("gates", &gate.gate_id)) { (Text(event.detail())) },
                Some(Body::TurnEnd(_)) => {
                    (view::prose(&event.detail()))
                    @let reply = markdown::render_reply(&event.text);
                    @if !reply.0.is_empty() { div.markdown.said { (reply) } }
                },
                _ => {
                    (Text(event.detail()))
                    @if !event.text.is_empty() { p.said.prompted { (Text(&event.text)) } }
                },
            }
            @if event.is_text_pruned() { small { "Its text is no longer kept." } }
        }
    }
}
