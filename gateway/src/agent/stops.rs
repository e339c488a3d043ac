//! A stop that comes while a call, a question or an answer is under way.

use byleave_domain::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Run, RunStatus};

use super::Agent;

/// The message for the agent of a stopped run.
pub const STOPPED: &str = "The user has stopped this run. End your turn.";

/// Whether a session of `run` has been stopped.
pub fn is_stopped(run: &Run, session_id: &str) -> bool {
    run.session(session_id).is_some_and(|session| session.status() == RunStatus::Stopped)
}

impl Agent<'_> {
    /// Reads the run again to see whether the session has been stopped.
    pub(super) async fn has_been_stopped(&self, session_id: &str) -> Result<bool> {
        match self.session(session_id).await {
            Err(error) if error.is_not_found() || session_id.is_empty() => Ok(false),
            current => Ok(is_stopped(&current?.run, session_id)),
        }
    }

    /// A stop cancels the gates that it finds, and this one opened too late to be found.
    pub(super) async fn cancel_late_gate(&self, gate_id: &str) -> Result<()> {
        self.peers.cancel_gate(&gate_id.try_into()?, "the run was stopped").await
    }
}
