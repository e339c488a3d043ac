//! What waits for an answer.

use std::{convert::Infallible, time::Duration};

use axum::{
    Form,
    extract::{Path, Query},
    response::sse::{Event, KeepAlive, Sse},
};
use futures::{Stream, StreamExt, future::ready};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use byleave_domain::{error, prelude::*};
use byleave_evidence::text;
use byleave_proto::v1::*;

use crate::{
    failure::Reply,
    signed_in_user::SignedInUser,
    view::{self, outcome::outcome},
};

/// The script fetches the rest.
const FIRST_CARDS: u32 = 20;

/// A stream ends after this long, so that its sign-in is checked again.
const STREAM_LIFE: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    everyone: bool,
    /// The page of a card's evidence.
    page: usize,
}

impl Wanted {
    fn owner(&self, user: &SignedInUser) -> String {
        if self.everyone { String::new() } else { user.owner.clone() }
    }
}

async fn fetch(user: &SignedInUser, gate_id: String) -> Reply<Gate> {
    Ok(user
        .api
        .gate()
        .get_gate(GetGateRequest { gate_id })
        .await?
        .into_inner()
        .gate
        .unwrap_or_default())
}

pub async fn page(user: SignedInUser, Query(wanted): Query<Wanted>) -> Reply {
    let request = ListGatesRequest {
        owner: wanted.owner(&user),
        page_size: FIRST_CARDS,
        ..Default::default()
    };
    let (listed, mut gates) =
        (user.api.gate().list_gates(request).await?.into_inner().gates, Vec::new());
    for gate in &listed {
        // The script tries a card that fails again, and says so.
        gates.extend(show(&user, gate.id.clone(), 1).await.ok());
    }
    Ok(view::page(
        &user,
        "Inbox",
        html! {
            div.heading {
                h1 { "Inbox " span #waiting.count { (listed.len()) } }
                @if user.sees_everyone() {
                    nav.switch aria-label="Whose gates" {
                        a href="/console/inbox" aria-current=[(!wanted.everyone).then_some("page")] { "Mine" }
                        a href="/console/inbox?everyone=true" aria-current=[wanted.everyone.then_some("page")] { "Everyone's" }
                    }
                }
            }
            div.toolbar {
                span.keys { kbd { "j" } kbd { "k" } " move " kbd { "x" } " select " kbd { "[" } kbd { "]" } " page · a key chooses, " kbd { "Enter" } " sends" }
                button #allow-picked disabled { "Allow selected" kbd { "A" } }
                button #deny-picked disabled { "Deny selected" kbd { "D" } }
                button #clear disabled { "Clear answered" kbd { "c" } }
            }
            (cards(&gates, wanted.everyone, true))
            div #none hidden[!listed.is_empty()] {
                (view::empty("Nothing waits for you", html! { "Asks and questions appear here as agents raise them. Start one with " code { "byleave run PROMPT" } "." }))
            }
        },
    ))
}

/// The page that a notification links to.
pub async fn one(user: SignedInUser, Path(id): Path<String>) -> Reply {
    let gate = show(&user, id, 1).await?;
    let body = html! {
        div.heading { h1 { "From the inbox" } a.button href="/console/inbox" { "The whole inbox" } }
        (cards(&[gate], true, false))
    };
    Ok(view::page(&user, "Inbox", body))
}

async fn show(user: &SignedInUser, gate_id: String, page: usize) -> Reply<Markup> {
    let (gate, mut changed) = (fetch(user, gate_id).await?, Vec::new());
    if let Some(change) = &gate.change {
        let (run_id, change_id) = (gate.run_id().to_owned(), change.id.clone());
        let first = ListChangedFilesRequest {
            run_id,
            change_id,
            skip: 0,
            page_size: 10,
            with_patches: true,
        };
        changed = super::change::files(user, first).await?;
    }
    Ok(view::card::card(&gate, page, &user.owner, &changed))
}

fn cards(gates: &[Markup], everyone: bool, grows: bool) -> Markup {
    html! {
        div #cards data-stream={ "/console/inbox/live?everyone=" (everyone) } data-grows[grows] {
            @for gate in gates { (gate) }
        }
        script type="module" src="/console/inbox.js" {}
    }
}

pub async fn card(
    user: SignedInUser,
    Path(id): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Reply {
    Ok(view::fragment(show(&user, id, wanted.page).await?))
}

/// How many gates wait, for a tab that keeps no stream.
pub async fn count(user: SignedInUser, Query(wanted): Query<Wanted>) -> Reply<String> {
    let request = ListGatesRequest { owner: wanted.owner(&user), ..Default::default() };
    let found = user.api.gate().list_gates(request).await?.into_inner();
    Ok(format!("{}{}", found.gates.len(), if found.next_page_token.is_empty() { "" } else { "+" }))
}

pub async fn live(
    user: SignedInUser,
    Query(wanted): Query<Wanted>,
) -> Reply<Sse<impl Stream<Item = Result<Event, Infallible>>>> {
    let request = WatchGatesRequest { owner: wanted.owner(&user), ..Default::default() };
    let batches = user.api.gate().watch_gates(request).await?.into_inner();
    let state = |gate: &Gate| {
        let outcome = (gate.state() != GateState::Open).then(|| outcome(gate, false).into_string());
        json!({"id": gate.id, "outcome": outcome, "heldBy": text::line(&gate.held_by)})
    };
    let events = batches.take_until(tokio::time::sleep(STREAM_LIFE)).scan((), move |(), batch| {
        ready(batch.ok().map(|batch| {
            let gates: Vec<_> = batch.gates.iter().map(state).collect();
            let data =
                json!({"gates": gates, "endsSnapshot": batch.snapshot && !batch.cursor.is_empty()});
            Ok(Event::default().retry(Duration::from_millis(300)).data(data.to_string()))
        }))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

pub async fn answer(
    user: SignedInUser,
    Path(gate_id): Path<String>,
    Form(fields): Form<Vec<(String, String)>>,
) -> Reply {
    let (mut request, mut patterns) =
        (AnswerGateRequest { gate_id, ..Default::default() }, Vec::new());
    for (name, value) in fields {
        match (name.as_str(), name.strip_prefix("pattern:")) {
            (_, Some(surface)) => {
                patterns.push(GrantPattern { surface: surface.into(), pattern: value })
            }
            ("option", _) => request.options.push(value),
            ("reason", _) => request.reason = value.trim().replace("\r\n", "\n"),
            ("remember", _) => {
                let scope =
                    GrantScope::from_str_name(&format!("GRANT_SCOPE_{}", value.to_uppercase()));
                request.remember = Some(Remember {
                    scope: scope.unwrap_or_default().into(),
                    ..Remember::default()
                });
                request.options.push("allow".into());
            }
            _ => {}
        }
    }
    request.remember = request.remember.map(|remember| Remember { patterns, ..remember });
    let gate_id = request.gate_id.clone();
    Ok(view::fragment(match user.api.gate().answer_gate(request).await {
        Err(status) if error::reason(&status).as_deref() == Some("GATE_SETTLED") => {
            outcome(&fetch(&user, gate_id).await?, true)
        }
        answered => outcome(&answered?.into_inner().gate.unwrap_or_default(), false),
    }))
}

pub async fn hold(user: SignedInUser, Path(gate_id): Path<String>) -> Reply<()> {
    Ok(user.api.gate().hold_gate(HoldGateRequest { gate_id }).await.map(drop)?)
}
