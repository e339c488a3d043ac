//! The registry.

use axum::extract::Query;
use maud::html;

use byleave_proto::v1::ListProjectsRequest;

use super::Paging;
use crate::{
    failure::Reply,
    signed_in_user::SignedInUser,
    view::{self, Text, encoded, scope},
};

pub async fn list(user: SignedInUser, Query(paging): Query<Paging>) -> Reply {
    let request = ListProjectsRequest { page_token: paging.page, ..Default::default() };
    let found = user.api.registry().list_projects(request).await?.into_inner();
    let rows = found.projects.iter().map(|project| [
        html! { span.name { (Text(&project.name)) } small { (Text(&project.id)) } },
        html! { @for checkout in project.checkouts.iter().take(20) { div title=(checkout.machine) { code { (Text(&checkout.path)) } } } },
        html! { (Text(project.remotes.join(", "))) },
        html! { @if project.required_accounts.is_empty() { span.muted { "any" } } @else { (Text(project.required_accounts.join(", "))) } },
        html! {
            a href={ "/console/runs?project=" (encoded(&project.id)) } { "Runs" } " · "
            a href={ "/console/decisions?project=" (encoded(&project.id)) } { "Decisions" } " · "
            a href=(scope::path(&scope::of_project(&project.id))) { "Policy" }
        },
    ]);
    let none = view::empty(
        "No projects yet",
        html! { "Register one with " code { "byleave project add PATH" } ", or approve an agent's request." },
    );
    Ok(view::page(
        &user,
        "Projects",
        html! {
            h1 { "Projects" }
            div #projects data-live {
                (view::table(["Project", "Checkouts", "Remotes", "Account", "See"], rows, none))
                (view::more(&[], &found.next_page_token))
            }
        },
    ))
}
