//! Single sign-on: OpenID Connect's code flow with PKCE, ending in a token and a link to use it.
//!
//! All that a sign-in must remember is derived from one cookie, so any replica can finish it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Query, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use cookie::{Cookie, SameSite};
use data_encoding::BASE64URL_NOPAD;
use http::{HeaderMap, header};
use jsonwebtoken::{DecodingKey, Validation, jwk::JwkSet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{RequestBuilder, Url};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::{Digest, Sha256};

use byleave_console::{Failure, SIGN_IN_PATH, SINGLE_SIGN_ON_PATH};
use byleave_proto::v1::Role;
use byleave_runtime::{Error, Result, ids};

use super::{Link, SignIns, Tokens};

/// Where `byleave login` trades its link for a token.
pub const LOGIN_PATH: &str = "/console/oidc/token";

const COOKIE: &str = "byleave-oidc";
const CALLBACK_PATH: &str = "/console/oidc/callback";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `[oidc]` in `config.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// The provider's issuer URL.
    pub issuer: String,
    /// The client's id there.
    client_id: String,
    /// Its secret, if it has one. BYLEAVE_OIDC_SECRET wins over it.
    pub client_secret: Option<String>,
    /// The scopes to ask for; "openid email groups" by default.
    scopes: Option<String>,
    /// The claim that names a person; "email" by default.
    name_claim: Option<String>,
    /// The claim that lists their groups; "groups" by default.
    groups_claim: Option<String>,
    /// How long a sign-in lasts; a week by default.
    hours: Option<u16>,
    /// The role of a group's members: member, approver or admin. The group "*" is everyone.
    roles: BTreeMap<String, PersonRole>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum PersonRole {
    Member,
    Approver,
    Admin,
}

struct Flow {
    settings: Oidc,
    public_url: String,
    tokens: Tokens,
    sign_ins: SignIns,
    http: reqwest::Client,
}

#[derive(Deserialize)]
struct Provider {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
}

/// What the browser comes with. `byleave login` adds its loopback port and a value to get back.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arrival {
    port: u16,
    state: String,
    code: String,
    error: String,
}

pub fn routes(settings: Oidc, public_url: String, tokens: Tokens, sign_ins: SignIns) -> Router {
    let flow = Flow { settings, public_url, tokens, sign_ins, http: reqwest::Client::new() };
    Router::new()
        .route(SINGLE_SIGN_ON_PATH, get(start))
        .route(CALLBACK_PATH, get(callback))
        .route(LOGIN_PATH, post(token))
        .with_state(Arc::new(flow))
}

async fn start(
    State(flow): State<Arc<Flow>>,
    Query(from): Query<Arrival>,
) -> Result<Response, Failure> {
    let echo: String = from.state.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
    let secret = format!("{}.{}.{echo}", ids::secret("flow"), from.port);
    let [state, nonce, verifier] = derived(&secret);
    let query = [
        ("response_type", "code"),
        ("client_id", &flow.settings.client_id),
        ("redirect_uri", &flow.redirect_uri()),
        ("scope", flow.settings.scopes.as_deref().unwrap_or("openid email groups")),
        ("state", &state),
        ("nonce", &nonce),
        ("code_challenge", &BASE64URL_NOPAD.encode(&Sha256::digest(verifier))),
        ("code_challenge_method", "S256"),
    ];
    let to = Url::parse_with_params(&flow.provider().await?.authorization_endpoint, query)
        .map_err(from_provider)?;
    let cookie = Cookie::build((COOKIE, secret))
        .path(CALLBACK_PATH)
        .http_only(true)
        .same_site(SameSite::Lax);
    let cookie = cookie
        .secure(flow.public_url.starts_with("https:"))
        .max_age(cookie::time::Duration::minutes(10));
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to(to.as_str())).into_response())
}

async fn callback(
    State(flow): State<Arc<Flow>>,
    headers: HeaderMap,
    Query(from): Query<Arrival>,
) -> Result<Redirect, Failure> {
    let secret = byleave_console::cookie(&headers, COOKIE).unwrap_or_default();
    let [state, nonce, verifier] = derived(&secret);
    if secret.is_empty() || from.state != state {
        return Err(Error::Unauthenticated(
            "this sign-in did not start in this browser; start again",
        )
        .into());
    }
    if !from.error.is_empty() {
        return Err(
            Error::Forbidden(format!("the identity provider refused: {}", from.error)).into()
        );
    }
    let (owner, role) = flow.settings.person(&flow.claims(&from.code, &verifier, &nonce).await?)?;
    let seconds = u32::from(flow.settings.hours.unwrap_or(7 * 24).max(1)) * 3600;
    let token_id = flow.tokens.for_sign_in(&owner, role, seconds).await?.id;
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

fn derived(secret: &str) -> [String; 3] {
    ["state", "nonce", "verifier"].map(|purpose| ids::digest(&[purpose, secret]))
}

fn from_provider(error: impl std::fmt::Display) -> Error {
    Error::Unreachable(format!("the identity provider's answer cannot be used: {error}"))
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let reply = request
        .timeout(Duration::from_secs(10))
        .send()
        .await
        .and_then(reqwest::Response::error_for_status);
    reply.map_err(from_provider)?.json().await.map_err(from_provider)
}

impl Flow {
    fn redirect_uri(&self) -> String {
        format!("{}{CALLBACK_PATH}", self.public_url)
    }

    async fn provider(&self) -> Result<Provider> {
        let issuer = self.settings.issuer.trim_end_matches('/');
        let found: Provider =
            fetch(self.http.get(format!("{issuer}/.well-known/openid-configuration"))).await?;
        if found.issuer.trim_end_matches('/') == issuer {
            Ok(found)
        } else {
            Err(from_provider("it names another issuer"))
        }
    }

    /// The claims of the ID token for `code`, once its signature, issuer, audience, end and nonce hold.
    async fn claims(&self, code: &str, verifier: &str, nonce: &str) -> Result<Value> {
        let (provider, Oidc { client_id, client_secret, .. }) =
            (self.provider().await?, &self.settings);
        let form = [
            ("grant_type", "authorization_code"),
            ("client_id", client_id),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", &self.redirect_uri()),
        ];
        let exchange = self.http.post(provider.token_endpoint).form(&form);
        // RFC 6749 has both encoded before they go into the header.
        let encoded = |text| utf8_percent_encode(text, RESERVED);
        let granted: Value = fetch(client_secret.iter().fold(exchange, |exchange, secret| {
            exchange.basic_auth(encoded(client_id), Some(encoded(secret)))
        }))
        .await?;
        let token = granted.get("id_token").and_then(Value::as_str).unwrap_or_default();
        let (head, keys) = (
            jsonwebtoken::decode_header(token).map_err(from_provider)?,
            fetch::<JwkSet>(self.http.get(provider.jwks_uri)).await?,
        );
        let key = head
            .kid
            .as_ref()
            .map_or(keys.keys.first(), |id| keys.find(id))
            .ok_or_else(|| from_provider("its key is not published"))?;
        let mut rules = Validation::new(head.alg);
        rules.set_issuer(&[provider.issuer]);
        rules.set_audience(&[client_id]);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        let claims = DecodingKey::from_jwk(key)
            .and_then(|key| jsonwebtoken::decode::<Value>(token, &key, &rules))
            .map_err(from_provider)?
            .claims;
        if claims.get("nonce").is_some_and(|sent| sent == nonce) {
            Ok(claims)
        } else {
            Err(from_provider("it is for another sign-in"))
        }
    }
}

impl Oidc {
    /// A person's name, and the highest role of their groups.
    fn person(&self, claims: &Value) -> Result<(String, Role)> {
        let claim = self.name_claim.as_deref().unwrap_or("email");
        let is_unverified = claim == "email"
            && claims
                .get("email_verified")
                .is_some_and(|verified| verified == false || verified == "false");
        let name = claims
            .get(claim)
            .and_then(Value::as_str)
            .filter(|name| !name.trim().is_empty() && !is_unverified);
        let name = name.ok_or_else(|| {
            Error::Forbidden(format!("the identity provider gave no verified `{claim}`"))
        })?;
        let groups = claims.get(self.groups_claim.as_deref().unwrap_or("groups"));
        let groups = groups
            .map(|groups| groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice))
            .unwrap_or_default();
        let roles = groups
            .iter()
            .filter_map(Value::as_str)
            .chain(["*"])
            .filter_map(|group| self.roles.get(group));
        let highest = roles
            .map(|role| match role {
                PersonRole::Member => Role::Member,
                PersonRole::Approver => Role::Approver,
                PersonRole::Admin => Role::Admin,
            })
            .max();
        Ok((
            name.to_owned(),
            highest.ok_or_else(|| {
                Error::Forbidden(format!(
                    "{name} is in no group that has a role here; ask an admin"
                ))
            })?,
        ))
    }
}
