//! One question to a model, in either protocol.
//!
//! The tool is offered and not forced, since some models and servers refuse `tool_choice`.

use std::{fs, time::Duration};

use reqwest::{Client, RequestBuilder, Url, redirect};
use serde::Deserialize;
use serde_json::{Value, json};

use byleave_domain::{Error, Result};
use byleave_proto::authorizer::v1::{AuthorizeResponse, Ruling};

use crate::{Api, Settings, prompt::Prompt};

/// Within the chain's five seconds, so that a slow endpoint counts as a failing one.
const TIMEOUT: Duration = Duration::from_millis(4500);
const TOOL: &str = "rule";
const ABOUT: &str = "Give your ruling on the tool call.";

/// Why there is no ruling. It never quotes the reply, which may quote the evidence.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("its endpoint failed: {0}")]
    Endpoint(#[from] reqwest::Error),
    #[error("the reply is neither one call of the `rule` tool nor its arguments")]
    Unreadable,
}

pub struct Model {
    client: Client,
    api: Api,
    url: Url,
    name: String,
    key: Option<String>,
}

#[derive(Deserialize)]
struct Arguments {
    ruling: String,
    #[serde(default)]
    reason: String,
}

impl Model {
    pub fn new(settings: &Settings) -> Result<Self> {
        let wrong =
            |problem: String| Error::Invalid(format!("fix the `[judge]` settings: {problem}"));
        let base = settings.url.trim_end_matches('/');
        let url = match settings.api {
            Api::OpenAi => format!("{base}/chat/completions"),
            Api::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
        };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let key = settings.api_key_file.as_ref().map(|path| {
            let key = fs::read_to_string(path)
                .map_err(|error| wrong(format!("{}: {error}", path.display())))?;
            Ok::<_, Error>(key.trim_start_matches('\u{feff}').trim().to_owned())
        });
        // A redirect would carry the key and the evidence to a place that nobody chose.
        let client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).build();
        Ok(Self {
            client: client.map_err(Error::internal)?,
            api: settings.api,
            url: url.ok_or_else(|| wrong("`url` is not an http or https URL".into()))?,
            name: settings.model.clone(),
            key: key.transpose()?,
        })
    }

    pub async fn rule(&self, prompt: &Prompt) -> Result<AuthorizeResponse, Failure> {
        let reply: Value = self.request(prompt).send().await?.error_for_status()?.json().await?;
        let Arguments { ruling, reason } =
            self.arguments(&reply).or_else(|| self.written(&reply)).ok_or(Failure::Unreadable)?;
        let ruling = match ruling.as_str() {
            "allow" => Ruling::Allow,
            "deny" => Ruling::Deny,
            "defer" => Ruling::Defer,
            _ => return Err(Failure::Unreadable),
        };
        Ok(AuthorizeResponse { ruling: ruling.into(), reason })
    }

    fn request(&self, Prompt { system, user }: &Prompt) -> RequestBuilder {
        let schema = json!({
            "type": "object",
            "properties": {
                "reason": {"type": "string", "description": "One sentence."},
                "ruling": {"type": "string", "enum": ["allow", "deny", "defer"]},
            },
            "required": ["reason", "ruling"],
        });
        let post = self.client.post(self.url.clone());
        match self.api {
            Api::OpenAi => self.key.iter().fold(post, RequestBuilder::bearer_auth).json(&json!({
                "model": self.name,
                "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
                "tools": [{"type": "function", "function": {"name": TOOL, "description": ABOUT, "parameters": schema}}],
            })),
            Api::Anthropic => {
                let post = self.key.iter().fold(post, |post, key| post.header("x-api-key", key));
                post.header("anthropic-version", "2023-06-01").json(&json!({
                    "model": self.name,
                    "max_tokens": 2000,
                    "system": system,
                    "messages": [{"role": "user", "content": user}],
                    "tools": [{"name": TOOL, "description": ABOUT, "input_schema": schema}],
                }))
            }
        }
    }

    /// The same arguments, from a reply that is nothing but their JSON.
    fn written(&self, reply: &Value) -> Option<Arguments> {
        let text = match self.api {
            Api::OpenAi => {
                let message = reply.pointer("/choices/0/message")?;
                let calls = message.get("tool_calls").and_then(Value::as_array);
                message.get("content").filter(|_| calls.is_none_or(Vec::is_empty))?
            }
            Api::Anthropic => {
                let blocks = reply.get("content")?.as_array()?.iter();
                let is_thought =
                    |block: &&Value| block.get("type").is_some_and(|kind| kind == "thinking");
                let [only] = Vec::from_iter(blocks.filter(|block| !is_thought(block)))[..] else {
                    return None;
                };
                only.get("text")?
            }
        };
        serde_json::from_str(text.as_str()?.trim().trim_start_matches("```json").trim_matches('`'))
            .ok()
    }

    /// The arguments of the reply's only tool call.
    fn arguments(&self, reply: &Value) -> Option<Arguments> {
        let calls: Vec<&Value> = match self.api {
            Api::OpenAi => {
                let calls = reply.pointer("/choices/0/message/tool_calls")?.as_array()?;
                calls.iter().filter_map(|call| call.get("function")).collect()
            }
            Api::Anthropic => {
                let blocks = reply.get("content")?.as_array()?.iter();
                blocks
                    .filter(|block| block.get("type").is_some_and(|kind| kind == "tool_use"))
                    .collect()
            }
        };
        let [call] = calls.as_slice() else { return None };
        call.get("name").filter(|name| *name == TOOL)?;
        match self.api {
            Api::OpenAi => serde_json::from_str(call.get("arguments")?.as_str()?).ok(),
            Api::Anthropic => Arguments::deserialize(call.get("input")?).ok(),
        }
    }
}
