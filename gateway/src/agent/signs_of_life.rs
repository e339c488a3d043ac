//! Tool calls as signs of life, with at most one write a minute for a session.

use byleave_domain::time::{self, Micros, SECOND};
use byleave_proto::v1::{Call, NoteActivityRequest};
use byleave_tool_call::Tool;

use super::Agent;
use crate::session_context::SessionContext;

const LONGEST_PERIOD: Micros = 60 * SECOND;

impl Agent<'_> {
    /// Whether the record would be wrong or stale without a note of `call`.
    pub(super) fn needs_note(&self, current: &SessionContext, call: &Call) -> bool {
        // A server that an earlier turn left running also makes connections.
        if call.tool == Tool::Network.name() {
            return false;
        }
        let silent = time::after(0, self.settings.silent_seconds);
        let period = silent.map_or(LONGEST_PERIOD, |silent| LONGEST_PERIOD.min(silent / 4));
        !current.session.in_turn || time::now() - time::micros(current.run.active_at) > period
    }

    /// A failure here changes no verdict.
    pub(super) async fn note_activity(&self, current: &SessionContext) {
        let (run_id, session_id) = (current.run.id.clone(), current.session.id.clone());
        let request = NoteActivityRequest { run_id, session_id, ..Default::default() };
        if let Err(status) = self.peers.session.session().note_activity(request).await {
            tracing::debug!(error = status.message(), "a sign of life was not recorded");
        }
    }
}
