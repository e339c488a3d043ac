//! Remembered approvals.

use axum::extract::{Path, Query};
use maud::html;

use byleave_proto::v1::{GrantScope, ListGrantsRequest, RevokeGrantRequest};

use super::Paging;
use crate::{
    failure::Reply,
    names,
    signed_in_user::SignedInUser,
    view::{self, Text, link, run_link, time},
};

pub async fn list(user: SignedInUser, Query(paging): Query<Paging>) -> Reply {
    let request = ListGrantsRequest { page_token: paging.page, ..Default::default() };
    let found = user.api.permission().list_grants(request).await?.into_inner();
    let names = names::of(&user, found.grants.iter().map(|grant| &*grant.run_id).collect()).await?;
    let rows = found.grants.iter().map(|grant| [
        html! { code.name { (Text(&grant.pattern)) } small { (Text(&grant.surface)) } },
        html! {
            @if grant.scope() == GrantScope::Project { (Text(names.project(&grant.project_id))) small { "the project" } }
            @else { (run_link(&grant.run_id, names.run(&grant.run_id))) small { "one run" } }
        },
        html! { (Text(&grant.owner)) },
        html! { a href=(link("gates", &grant.gate_id)) { (Text(&grant.granted_by)) } },
        time(grant.created_at),
        html! { @if grant.expires_at.is_none() { span.muted { "never" } } (time(grant.expires_at)) },
        html! {
            form method="post" action={ (link("grants", &grant.id)) "/revoke" } data-confirm={ "Revoke " (Text(&grant.pattern)) "?" } {
                button.danger { "Revoke" }
            }
        },
    ]);
    let none = view::empty(
        "No grants",
        html! { "Allow an ask for its run or its project, and calls like it stop asking." },
    );
    Ok(view::page(
        &user,
        "Grants",
        html! {
            h1 { "Grants" }
            div #grants data-live {
                (view::table(["Covers", "Reach", "Owner", "Approved by", "Since", "Expires", ""], rows, none))
                (view::more(&[], &found.next_page_token))
            }
        },
    ))
}

pub async fn revoke(user: SignedInUser, Path(grant_id): Path<String>) -> Reply<&'static str> {
    user.api.permission().revoke_grant(RevokeGrantRequest { grant_id }).await?;
    Ok("Revoked.")
}
