//! The policies, their history, and a box that explains a verdict.

use axum::{Form, extract::Query};
use maud::html;
use serde::Deserialize;
use serde_json::json;

use byleave_disk as facts;
use byleave_domain::Error;
use byleave_proto::v1::*;

use crate::{
    signed_in_user::{Reply, SignedInUser},
    view::{self, Text, badge, encoded, time},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Shown {
    scope: String,
    version: u64,
    page: String,
}

/// The scope that goes by `name`, as in "project:ID/agent:NAME".
fn scope(name: &str) -> Scope {
    let (project_id, rest) = name
        .strip_prefix("project:")
        .map_or(("", name), |rest| rest.split_once('/').unwrap_or((rest, "")));
    let after = |prefix: &str| rest.strip_prefix(prefix).unwrap_or_default().to_owned();
    Scope {
        project_id: project_id.into(),
        agent: after("agent:"),
        stage: after("stage:"),
        managed: name == "managed",
    }
}

pub async fn page(user: SignedInUser, Query(shown): Query<Shown>) -> Reply {
    let mut api = user.api.permission();
    let get = GetPolicyRequest { scope: Some(scope(&shown.scope)), version: shown.version };
    let policy = api.get_policy(get).await?.into_inner().policy.unwrap_or_default();
    let history = api
        .list_policies(ListPoliciesRequest {
            page_token: shown.page,
            page_size: 30,
            ..Default::default()
        })
        .await?
        .into_inner();
    let in_force = api
        .list_policies(ListPoliciesRequest {
            in_force: true,
            page_size: 1000,
            ..Default::default()
        })
        .await?
        .into_inner()
        .policies;
    let projects = user
        .api
        .registry()
        .list_projects(ListProjectsRequest::default())
        .await?
        .into_inner()
        .projects;
    let rows = history.policies.iter().map(|each| [
        html! {
            a.name href={ "?scope=" (encoded(&each.scope)) "&version=" (each.version) } { (Text(&each.scope)) " v" (each.version) }
            @if in_force.contains(each) { " " span.badge.allow { @if each.monitor { "monitoring" } @else { "in force" } } }
        },
        html! { (each.rule_count) },
        html! { (Text(&each.author)) },
        time(each.created_at),
    ]);
    let none = view::empty(
        "A built-in policy is in force",
        html! { "Set your own with " code { "byleave policy set FILE" } "." },
    );
    Ok(view::page(
        &user,
        "Policies",
        html! {
            h1 { "Policies" }
            form.row.panel #try method="post" action="/console/policies/try" data-then="show" {
                label.grow { "Try a command" input.mono name="command" placeholder="git push --force" spellcheck="false" autocapitalize="off" required; }
                label { "In" select name="project" {
                    option value="" { "no project" }
                    @for project in &projects { option value=(project.id) { (Text(&project.name)) } }
                } }
                button.primary { "Explain" }
                output aria-live="polite" {}
            }
            div.columns {
                section #history data-live {
                    h2 { "History" }
                    (view::table(["Version", "Rules", "Set by", "When"], rows, none))
                    (view::more(&[], &history.next_page_token))
                }
                section {
                    h2 { (Text(&policy.scope)) @if policy.version == 0 { ", built in" } @else { ", version " (policy.version) } }
                    pre.document.tall tabindex="0" { (Text(policy.text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))) }
                }
            }
        },
    ))
}

const SAFEGUARDS: Safeguards =
    Safeguards { sandbox: true, snapshots: true, path_dirs: Vec::new(), paused: false };

#[derive(Deserialize)]
pub struct Attempt {
    command: String,
    project: String,
}

pub async fn try_command(user: SignedInUser, Form(attempt): Form<Attempt>) -> Reply {
    let mut cwd = "/project".to_owned();
    if !attempt.project.is_empty() {
        let project = user
            .api
            .registry()
            .get_project(GetProjectRequest { project: attempt.project.clone() })
            .await?
            .into_inner()
            .project;
        cwd = project
            .and_then(|project| Some(project.checkouts.first()?.path.clone()))
            .unwrap_or(cwd);
    }
    let is_made_up = attempt.project.is_empty();
    let input_json = json!({"command": attempt.command}).to_string();
    let request = CheckRequest {
        call: Some(Call { tool: "bash".into(), input_json, cwd, ..Call::default() }),
        stamp: Some(Stamp {
            bound_project_id: attempt.project,
            stage: "dev".into(),
            ..Stamp::default()
        }),
        place: Some(Place {
            safeguards: Some(SAFEGUARDS),
            scratch: is_made_up,
            ..Place::default()
        }),
        ..Default::default()
    };
    // Only a server on the agents' own machine takes a call that names none.
    let (checked, assumed) = match user.api.permission().check(request.clone()).await {
        Ok(checked) if checked.get_ref().need_facts.is_none() => (checked.into_inner(), false),
        _ => (check_without_a_disk(&user, request).await?, true),
    };
    Ok(view::fragment(html! {
        p.verdict { (badge(&checked.verdict())) " " (view::reason(&checked.reason, "")) }
        ul.parts {
            @for part in &checked.parts {
                li {
                    (badge(&part.verdict())) " " code { (Text(&part.value)) }
                    small { @match &part.rule {
                        Some(rule) => { (Text(&rule.surface)) " rule " code { (Text(&rule.pattern)) } " of " (Text(&rule.scope)) " v" (rule.version) },
                        None => (Text(&part.reason)),
                    } }
                }
            }
        }
        p.muted { "This is for a machine with a sandbox." @if checked.confined { " It would run confined." } }
        @if assumed { p.muted { "This server sees no checkout, so links and globs are not followed. " code { "byleave check" } " follows them." } }
    }))
}

async fn check_without_a_disk(
    user: &SignedInUser,
    mut request: CheckRequest,
) -> Reply<CheckResponse> {
    let machine = Machine { id: "console".into(), home: "/home/user".into(), ..Machine::default() };
    // With no disk to look at, the directory is taken to be one that can be restored.
    let place = request.place.get_or_insert_default();
    (place.machine, place.scratch) = (Some(machine), true);
    for _round in 0..6 {
        let checked = user.api.permission().check(request.clone()).await?.into_inner();
        let Some(need) = &checked.need_facts else { return Ok(checked) };
        facts::assume_missing(need, request.facts.get_or_insert_default());
    }
    Err(Error::Internal("the policy engine kept asking for facts".into()).into())
}
