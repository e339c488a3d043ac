//! The log of verdicts.

use axum::extract::Query;
use maud::html;
use serde::Deserialize;

use byleave_domain::prelude::*;
use byleave_proto::v1::{ListDecisionsRequest, Verdict};

use crate::{
    signed_in_user::{Reply, SignedInUser},
    view::{self, Text, badge, link, time},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    text: String,
    verdict: String,
    tool: String,
    project: String,
    run: String,
    page: String,
}

pub async fn list(user: SignedInUser, Query(search): Query<Search>) -> Reply {
    let Search { text, verdict, tool, project, run, page } = search;
    let request = ListDecisionsRequest {
        text: text.trim().to_owned(),
        verdict: Verdict::from_str_name(&format!("VERDICT_{}", verdict.to_uppercase()))
            .unwrap_or_default()
            .into(),
        tool: tool.trim().to_owned(),
        project_id: project.clone(),
        run_id: run.clone(),
        page_token: page,
        page_size: 50,
        ..Default::default()
    };
    let found = user.api.permission().list_decisions(request).await?.into_inner();
    let rows = found.decisions.iter().map(|decision| {
        let stamp = decision.stamp.clone().unwrap_or_default();
        [
            html! { code.name { (Text(decision.headline())) } small { (view::reason(&decision.reason, view::run_dir(decision))) } },
            html! { (badge(&decision.verdict())) @if decision.monitored { small { "only monitored" } } @if decision.confined { small { "in the sandbox" } } },
            html! { @match &decision.decided_by {
                Some(by) => (Text(by.to_string())),
                None => a href=(link("gates", &decision.gate_id)) { "waiting" },
            } },
            html! { a.agent href=(link("runs", &stamp.run_id)) { (Text(stamp.identity())) } small { (Text(&stamp.bound_project_id)) } },
            time(decision.created_at),
        ]
    });
    let query = [
        ("text", &*text),
        ("verdict", &verdict),
        ("tool", &tool),
        ("project", &project),
        ("run", &run),
    ];
    let none = match query.iter().all(|(_, value)| value.is_empty()) {
        true => view::empty(
            "No decisions yet",
            html! { "Each tool call of an agent is recorded here, with its verdict." },
        ),
        false => view::empty(
            "Nothing matches",
            html! { a href="/console/decisions" { "Show all decisions" } },
        ),
    };
    Ok(view::page(
        &user,
        "Decisions",
        html! {
            h1 { "Decisions" @for within in [&project, &run] { @if !within.is_empty() { " in " (Text(within)) } } }
            form.row.panel role="search" {
                label.grow { "Command or path" input type="search" name="text" value=(text); }
                label { "Tool" input name="tool" value=(tool) size="10"; }
                label { "Verdict" select name="verdict" {
                    option value="" { "any" }
                    @for word in ["allow", "ask", "deny"] { option selected[word == verdict] { (word) } }
                } }
                input type="hidden" name="project" value=(project);
                input type="hidden" name="run" value=(run);
                button.primary { "Search" }
            }
            div #decisions data-live {
                (view::table(["Call", "Verdict", "By", "Agent", "When"], rows, none))
                (view::more(&query, &found.next_page_token))
            }
        },
    ))
}
