//! Posts a notification to a URL, in the form that its receiver reads.

use std::time::SystemTime;

use data_encoding::BASE64;
use hmac::{Hmac, Mac};
use http::{HeaderValue, StatusCode, header};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::json;

use byleave_domain::{Error, Result, time};

use super::{
    Kind,
    delivery::{TIMEOUT, Undelivered},
    notice::Notice,
};

/// A wrong `Retry-After` must not silence a receiver for good.
const LONGEST_PAUSE_SECONDS: u32 = 3600;

/// `[webhook.NAME]` in `config.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// Where to post.
    pub url: String,
    /// The form of the body: json, slack or ntfy.
    #[serde(default)]
    format: Format,
    /// The key that signs each delivery: any text, or `whsec_` and the key in base64. json needs one.
    secret: Option<String>,
    /// The access token of a protected ntfy topic.
    token: Option<String>,
    /// The types of notification to send, such as gate.waiting or run.lost. By default, all.
    events: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Slack,
    Ntfy,
}

impl Webhook {
    /// Refuses a `secret` or `token` that is missing or cannot be used, and unknown `events`.
    pub fn check(&self) -> Result<()> {
        let is_token =
            |token: &String| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let problem = if self.secret.is_none() && self.format == Format::Json {
            "a json webhook needs a `secret`"
        } else if self.secret.is_some() && self.key().is_none() {
            "a webhook's `secret` must not be empty, and after `whsec_` must be base64"
        } else if self.token.is_some() && self.format != Format::Ntfy {
            "only an ntfy webhook takes a `token`"
        } else if !self.token.iter().all(is_token) {
            "a webhook's `token` must be one word"
        } else if self.events.iter().flatten().any(|name| kind(name).is_none()) {
            "a webhook's `events` are gate.waiting, run.turn_finished, run.ready_for_merge, \
             run.set_up_failed, run.paused, run.failed, run.lost and budget.warning"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem.into()))
    }

    pub(super) fn wants(&self, wanted: Kind) -> bool {
        self.events.as_ref().is_none_or(|names| names.iter().any(|name| kind(name) == Some(wanted)))
    }

    pub(super) fn is_slack(&self) -> bool {
        self.format == Format::Slack
    }

    pub(super) async fn post(
        &self,
        http: &reqwest::Client,
        notice: &Notice,
    ) -> Result<(), Undelivered> {
        let request = http.post(&self.url).timeout(TIMEOUT);
        let as_json =
            |request: RequestBuilder| request.header(header::CONTENT_TYPE, "application/json");
        let (request, body) = match self.format {
            Format::Json => (as_json(request), json!(notice).to_string()),
            Format::Slack => {
                let text =
                    format!("{}: <{}|open the {}>", notice.escaped(), notice.url, notice.page());
                (as_json(request), json!({"text": text}).to_string())
            }
            Format::Ntfy => {
                let request = request.header("title", "byleave").header("click", &notice.url);
                (self.token.iter().fold(request, RequestBuilder::bearer_auth), notice.text.clone())
            }
        };
        let reply = self.sign(request, &notice.id, &body)?.body(body).send().await;
        // A webhook's URL is often its secret.
        let reply = reply.map_err(|error| Undelivered::failed(error.without_url()))?;
        match (reply.status(), reply.headers().get(header::RETRY_AFTER).and_then(seconds)) {
            (status, _) if status.is_success() => Ok(()),
            (StatusCode::GONE, _) => Err(Undelivered::Gone),
            (_, Some(seconds)) => Err(Undelivered::Busy(seconds)),
            (status, None) => Err(Undelivered::Failed(format!("the receiver answered {status}"))),
        }
    }

    /// The key, unless the secret is missing, empty or only looks like base64.
    fn key(&self) -> Option<Vec<u8>> {
        let secret = self.secret.as_ref()?;
        let key = match secret.strip_prefix("whsec_") {
            Some(encoded) => BASE64.decode(encoded.as_bytes()).ok()?,
            None => secret.clone().into_bytes(),
        };
        (!key.is_empty()).then_some(key)
    }

    /// As the Standard Webhooks specification has it.
    fn sign(
        &self,
        request: RequestBuilder,
        id: &str,
        body: &str,
    ) -> Result<RequestBuilder, Undelivered> {
        let timestamp = time::now() / time::SECOND;
        let request = request.header("webhook-id", id).header("webhook-timestamp", timestamp);
        let Some(key) = self.key() else { return Ok(request) };
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).map_err(Undelivered::failed)?;
        let mac = mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize();
        Ok(request.header("webhook-signature", format!("v1,{}", BASE64.encode(&mac.into_bytes()))))
    }
}

fn kind(name: &str) -> Option<Kind> {
    serde_json::from_value(name.into()).ok()
}

/// `Retry-After` is a number of seconds or a date.
fn seconds(retry_after: &HeaderValue) -> Option<u32> {
    let text = retry_after.to_str().ok()?;
    let until_date = || {
        let left = httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now());
        Some(left.map_or(0, |left| left.as_secs() + 1))
    };
    let seconds = text.parse().ok().or_else(until_date)?;
    Some(u32::try_from(seconds).unwrap_or(u32::MAX).min(LONGEST_PAUSE_SECONDS))
}
