//! What a notification says, and who is told.

use std::{
    fmt::{self, Display},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use serde::Serialize;
use tokio::process::Command;

use byleave_domain::ASK;
use byleave_domain::prelude::*;
use byleave_evidence::text;
use byleave_proto::v1::Gate;

use super::Webhook;

pub const TIMEOUT: Duration = Duration::from_secs(10);

/// Who is told.
#[derive(Clone)]
pub enum Receiver {
    /// A URL.
    Webhook(Webhook),
    /// This machine's desktop, through `notify-send` or `osascript` at this path.
    Desktop(PathBuf),
}

/// Why a notification did not arrive.
pub enum Undelivered {
    /// The receiver wants no more.
    Gone,
    /// It wants nothing for this many seconds.
    Busy(u32),
    Failed(String),
}

impl Undelivered {
    pub fn failed(why: impl Display) -> Self {
        Self::Failed(why.to_string())
    }

    pub fn retry_after(&self) -> Option<u32> {
        match self {
            Self::Busy(seconds) => Some(*seconds),
            Self::Gone | Self::Failed(_) => None,
        }
    }
}

impl Display for Undelivered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gone => f.write_str("the receiver answered 410 Gone"),
            Self::Busy(seconds) => write!(f, "the receiver asks to wait {seconds} seconds"),
            Self::Failed(why) => f.write_str(why),
        }
    }
}

/// A gate's title can hold a command or a path, so not even that is here.
#[derive(Serialize)]
pub struct Notice {
    r#type: &'static str,
    pub gate_id: String,
    kind: String,
    run_id: String,
    project_id: String,
    owner: String,
    agent: String,
    pub text: String,
    pub url: String,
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
    pub fn escaped(&self) -> String {
        self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    }
}

impl Receiver {
    /// The time to leave between two notifications, if it takes only one at a time.
    pub(super) fn spacing_seconds(&self) -> Option<u32> {
        matches!(self, Self::Webhook(webhook) if webhook.is_slack()).then_some(1)
    }

    pub(super) async fn deliver(
        &self,
        http: &reqwest::Client,
        notice: &Notice,
    ) -> Result<(), Undelivered> {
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
