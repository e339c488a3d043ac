//! The log of verdicts.

use axum::extract::{Path, Query};
use maud::html;
use serde::Deserialize;
use serde_json::Value;

use byleave_domain::prelude::*;
use byleave_domain::{Error, records::lineage};
use byleave_proto::v1::{Decision, ListDecisionsRequest, Verdict};

use crate::{
    failure::Reply,
    names,
    signed_in_user::SignedInUser,
    view::{self, Text, decision as shown, run_link, scope, time},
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
    let stamps = found.decisions.iter().flat_map(|decision| &decision.stamp);
    let names =
        names::of(&user, stamps.map(|stamp| &*stamp.run_id).chain([&*run]).collect()).await?;
    let rows = found.decisions.iter().map(|decision| {
        let stamp = decision.stamp.clone().unwrap_or_default();
        let origin = [names.project(&stamp.bound_project_id), &stamp.identity()].map(str::to_owned);
        let origin = Vec::from_iter(origin.into_iter().filter(|name| !name.is_empty()));
        [
            shown::call(decision),
            shown::verdict(decision),
            shown::decider(decision),
            html! { div.origin { (run_link(&stamp.run_id, names.run(&stamp.run_id))) small { (Text(origin.join(" · "))) } } },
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
            h1 { "Decisions" @for within in [names.project(&project), names.run(&run)] { @if !within.is_empty() { " in " (Text(within)) } } }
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
                (view::table(["Call", "Verdict", "By", "Run", "When"], rows, none))
                (view::more(&query, &found.next_page_token))
            }
        },
    ))
}

/// One decision, with all that the log keeps of its call.
pub async fn one(user: SignedInUser, Path(decision_id): Path<String>) -> Reply {
    let request = ListDecisionsRequest { decision_id: decision_id.clone(), ..Default::default() };
    let found = user.api.permission().list_decisions(request).await?.into_inner().decisions.pop();
    let decision = found.ok_or_else(|| Error::not_found("decision", &decision_id))?;
    let stamp = decision.stamp.clone().unwrap_or_default();
    let names = names::of(&user, vec![&stamp.run_id]).await?;
    let facts = [
        ("Project", names.project(&stamp.bound_project_id).to_owned()),
        ("Agent", stamp.identity()),
        ("Subagent", lineage(&decision.lineage)),
        ("Owner", stamp.owner.clone()),
        ("In", decision.cwd.clone()),
    ];
    let side = decision.sandbox_side().filter(|_| decision.verdict() == Verdict::Allow);
    let body = html! {
        div.heading { h1 { "A call of " (Text(&decision.tool)) } (time(decision.created_at)) }
        dl.facts {
            @if !stamp.run_id.is_empty() { div.work { dt { "Run" } dd { (run_link(&stamp.run_id, names.run(&stamp.run_id))) } } }
            @for (name, value) in &facts { @if !value.is_empty() { div { dt { (name) } dd { (Text(value)) } } } }
        }
        pre #call .document.tall tabindex="0" { (Text(whole_call(&decision))) }
        @if decision.input_pruned { p.muted { "Only its first line is still kept." } }
        section.panel {
            p.verdict { (shown::verdict(&decision)) " by " (shown::decider(&decision)) @if let Some(side) = side.filter(|_| !decision.confined) { ", to run " (side) } }
            p { (view::reason(&decision.reason, view::run_dir(&decision))) }
            (shown::parts(&decision.parts, |name| scope::label(name, &names)))
        }
    };
    Ok(view::page(&user, "Decisions", body))
}

/// A command as it was typed, and any other input as JSON.
fn whole_call(decision: &Decision) -> String {
    let Ok(Value::Object(mut input)) = serde_json::from_str(&decision.input_json) else {
        return decision.subject.clone();
    };
    match input.get("command").and_then(Value::as_str).map(str::to_owned) {
        Some(command) if input.len() == 1 => command,
        Some(command) => {
            input.remove("command");
            format!("{command}\n\n{:#}", Value::Object(input))
        }
        None => format!("{:#}", Value::Object(input)),
    }
}
