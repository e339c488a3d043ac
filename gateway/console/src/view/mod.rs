//! What the pages share: the frame, and agents' text made safe.

pub mod card;
pub mod change;
pub mod chart;
pub mod decision;
pub mod evidence;
pub mod markdown;
pub mod outcome;
pub mod scope;

use axum::response::Html;
use maud::{DOCTYPE, Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prost_types::Timestamp;

use byleave_domain::limits;
pub use byleave_domain::records::grouped as number;
use byleave_evidence::text;
use byleave_proto::v1::Decision;

use crate::signed_in_user::SignedInUser;

pub type Page = Html<String>;

const SECTIONS: [&str; 7] =
    ["Inbox", "Runs", "Decisions", "Grants", "Policies", "Projects", "Charts"];

/// Someone's text, with what a browser would hide or reorder spelled out.
pub struct Text<S>(pub S);

impl<S: AsRef<str>> Render for Text<S> {
    fn render_to(&self, page: &mut String) {
        text::block("", self.0.as_ref()).render_to(page);
    }
}

/// A verdict's sentence, with its quoted parts as code and paths from the run's directory.
pub fn reason(sentence: &str, run_dir: &str) -> Markup {
    let within = |piece: &'_ str| {
        piece
            .strip_prefix(run_dir)?
            .strip_prefix('/')
            .filter(|_| !run_dir.is_empty())
            .map(str::to_owned)
    };
    if sentence.matches('`').count() % 2 == 1 {
        return Text(sentence).render();
    }
    html! {
        @for (index, piece) in sentence.split('`').enumerate() {
            @if index % 2 == 1 { code { (Text(within(piece).unwrap_or_else(|| piece.into()))) } } @else { (Text(piece)) }
        }
    }
}

/// One of byleave's own sentences, with its quoted parts as code.
pub fn prose(sentence: &str) -> Markup {
    reason(sentence, "")
}

/// A link to a run, by its title.
pub fn run_link(id: &str, label: &str) -> Markup {
    html! { @if !id.is_empty() { a href=(link("runs", id)) title=(id) { (text::line(&limits::clip(label, 100))) } } }
}

/// The choices of a `select`, each a value and its name.
pub fn choices<'a>(all: impl IntoIterator<Item = (&'a str, &'a str)>, current: &str) -> Markup {
    html! { @for (value, name) in all { option value=(value) selected[value == current] { (text::line(name)) } } }
}

pub fn run_dir(decision: &Decision) -> &str {
    decision.place.as_ref().map_or("", |place| &place.run_dir)
}

pub fn encoded(text: &str) -> String {
    const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    utf8_percent_encode(text, SPECIAL).to_string()
}

pub fn link(section: &str, id: &str) -> String {
    format!("/console/{section}/{}", encoded(id))
}

fn document(title: &str, body: Markup) -> Page {
    fragment(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · byleave" }
                link rel="icon" href="/console/icon.svg";
                link rel="stylesheet" href="/console/console.css";
                script type="module" src="/console/console.js" {}
            }
            body { (body) }
        }
    })
}

pub fn fragment(markup: Markup) -> Page {
    Html(markup.into_string())
}

fn brand() -> Markup {
    html! { a.brand href="/console/inbox" { img src="/console/icon.svg" alt="" width="22" height="22"; "byleave" } }
}

/// A page for someone who may not be signed in.
pub fn bare_page(title: &str, body: Markup) -> Page {
    document(title, html! { main.alone { (brand()) (body) } })
}

/// A page of one of the [`SECTIONS`].
pub fn page(user: &SignedInUser, section: &str, body: Markup) -> Page {
    document(
        section,
        html! {
            header.top {
                (brand())
                nav aria-label="Sections" {
                    @for name in SECTIONS {
                        a href={ "/console/" (name.to_lowercase()) } aria-current=[(name == section).then_some("page")] {
                            (name) @if name == "Inbox" { span #inbox-count {} }
                        }
                    }
                }
                form.who method="post" action="/console/sign-out" data-then="reload" {
                    // Not among the sections, which fill a phone's width.
                    @if user.is_admin() { a.audit-link href="/console/audit" aria-current=[(section == "Audit").then_some("page")] { "Audit" } }
                    span { (Text(&user.owner)) " · " (user.role.to_string()) }
                    button.quiet { "Sign out" }
                }
            }
            div.banners {
                p #notice role="status" title="Click to dismiss" {}
                p #locked role="status" hidden { "Keys are off, as you seem to be typing. Escape turns them on." }
                p #unloaded .failed role="status" hidden { "A card could not be loaded. Trying again…" }
                p #offline .failed role="status" hidden { "The server cannot be reached. Trying again…" }
            }
            main { (body) }
        },
    )
}

/// The script shows it in the reader's own zone.
pub fn time(at: Option<Timestamp>) -> Markup {
    let at = at.map(|at| Timestamp { nanos: 0, ..at }.to_string());
    html! { @if let Some(at) = at { time datetime=(at) { (at) } } }
}

/// A verdict or a status.
pub fn badge(word: &impl ToString) -> Markup {
    let word = word.to_string();
    html! { span class={ "badge " (word) } { (word) } }
}

/// `1 call`, `2 calls`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as u64), if count == 1 { "" } else { "s" })
}

pub fn empty(title: &str, hint: Markup) -> Markup {
    html! { div.empty { h2 { (title) } p { (hint) } } }
}

/// A table whose rows become labelled blocks on a phone. With no rows it is `otherwise`.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [Markup; N]>,
    otherwise: Markup,
) -> Markup {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return otherwise;
    }
    html! {
        table {
            thead { tr { @for name in header { th scope="col" { (name) } } } }
            tbody { @for row in rows { tr { @for (name, cell) in header.iter().zip(row) { td data-label=(name) { (cell) } } } } }
        }
    }
}

/// The link to the next page of a list with this query.
pub fn more(query: &[(&str, &str)], token: &str) -> Markup {
    let query: String =
        query.iter().map(|(name, value)| format!("{name}={}&", encoded(value))).collect();
    html! { @if !token.is_empty() { p { a.button href={ "?" (query) "page=" (encoded(token)) } { "Older" } } } }
}
