//! A stop that comes while a call, a question or an answer is under way.

use byleave_domain::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Event, Run, RunStatus, event::Body};

use super::Agent;
use crate::session_context::SessionContext;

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

    /// Appends `events`, and returns the run. A stop cancels the gates that it finds, so any that
    /// these open too late to be found are cancelled here.
    pub(super) async fn record_openings(
        &self,
        current: &SessionContext,
        events: Vec<Event>,
    ) -> Result<Run> {
        let opened = Vec::from_iter(events.iter().filter_map(|event| match &event.body {
            Some(Body::GateOpen(open)) => Some(open.gate_id.clone()),
            _ => None,
        }));
        let run = self.peers.append(&current.run, events).await?;
        if is_stopped(&run, &current.session.id) {
            for id in opened {
                self.peers.cancel_gate(&id.try_into()?, "the run was stopped").await?;
            }
        }
        Ok(run)
    }
}
