//! What a person sees when a request fails.

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use maud::html;
use tonic::{Code, Status};

use byleave_rpc::serve;

use crate::view;

/// An error, as a page.
pub struct Failure(pub(crate) Status);

pub type Reply<T = view::Page> = Result<T, Failure>;

impl<E: Into<Status>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let message = match self.0.code() {
            Code::Internal | Code::Unknown => {
                format!("byleave failed: {}. Try again, or see the server's log", self.0.message())
            }
            _ => self.0.message().to_owned(),
        };
        page(serve::http_code(self.0.code()), &message)
    }
}

pub async fn no_such_page() -> Response {
    page(StatusCode::NOT_FOUND, "the console has no page at this address")
}

/// Replaces the web framework's own refusals, such as that of a malformed query.
pub async fn in_words(response: Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    match response.status() {
        status if is_page || !status.is_client_error() => response,
        status @ StatusCode::PAYLOAD_TOO_LARGE => page(status, "that is too large to send"),
        status => page(status, "this address or form is not one of the console's"),
    }
}

fn page(status: StatusCode, message: &str) -> Response {
    let heading = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "Not allowed",
        _ => "That did not work",
    };
    let body = html! {
        h1 { (heading) }
        p #failure { (view::prose(&sentence(message))) }
        a.button href="/console/inbox" { "Back to the inbox" }
    };
    (status, view::bare_page(heading, body)).into_response()
}

/// The API's messages are clauses, with no capital and no full stop.
fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    let first = letters.next().unwrap_or_default();
    let first = if clause.starts_with("byleave") { first } else { first.to_ascii_uppercase() };
    format!("{first}{}.", letters.as_str())
}
