//! Has the session service count an agent's tokens, when a report has anything new.

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result};
use byleave_proto::v1::{NoteActivityRequest, UsageReport};

use super::Agent;
use crate::session_context::SessionContext;

impl Agent<'_> {
    /// Counts a report that no tool call brought.
    pub async fn report_usage(
        &self,
        current: &SessionContext,
        report: Option<UsageReport>,
    ) -> Result<()> {
        self.count_usage(current, report, false).await.map(drop)
    }

    /// Returns the session as the write left it, if there was one. For a tool call, that write is
    /// also its sign of life.
    pub(super) async fn count_usage(
        &self,
        current: &SessionContext,
        report: Option<UsageReport>,
        is_tool_call: bool,
    ) -> Result<Option<Box<SessionContext>>> {
        let SessionContext { run, session } = current;
        let is_new = |report: &UsageReport| {
            !report.models.is_empty() && report.digest() != session.report_digest
        };
        let Some(report) = report.filter(is_new) else { return Ok(None) };
        let request = NoteActivityRequest {
            run_id: run.id.clone(),
            session_id: session.id.clone(),
            usage_report: Some(report),
            only_usage: !is_tool_call,
        };
        let mut sessions = self.peers.session.session();
        let reply = Box::pin(sessions.note_activity(request)).await?.into_inner();
        let run = reply.run.ok_or_else(|| Error::missing("run"))?;
        let mut counted = SessionContext::of(&self.caller, run, &session.id)?;
        // A host's event may have named the model behind it.
        counted.session.adapter.clone_from(&session.adapter);
        Ok(Some(Box::new(counted)))
    }
}
