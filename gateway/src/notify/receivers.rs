//! Where notifications go.

use std::{collections::BTreeMap, path::PathBuf, process::Stdio};

use tokio::process::Command;

use super::{
    Kind,
    delivery::{TIMEOUT, Undelivered},
    notice::Notice,
    webhook::Webhook,
};

/// A destination for notifications.
#[derive(Clone)]
pub enum Receiver {
    /// A URL.
    Webhook(Webhook),
    /// This machine's desktop, through `notify-send` or `osascript` at this path.
    Desktop(PathBuf),
}

/// The names of the receivers that take this kind.
pub(super) fn wanting(receivers: &BTreeMap<String, Receiver>, kind: Kind) -> Vec<&str> {
    let wanting = receivers.iter().filter(|(_, receiver)| match receiver {
        Receiver::Webhook(webhook) => webhook.wants(kind),
        Receiver::Desktop(_) => true,
    });
    wanting.map(|(name, _)| name.as_str()).collect()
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
        let title = if notice.title.is_empty() { "byleave" } else { &notice.title };
        let mut command = Command::new(program);
        if program.ends_with("osascript") {
            let script = [
                "on run said",
                "display notification (item 1 of said) with title (item 2 of said)",
                "end run",
            ];
            command.args(script.iter().flat_map(|line| ["-e", line]));
            command.args(["--", &notice.text, title]);
        } else {
            command.args([
                "--app-name=byleave",
                "--",
                title,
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
