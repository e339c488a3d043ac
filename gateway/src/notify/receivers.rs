//! What a notification says, and the forms that it is sent in.

use std::{path::PathBuf, process::Stdio, time::Duration};

use data_encoding::BASE64;
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::process::Command;

use byleave_evidence::text;
use byleave_proto::{ASK, v1::Gate};
use byleave_runtime::{Error, Result, time};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Who is told.
#[derive(Clone)]
pub enum Receiver {
    /// A URL.
    Webhook(Webhook),
    /// This machine's desktop, through `notify-send` or `osascript` at this path.
    Desktop(PathBuf),
}

/// `[webhook.NAME]` in `config.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// Where to post.
    pub url: String,
    /// The form of the body: json, slack or ntfy.
    #[serde(default)]
    format: Format,
    /// The key that signs each delivery: any text, or `whsec_` and the key in base64.
    pub secret: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Slack,
    Ntfy,
}

/// A gate's title can hold a command or a path, so not even that is here.
#[derive(Serialize)]
pub struct Notice {
    r#type: &'static str,
    gate_id: String,
    kind: String,
    run_id: String,
    project_id: String,
    owner: String,
    agent: String,
    text: String,
    url: String,
}

impl Notice {
    pub fn of(gate: &Gate, public_url: &str) -> Self {
        let stamp = gate.stamp.clone().unwrap_or_default();
        let wish = if gate.kind == ASK { "asks leave for a tool call" } else { "has a question" };
        let place =
            if stamp.bound_project_id.is_empty() { &stamp.run_id } else { &stamp.bound_project_id };
        Self {
            r#type: "gate.waiting",
            text: text::line(&format!(
                "{} {wish} in {place}, for {}",
                stamp.identity(),
                stamp.owner
            )),
            url: format!("{public_url}{}", byleave_console::card_path(&gate.id)),
            agent: stamp.identity(),
            gate_id: gate.id.clone(),
            kind: gate.kind.clone(),
            run_id: stamp.run_id,
            project_id: stamp.bound_project_id,
            owner: stamp.owner,
        }
    }

    /// For Slack and for desktops, which both read markup.
    fn escaped(&self) -> String {
        self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    }
}

impl Receiver {
    pub(super) async fn deliver(&self, http: &reqwest::Client, notice: &Notice) -> Result<()> {
        let program = match self {
            Self::Webhook(webhook) => return webhook.post(http, notice).await,
            Self::Desktop(program) => program,
        };
        let mut command = Command::new(program);
        if program.ends_with("osascript") {
            let script = [
                "on run said",
                r#"display notification (item 1 of said) with title "byleave""#,
                "end run",
            ];
            command.args(script.iter().flat_map(|line| ["-e", line])).args(["--", &notice.text]);
        } else {
            command.args([
                "--app-name=byleave",
                "--",
                "byleave",
                &format!("{}\n{}", notice.escaped(), notice.url),
            ]);
        }
        // Without a desktop there is nobody to try again for.
        let shown = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .status();
        let _ = tokio::time::timeout(TIMEOUT, shown).await;
        Ok(())
    }
}

impl Webhook {
    async fn post(&self, http: &reqwest::Client, notice: &Notice) -> Result<()> {
        let request = http.post(&self.url).timeout(TIMEOUT);
        let as_json = |body: serde_json::Value| {
            (vec![("content-type", "application/json")], body.to_string())
        };
        let (headers, body) = match self.format {
            Format::Json => as_json(json!(notice)),
            Format::Slack => as_json(
                json!({"text": format!("{}: <{}|open the card>", notice.escaped(), notice.url)}),
            ),
            Format::Ntfy => {
                (vec![("title", "byleave"), ("click", notice.url.as_str())], notice.text.clone())
            }
        };
        let timestamp = (time::now() / time::SECOND).to_string();
        let signature = self.sign(&format!("{}.{timestamp}.{body}", notice.gate_id))?;
        let signed = [
            ("webhook-id", &*notice.gate_id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &signature),
        ];
        let request = headers
            .into_iter()
            .chain(signed)
            .fold(request, |request, (name, value)| request.header(name, value));
        // A webhook's URL is often its secret.
        match request
            .body(body)
            .send()
            .await
            .map_err(|error| Error::Unreachable(error.without_url().to_string()))?
            .status()
        {
            status if status.is_success() => Ok(()),
            status => Err(Error::Unreachable(format!("the receiver answered {status}"))),
        }
    }

    /// The key, unless the secret is empty or only looks like base64.
    pub fn key(&self) -> Option<Vec<u8>> {
        let key = match self.secret.strip_prefix("whsec_") {
            Some(encoded) => BASE64.decode(encoded.as_bytes()).ok()?,
            None => self.secret.clone().into_bytes(),
        };
        (!key.is_empty()).then_some(key)
    }

    /// As the Standard Webhooks specification has it.
    fn sign(&self, content: &str) -> Result<String> {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&self.key().unwrap_or_default());
        let mac = mac.map_err(Error::internal)?.chain_update(content);
        Ok(format!("v1,{}", BASE64.encode(&mac.finalize().into_bytes())))
    }
}
