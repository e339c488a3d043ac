//! Who changed what.

use axum::extract::Query;
use maud::html;
use serde::Deserialize;

use byleave_proto::v1::ListAuditRequest;

use crate::{
    failure::Reply,
    signed_in_user::SignedInUser,
    view::{self, Text, time},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    text: String,
    page: String,
}

pub async fn list(user: SignedInUser, Query(Search { text, page }): Query<Search>) -> Reply {
    let request = ListAuditRequest { text: text.clone(), page_size: 50, page_token: page };
    let found = user.api.gateway().list_audit(request).await?.into_inner();
    let rows = found.entries.iter().map(|entry| [
        html! { strong { (entry.kind().to_string().replace('-', " ")) } small { (Text(&entry.target)) } },
        html! { (Text(&entry.actor)) @if !entry.token_id.is_empty() { small { "with " (Text(&entry.token_id)) } } },
        html! {
            div.details { @for (key, value) in &entry.details {
                span { span.muted { (Text(key.replace('_', " "))) } " " (Text(value)) }
            } }
        },
        time(entry.at),
    ]);
    let none =
        view::empty("Nothing matches", html! { a href="/console/audit" { "Show all changes" } });
    Ok(view::page(
        &user,
        "Audit",
        html! {
            h1 { "Audit trail" }
            p.muted {
                "Who changed tokens, sign-ins, projects, policies, grants, budgets and data. "
                code { "byleave audit" } " exports this with the " a href="/console/decisions" { "decisions" } "."
            }
            form.row.panel role="search" {
                label.grow { "Person, change, name or id" input type="search" name="text" value=(text); }
                button.primary { "Search" }
            }
            div #audit data-live {
                (view::table(["Change", "By", "Details", "When"], rows, none))
                (view::more(&[("text", &text)], &found.next_page_token))
            }
        },
    ))
}
