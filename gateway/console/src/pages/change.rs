//! A run's change, file by file, and comments on its lines.

use axum::{
    Form,
    extract::{Path, Query},
};
use maud::{Markup, html};
use serde::Deserialize;

use byleave_domain::prelude::*;
use byleave_domain::{Error, limits::clip};
use byleave_proto::v1::*;

use crate::{
    failure::Reply,
    signed_in_user::SignedInUser,
    view::{self, Text, change as shown, link, run_link},
};

const PAGE_FILES: u32 = 40;
/// Of each file among others, and of one file on its own page.
const FIRST_LINES: usize = 200;
const PAGE_LINES: usize = 2000;

/// Which part of which change.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Part {
    /// Without it, the run's latest change.
    id: String,
    /// How many files to leave out at the start.
    skip: u32,
    /// One file alone, by its place, and a page of its lines from 0.
    file: Option<u32>,
    page: usize,
}

/// Some files of a change.
pub async fn files(
    user: &SignedInUser,
    request: ListChangedFilesRequest,
) -> Reply<Vec<ChangedFile>> {
    Ok(user.api.session().list_changed_files(request).await?.into_inner().files)
}

pub async fn page(
    user: SignedInUser,
    Path(run_id): Path<String>,
    Query(part): Query<Part>,
) -> Reply {
    let get = GetRunRequest { run_id: run_id.clone(), ..Default::default() };
    let run = user.api.session().get_run(get).await?.into_inner().run.unwrap_or_default();
    let latest =
        run.change.clone().ok_or_else(|| Error::not_found("change of the run", &run.id))?;
    let is_latest = part.id.is_empty() || part.id == latest.id;
    let change =
        if is_latest { latest } else { Change { id: part.id.clone(), ..Change::default() } };
    let list = |skip, page_size, with_patches| {
        let (run_id, change_id) = (run_id.clone(), change.id.clone());
        files(&user, ListChangedFilesRequest { run_id, change_id, skip, page_size, with_patches })
    };
    let (here, skip) = (shown::path(&run.id, &change), part.file.unwrap_or(part.skip));
    let these = list(skip, if part.file.is_some() { 1 } else { PAGE_FILES }, true).await?;
    let next = skip.saturating_add(these.len().try_into().unwrap_or(PAGE_FILES));
    let (index, has_more) =
        (list(skip / 1000 * 1000, 1000, false).await?, !list(next, 1, false).await?.is_empty());
    let body = html! {
        div.heading {
            h1 { "The change of " (run_link(&run.id, run.label())) }
        }
        p.muted { @if is_latest { (change.size()) ". " } "A line's number opens a comment on it." }
        div #standing data-live {
            @if run.change.as_ref().is_some_and(|now| now.id != change.id) {
                p.unread { "The run has changed more since. " a href={ (link("runs", &run.id)) "/change" } { "See its latest change" } }
            } @else if let Some(review) = &run.review { p.muted { (Text(review.sentence())) } }
            @else if let Some(gate) = run.open_gate_ids.first() { p { a.button.primary href=(link("gates", gate)) { "Answer its card" } } }
        }
        @if index.len() > 1 {
            details.index.panel { summary { "Go to a file" } ul {
                @for (file, place) in index.iter().zip(skip / 1000 * 1000..) {
                    li { a href={ (here) "&skip=" (place) } { (Text(&file.path)) } " " span.muted { (Text(file.size())) } }
                }
            } }
        }
        @match (these.first(), part.file) {
            (None, _) => p.panel { @if is_latest && change.files == 0 { "It has changed no files." } @else { "This change is no longer kept." } },
            (Some(file), Some(place)) => (one_file(&format!("{here}&file={place}"), file, part.page)),
            (Some(_), None) => (shown::files(&here, &these, skip, FIRST_LINES, true)),
        }
        p.row {
            @if skip > 0 { a.button href={ (here) "&skip=" (skip.saturating_sub(PAGE_FILES)) } { "Earlier files" } }
            @if has_more { a #next .button href={ (here) "&skip=" (next) } { "Next files" } }
        }
        form #comment .row hidden method="post" action={ (link("runs", &run.id)) "/comment" } {
            @for name in ["request_id", "path", "line", "quote"] { input type="hidden" name=(name); }
            textarea name="text" rows="2" aria-label="Comment, which the agent reads" placeholder="Tell the agent what to change here" required {}
            button.primary { "Send to the agent" }
            output aria-live="polite" {}
        }
        script type="module" src="/console/comments.js" {}
    };
    Ok(view::page(&user, "Runs", body))
}

fn one_file(here: &str, file: &ChangedFile, page: usize) -> Markup {
    let rows = shown::rows(&file.patch);
    let last = rows.len().saturating_sub(1) / PAGE_LINES;
    let page = page.min(last);
    let turns = html! { @if last > 0 { p.rest {
        "Page " (page + 1) " of " (last + 1) " "
        @if page > 0 { a href={ (here) "&page=" (page - 1) } { "Previous" } " " }
        @if page < last { a href={ (here) "&page=" (page + 1) } { "Next" } }
    } } };
    shown::file(file, rows.chunks(PAGE_LINES).nth(page).unwrap_or_default(), true, turns)
}

#[derive(Deserialize)]
pub struct Comment {
    #[serde(default)]
    request_id: String,
    path: String,
    /// Such as "line 12" or "removed line 9".
    line: String,
    quote: String,
    text: String,
}

pub async fn comment(
    user: SignedInUser,
    Path(run_id): Path<String>,
    Form(comment): Form<Comment>,
) -> Reply<&'static str> {
    let Comment { request_id, path, line, quote, text } = comment;
    if text.trim().is_empty() {
        return Err(Error::missing("text").into());
    }
    let text = format!(
        "A comment on {line} of {path:?}, which reads {:?}:\n\n{}\n\n{SAY_WHEN_READY}",
        clip(quote.trim(), 300),
        text.trim().replace("\r\n", "\n"),
    );
    let sent =
        user.api.gateway().send_message(SendMessageRequest { request_id, run_id, text }).await?;
    Ok(super::runs::when_heard(&sent.into_inner().run.unwrap_or_default()))
}
