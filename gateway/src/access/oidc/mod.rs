//! Single sign-on: OpenID Connect's code flow with PKCE, ending in a token and a link to use it.
//!
//! All that a sign-in must remember is derived from one cookie, so any replica can finish it.

mod claims;
mod people;
mod provider;
mod settings;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Query, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use cookie::{Cookie, SameSite};
use http::{HeaderMap, header};
use serde::Deserialize;

use byleave_console::{Failure, SIGN_IN_PATH, SINGLE_SIGN_ON_PATH};
use byleave_domain::{Error, Result, ids};
use byleave_proto::v1::Role;

use self::{
    claims::Claims,
    people::People,
    provider::{Attempt, Provider},
};
use super::{Link, SignIns, Tokens};

pub use settings::Oidc;

/// Where `byleave login` trades its link for a token.
pub const LOGIN_PATH: &str = "/console/oidc/token";

const COOKIE: &str = "byleave-oidc";
const CALLBACK_PATH: &str = "/console/oidc/callback";

struct Flow {
    settings: Oidc,
    public_url: String,
    tokens: Tokens,
    sign_ins: SignIns,
}

/// The query of a sign-in request. `byleave login` adds its loopback port and a value to get back.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StartQuery {
    port: u16,
    state: String,
    code: String,
    error: String,
    error_description: String,
}

pub fn routes(settings: Oidc, public_url: String, tokens: Tokens, sign_ins: SignIns) -> Router {
    Router::new()
        .route(SINGLE_SIGN_ON_PATH, get(start))
        .route(CALLBACK_PATH, get(callback))
        .route(LOGIN_PATH, post(token))
        .with_state(Arc::new(Flow { settings, public_url, tokens, sign_ins }))
}

async fn start(
    State(flow): State<Arc<Flow>>,
    Query(from): Query<StartQuery>,
) -> Result<Response, Failure> {
    let echo: String = from.state.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
    let secret = format!("{}.{}.{echo}", ids::secret("flow"), from.port);
    let to = flow.provider().await?.sign_in_url(Attempt::of(&secret));
    let cookie = Cookie::build((COOKIE, secret))
        .path(CALLBACK_PATH)
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(flow.public_url.starts_with("https:"))
        .max_age(cookie::time::Duration::minutes(10));
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to(to.as_str())).into_response())
}

async fn callback(
    State(flow): State<Arc<Flow>>,
    headers: HeaderMap,
    Query(from): Query<StartQuery>,
) -> Result<Redirect, Failure> {
    let secret = byleave_console::cookie(&headers, COOKIE).unwrap_or_default();
    let attempt = Attempt::of(&secret);
    if secret.is_empty() || !attempt.has_state(&from.state) {
        return Err(Error::Unauthenticated(
            "this sign-in did not start in this browser; start again",
        )
        .into());
    }
    if !from.error.is_empty() {
        return Err(provider::refusal(&from.error, &from.error_description).into());
    }
    let claims = flow.provider().await?.claims(from.code, attempt).await?;
    let (owner, role) = flow.admit(&claims).await?;
    let token_id = flow.tokens.for_sign_in(&owner, role, flow.settings.seconds()).await?.id;
    Ok(Redirect::to(&match secret.split('.').collect::<Vec<_>>()[..] {
        [_, port, echo] if port.parse::<u16>().is_ok_and(|port| port > 0) => {
            let link = flow.sign_ins.link(Link::Login, &token_id).await?;
            format!("http://127.0.0.1:{port}/{echo}/{link}")
        }
        _ => format!("{SIGN_IN_PATH}#{}", flow.sign_ins.link(Link::Console, &token_id).await?),
    }))
}

/// Trades the link of `byleave login` for its token.
async fn token(State(flow): State<Arc<Flow>>, link: String) -> Result<String, Failure> {
    Ok(flow.tokens.reveal(&flow.sign_ins.redeem(Link::Login, &link).await?).await?)
}

impl Flow {
    async fn provider(&self) -> Result<Provider<'_>> {
        Provider::discover(&self.settings, format!("{}{CALLBACK_PATH}", self.public_url)).await
    }

    /// The owner and the role of the person with these claims.
    async fn admit(&self, claims: &Claims) -> Result<(String, Role)> {
        claims.require(&self.settings)?;
        let people = People { db: self.tokens.db(), issuer: self.settings.issuer() };
        let known = people.owner(&claims.subject).await?;
        let owner = known.clone().map_or_else(|| claims.name(&self.settings), Ok)?;
        // Someone with no role must not get to hold a name.
        let role = claims.role(&self.settings, &owner)?;
        if known.is_none() {
            people.add(&claims.subject, &owner).await?;
        }
        Ok((owner, role))
    }
}
