//! The gateway's settings.

use std::{collections::BTreeMap, path::Path};

use crate::{
    access::{FirstTokens, oidc::Oidc},
    notify::Receiver,
    retention::Retention,
};

/// What an operator chooses.
#[derive(Clone)]
pub struct Settings {
    /// The tokens that are accepted from the start.
    pub first_tokens: FirstTokens,
    /// Seconds until an ask expires when its caller names no time. Zero means never.
    pub ask_timeout_seconds: u32,
    /// How many turns in a row may end on a block.
    pub max_rounds: u32,
    /// Seconds until a question at the end of a turn expires. Zero means never.
    pub gate_timeout_seconds: u32,
    /// How long autopilot waits for a person to answer first.
    pub autopilot_seconds: u32,
    /// If there are any, a directory outside them needs a person. `~/` is the agent's home.
    pub project_roots: Vec<String>,
    /// Where browsers reach this gateway, without a final slash.
    pub public_url: String,
    /// Who is notified of gates and runs, by name.
    pub receivers: BTreeMap<String, Receiver>,
    /// The identity provider, if people sign in through one.
    pub oidc: Option<Oidc>,
    /// How many calls it works on at once before it sheds.
    pub max_calls: usize,
    /// The pace of one tenant's calls while another's agent is at work.
    pub calls_per_second: u32,
    /// After this long a turn counts as unattended, even with a person at its terminal.
    pub unattended_seconds: u32,
    /// After this long without a sign of life, a working run is silent. Zero means never.
    pub silent_seconds: u32,
    /// Whether prompts and replies are kept.
    pub keep_text: bool,
    /// How long records are kept.
    pub retention: Retention,
}

impl Settings {
    /// Whether `project_roots` is empty or holds `path`, on a machine with this home directory.
    pub(crate) fn is_in_project_roots(&self, path: &str, home: &str) -> bool {
        let (path, home) = (Path::new(path), Path::new(home));
        let holds = |root: &String| match Path::new(root).strip_prefix("~") {
            Ok(rest) => home.is_absolute() && path.starts_with(home.join(rest)),
            Err(_) => path.starts_with(root),
        };
        self.project_roots.is_empty() || self.project_roots.iter().any(holds)
    }
}
