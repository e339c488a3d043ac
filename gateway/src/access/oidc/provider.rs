//! The calls to the identity provider.

use std::{fmt::Display, iter::successors, time::Duration};

use data_encoding::BASE64URL_NOPAD;
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RequestTokenError, Scope, TokenResponse,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreIdToken, CoreJsonWebKeySet,
        CoreProviderMetadata,
    },
};
use reqwest::{Url, redirect::Policy};
use serde::de::DeserializeOwned;

use byleave_domain::{Error, Result, ids, limits};

use super::{claims::Claims, settings::Oidc};

const TIMEOUT: Duration = Duration::from_secs(10);
const ERROR_BYTES: usize = 1000;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// The one-time values of a sign-in.
pub struct Attempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

impl Attempt {
    pub fn of(secret: &str) -> Self {
        let derived = |purpose| ids::digest(&[purpose, secret]);
        Self {
            state: CsrfToken::new(derived("state")),
            nonce: Nonce::new(derived("nonce")),
            verifier: PkceCodeVerifier::new(derived("verifier")),
        }
    }

    pub fn has_state(&self, state: &str) -> bool {
        self.state.secret() == state
    }
}

pub struct Provider<'a> {
    settings: &'a Oidc,
    metadata: CoreProviderMetadata,
    redirect: RedirectUrl,
    http: reqwest::Client,
}

impl<'a> Provider<'a> {
    /// The crate's own discovery would refuse an issuer that differs by a last slash.
    pub async fn discover(settings: &'a Oidc, redirect: String) -> Result<Self> {
        let http = reqwest::Client::builder().redirect(Policy::none()).timeout(TIMEOUT).build();
        let (http, issuer) = (http.map_err(Error::internal)?, settings.issuer());
        let metadata: CoreProviderMetadata =
            fetch(&http, &format!("{issuer}/.well-known/openid-configuration")).await?;
        let named = metadata.issuer().as_str();
        if named.trim_end_matches('/') != issuer {
            return Err(unusable(format!(
                "it names the issuer {named}, not {issuer}; with Entra, use your tenant's id"
            )));
        }
        let redirect = RedirectUrl::new(redirect)
            .map_err(|_| Error::Invalid("single sign-on needs `public_url`".into()))?;
        Ok(Self { settings, metadata, redirect, http })
    }

    pub fn sign_in_url(&self, Attempt { state, nonce, verifier }: Attempt) -> Url {
        self.client(CoreJsonWebKeySet::default())
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
            .add_scopes(self.scopes())
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
            .url()
            .0
    }

    /// The claims of the ID token for `code`, once its signature, issuer, audience, end and nonce hold.
    pub async fn claims(&self, code: String, attempt: Attempt) -> Result<Claims> {
        let client = self.client(fetch(&self.http, self.metadata.jwks_uri()).await?);
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(failure)?;
        let granted = exchange.set_pkce_verifier(attempt.verifier).request_async(&self.http).await;
        let granted = granted.map_err(|error| match error {
            RequestTokenError::ServerResponse(said) => {
                refusal(said.error(), said.error_description().map_or("", String::as_str))
            }
            other => failure(other),
        })?;
        let token = granted.id_token().ok_or_else(|| unusable("it has no ID token"))?;
        // Some providers list further audiences; `azp` then says whom the token is for.
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let verified = token.claims(&verifier, &attempt.nonce).map_err(failure)?;
        let party = verified.authorized_party();
        if party.map_or(verified.audiences().len() > 1, |party| party != client.client_id()) {
            return Err(unusable("its ID token is for another client"));
        }
        payload(token).ok_or_else(|| unusable("its claims cannot be read"))
    }

    fn client(&self, keys: CoreJsonWebKeySet) -> Client {
        let methods = self.metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        CoreClient::from_provider_metadata(
            self.metadata.clone().set_jwks(keys),
            ClientId::new(self.settings.client_id.clone()),
            self.settings.client_secret.clone().map(ClientSecret::new),
        )
        .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
        .set_redirect_uri(self.redirect.clone())
    }

    /// Those besides `openid`. Google and Keycloak refuse a sign-in that asks for one they lack.
    fn scopes(&self) -> Vec<Scope> {
        let scope = |name: &str| Scope::new(name.to_owned());
        if let Some(names) = &self.settings.scopes {
            return names.split_whitespace().filter(|name| *name != "openid").map(scope).collect();
        }
        let listed = self.metadata.scopes_supported();
        let profile = (self.settings.name_claim() != "email").then_some("profile");
        let optional = profile.into_iter().chain(["groups"]).map(scope);
        let optional = optional.filter(|scope| listed.is_some_and(|listed| listed.contains(scope)));
        [scope("email")].into_iter().chain(optional).collect()
    }
}

/// Every claim as it was sent, since the settings may name any.
fn payload(token: &CoreIdToken) -> Option<Claims> {
    let json = BASE64URL_NOPAD.decode(token.to_string().split('.').nth(1)?.as_bytes()).ok()?;
    serde_json::from_slice(&json).ok()
}

async fn fetch<T: DeserializeOwned>(http: &reqwest::Client, url: &str) -> Result<T> {
    let reply = http.get(url).send().await.map_err(failure)?;
    let status = reply.status();
    if !status.is_success() {
        let said = reply.text().await.unwrap_or_default();
        return Err(unusable(format!(
            "{url} answered {status}: {}",
            limits::clip(&said, ERROR_BYTES)
        )));
    }
    reply.json().await.map_err(failure)
}

/// An error in the provider's own words.
pub fn refusal(code: impl Display, description: &str) -> Error {
    let said = format!("{code}: {description}");
    let said = limits::clip(said.trim_end_matches([':', ' ']), ERROR_BYTES);
    Error::Forbidden(format!("the identity provider refused: {said}"))
}

fn failure(error: impl std::error::Error + 'static) -> Error {
    let causes = successors(Some(&error as &dyn std::error::Error), |error| error.source());
    unusable(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
}

fn unusable(why: impl Display) -> Error {
    Error::Unreachable(format!("the identity provider's answer cannot be used: {why}"))
}
