//! Who is at the console, and what they see when a request fails.

use axum::{
    extract::FromRequestParts,
    response::{IntoResponse, Redirect, Response},
};
use cookie::Cookie;
use http::{HeaderMap, Method, header, request::Parts};
use tonic::Code;

use byleave_domain::{Error, ids};
use byleave_proto::v1::{GetServerInfoRequest, Role};
use byleave_rpc::Transport;

use crate::{Console, SIGN_IN_PATH, failure::Failure, view::encoded};

/// A signed-in person. Handlers reach the API only through one.
pub struct SignedInUser {
    pub api: Transport,
    pub owner: String,
    pub role: Role,
}

/// Browsers send a host's cookies to all its ports, so two consoles need two names.
pub fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    format!(
        "byleave{}",
        host.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok()).unwrap_or(0)
    )
}

/// The value of the cookie with this name.
pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter();
    let mut all =
        lines.filter_map(|line| line.to_str().ok()).flat_map(Cookie::split_parse).flatten();
    all.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

/// The cookie is a digest of a key that only this origin's script holds. A change needs the key,
/// so neither another site nor another port that was sent the cookie can make one.
pub fn cookie_for(key: &str) -> String {
    ids::digest(&["console", key])
}

impl FromRequestParts<Console> for SignedInUser {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Response> {
        match Self::of(parts, console).await {
            Err(Failure(status))
                if status.code() == Code::Unauthenticated && parts.method == Method::GET =>
            {
                let here = parts.uri.path_and_query().map_or("", |here| here.as_str());
                Err(Redirect::to(&format!("{SIGN_IN_PATH}?next={}", encoded(here))).into_response())
            }
            user => user.map_err(IntoResponse::into_response),
        }
    }
}

impl SignedInUser {
    async fn of(parts: &Parts, console: &Console) -> Result<Self, Failure> {
        let cookie = cookie(&parts.headers, &cookie_name(&parts.headers))
            .ok_or(Error::Unauthenticated("sign in first"))?;
        let key = parts.headers.get("x-byleave-key").and_then(|key| key.to_str().ok());
        if parts.method != Method::GET && key.map(cookie_for).as_ref() != Some(&cookie) {
            return Err(Error::Forbidden(
                "this page cannot prove that it is yours; sign in again".into(),
            )
            .into());
        }
        let api = console.sign_ins.api(&cookie)?;
        let caller = api.gateway().get_server_info(GetServerInfoRequest {}).await?.into_inner();
        Ok(Self { role: caller.role(), owner: caller.owner, api })
    }

    pub fn sees_everyone(&self) -> bool {
        self.role >= Role::Approver
    }

    pub fn is_admin(&self) -> bool {
        self.role >= Role::Admin
    }
}
