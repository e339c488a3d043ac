//! The directory through which a runner and its host's hook talk without the server.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use byleave_hosts::Host;
use byleave_proto::v1::UsageReport;
use serde::{Deserialize, Serialize};

use super::Home;

const CONTEXT: &str = "context";
const ATTACHED: &str = "attached";
const LAST_EVENT: &str = "last-event";

/// What the hook leaves when the host reports that a turn's session has started.
#[derive(Serialize, Deserialize)]
pub struct Attached {
    /// The host's id for the conversation.
    pub conversation: String,
    /// The file in which the host keeps it.
    pub transcript: String,
    /// The model, if the host names it.
    pub model: String,
    /// The config directory that the host really uses.
    pub config_dir: PathBuf,
    /// The host's executable.
    pub executable: PathBuf,
}

/// One session's directory.
pub struct LaunchDir(PathBuf);

impl LaunchDir {
    /// The directory of this session.
    pub fn of(home: &Home, session_id: &str) -> Self {
        Self(home.path("launches").join(session_id))
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Empties it for a turn whose hook is to give `context`.
    pub fn prepare(&self, context: &str) -> Result<()> {
        self.remove();
        let prepared =
            fs::create_dir_all(&self.0).and_then(|()| fs::write(self.0.join(CONTEXT), context));
        prepared.with_context(|| format!("cannot write in {}", self.0.display()))
    }

    /// Removes it with all that it holds.
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }

    /// Leaves `attached`, and returns the context. A host that the agent starts changes nothing.
    pub fn attach(&self, attached: &Attached) -> Result<String> {
        match fs::File::create_new(self.0.join(ATTACHED)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(String::new()),
            file => serde_json::to_writer(file?, attached)?,
        }
        Ok(fs::read_to_string(self.0.join(CONTEXT))?)
    }

    /// Leaves an event that has the host's totals, for the runner to report.
    pub fn leave_usage(&self, payload: &[u8]) {
        let _ = fs::write(self.0.join(LAST_EVENT), payload);
    }

    /// The totals that were left last.
    pub fn usage(&self, host: &dyn Host) -> Option<UsageReport> {
        host.usage_report(&fs::read(self.0.join(LAST_EVENT)).ok()?)
    }

    /// What the hook left, if it has run.
    pub fn attached(&self) -> Option<Attached> {
        serde_json::from_slice(&fs::read(self.0.join(ATTACHED)).ok()?).ok()
    }
}
