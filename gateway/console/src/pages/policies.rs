//! The policies, their history, and a box that explains a verdict.

use std::collections::BTreeSet;

use axum::{Form, extract::Query};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use tonic::Code;

use byleave_disk as facts;
use byleave_domain::{Error, records::Names};
use byleave_proto::v1::*;

use crate::{
    failure::Reply,
    names,
    signed_in_user::SignedInUser,
    view::{self, Text, badge, decision::parts, encoded, scope, time},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Shown {
    scope: String,
    version: u64,
    page: String,
}

/// One version of a scope's policy. Zero means the one in force, which for a scope that has none
/// is version zero, with no rules.
pub async fn fetch(user: &SignedInUser, name: &str, version: u64) -> Reply<Policy> {
    let get = GetPolicyRequest { scope: Some(scope::parse(name)?), version };
    match user.api.permission().get_policy(get).await {
        Err(status) if status.code() == Code::NotFound && version == 0 => {
            let text = "{\n  \"permission\": {}\n}\n".to_owned();
            Ok(Policy { scope: name.to_owned(), text, ..Policy::default() })
        }
        found => {
            let policy = found?.into_inner().policy.unwrap_or_default();
            let text = policy.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            Ok(Policy { text, ..policy })
        }
    }
}

/// Which version it is, and who set it.
pub fn origin(policy: &Policy) -> Markup {
    html! {
        @if policy.version > 0 { "version " (policy.version) ", set by " (Text(&policy.author)) ", " (time(policy.created_at)) }
        @else if policy.scope == scope::DEFAULT { "built in" } @else { "not set" }
    }
}

pub async fn page(user: SignedInUser, Query(shown): Query<Shown>) -> Reply {
    let mut api = user.api.permission();
    let policy = fetch(&user, &shown.scope, shown.version).await?;
    let history = ListPoliciesRequest {
        scope: Some(scope::parse(&policy.scope)?),
        page_token: shown.page,
        page_size: 20,
        ..Default::default()
    };
    let history = api.list_policies(history).await?.into_inner();
    let in_force = ListPoliciesRequest { in_force: true, page_size: 1000, ..Default::default() };
    let in_force = api.list_policies(in_force).await?.into_inner().policies;
    let projects = names::projects(&user).await?;
    let names = Names::new(&[], &projects);
    let latest = in_force.iter().find(|each| each.scope == policy.scope);
    let is_old = latest.is_some_and(|latest| latest.version != policy.version);
    let others = in_force.iter().map(|each| &*each.scope).chain([&*policy.scope]);
    let others = BTreeSet::from_iter(others.filter(|name| *name != scope::DEFAULT));
    let rows = history.policies.iter().map(|each| [
        html! {
            a.name href={ (scope::path(&each.scope)) @if latest != Some(each) { "&version=" (each.version) } } { "Version " (each.version) }
            @if latest == Some(each) { " " span.badge.allow { @if each.monitor { "monitoring" } @else { "in force" } } }
        },
        html! { (each.rule_count) },
        html! { (Text(&each.author)) small { (time(each.created_at)) } },
    ]);
    let none = html! { p.muted { "Nobody has set this policy yet." } };
    let editor = format!("/console/policies/edit?scope={}", encoded(&policy.scope));
    let body = html! {
        h1 { "Policies" }
        form.row.panel #try method="post" action="/console/policies/try" data-then="show" {
            label.grow { "Try a command" input.mono name="command" placeholder="git push --force" spellcheck="false" autocapitalize="off" required; }
            label { "In" select name="project" { option value="" { "no project" } (project_choices(&projects)) } }
            button.primary { "Explain" }
            output aria-live="polite" {}
        }
        div #scopes data-live {
            nav.tabs aria-label="Scopes" {
                @for name in [scope::DEFAULT].into_iter().chain(others) {
                    a.title href=(scope::path(name)) aria-current=[(name == policy.scope).then_some("page")] { (Text(scope::label(name, &names))) }
                }
            }
        }
        div.columns.uneven {
            section #policy data-live {
                div.heading {
                    h2.title { (origin(&policy)) @if is_old { " " span.badge.ask { "not in force" } } }
                    @if !user.is_admin() { span.muted { "Only an admin can change it" } }
                    @else if is_old { a #edit .button.primary href={ (editor) "&version=" (policy.version) } { "Go back to this version" } }
                    @else { a #edit .button.primary href=(editor) { "Edit" } }
                }
                pre.document.tall tabindex="0" { (Text(&policy.text)) }
            }
            div {
                section #history data-live {
                    (view::table(["History", "Rules", "Set by"], rows, none))
                    (view::more(&[("scope", &policy.scope)], &history.next_page_token))
                }
                @if user.is_admin() { (another_scope(&projects)) }
            }
        }
    };
    Ok(view::page(&user, "Policies", body))
}

fn project_choices(projects: &[Project]) -> Markup {
    view::choices(projects.iter().map(|project| (&*project.id, &*project.name)), "")
}

fn another_scope(projects: &[Project]) -> Markup {
    html! {
        form.row.panel #another action="/console/policies/edit" {
            label.wide { "Write a policy for" select name="scope" {
                option value=(scope::DEFAULT) { "every project" }
                @for project in projects { option value=(scope::of_project(&project.id)) { (Text(&project.name)) } }
                option value="managed" { "every project, as the managed policy" }
            } }
            label { "Only for the" select name="kind" { option { "stage" } option { "agent" } } }
            label.grow { "named" input name="name" placeholder="any" size="6" autocapitalize="off"; }
            button { "Edit" }
        }
    }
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
    let names = names::of(&user, Vec::new()).await?;
    Ok(view::fragment(html! {
        p.verdict { (badge(&checked.verdict())) " " (view::prose(&checked.reason)) }
        (parts(&checked.parts, |name| scope::label(name, &names)))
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
