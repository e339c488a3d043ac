//! Signing in with a single-use link or a token, and signing out.

use axum::{Form, extract::State, response::IntoResponse};
use cookie::{Cookie, SameSite};
use http::{HeaderMap, header};
use maud::html;
use serde::Deserialize;

use byleave_domain::{Error, ids};

use crate::{
    Console, SIGN_IN_PATH,
    failure::Reply,
    signed_in_user::{self, SignedInUser},
    view::{self, Page},
};

#[derive(Deserialize)]
pub struct Proof {
    proof: String,
}

/// A link's code is in its fragment, which no log or preview sees. The script sends it.
pub async fn page(State(console): State<Console>) -> Page {
    view::bare_page(
        "Sign in",
        html! {
            h1 { "Sign in" }
            @if console.single_sign_on { a.button.primary href=(crate::SINGLE_SIGN_ON_PATH) { "Sign in with single sign-on" } }
        p { "Run " code { "byleave console" } " to open this page signed in, or paste a token." }
            form #sign-in method="post" action=(SIGN_IN_PATH) {
                label { "Token" input type="password" name="proof" autocomplete="off" required; }
                button.primary { "Sign in" }
                output aria-live="polite" {}
            }
        },
    )
}

/// Replies with the key that the script is to keep.
pub async fn begin(
    State(console): State<Console>,
    headers: HeaderMap,
    Form(sent): Form<Proof>,
) -> Reply<impl IntoResponse> {
    // Another site cannot add a header, and so cannot sign a person in as someone else.
    if !headers.contains_key("x-byleave-key") {
        return Err(
            Error::Forbidden("sign in on the console's own page, with scripts on".into()).into()
        );
    }
    let key = ids::secret("key");
    console.sign_ins.begin(sent.proof.trim(), &signed_in_user::cookie_for(&key)).await?;
    Ok((set_cookie(&console, &headers, signed_in_user::cookie_for(&key)), key))
}

pub async fn end(
    State(console): State<Console>,
    _visit: SignedInUser,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    console
        .sign_ins
        .end(
            &signed_in_user::cookie(&headers, &signed_in_user::cookie_name(&headers))
                .unwrap_or_default(),
        )
        .await?;
    Ok(set_cookie(&console, &headers, String::new()))
}

fn set_cookie(
    console: &Console,
    headers: &HeaderMap,
    value: String,
) -> [(header::HeaderName, String); 1] {
    // Lax, so that the link in a notification opens signed in. The server ends it sooner.
    let cookie = Cookie::build((signed_in_user::cookie_name(headers), value))
        .path("/console")
        .http_only(true);
    let cookie = cookie
        .same_site(SameSite::Lax)
        .secure(console.secure)
        .max_age(cookie::time::Duration::days(7));
    [(header::SET_COOKIE, cookie.to_string())]
}
