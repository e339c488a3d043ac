//! Finds or starts the session of a conversation that a person started, with no runner.

use byleave_domain::{Result, ids, limits};
use byleave_hosts::{EventKind, HostEvent};
use byleave_proto::v1::{
    HandleHostEventRequest, NeedFacts, Process, RunStatus, StartSessionRequest,
};

use super::{Agent, placing::Origin};
use crate::session_context::SessionContext;

impl Agent<'_> {
    /// The id of a conversation's session. It is derived, so that racing hooks agree on it.
    pub(super) fn host_session(&self, machine: &str, host: &str, conversation: &str) -> String {
        ids::derived("ses", &[&self.caller.owner, machine, host, conversation])
    }

    /// The session of a conversation that no runner drives, started or resumed if need be.
    pub(super) async fn session_without_runner(
        &self,
        request: &mut HandleHostEventRequest,
        event: &HostEvent,
        keep: &mut String,
    ) -> Result<Result<SessionContext, NeedFacts>> {
        let machine = self.disk.machine(request.machine.clone())?;
        let id = self.host_session(&machine.id, &request.host, &event.host_session_id);
        let model = limits::clip(&event.model, limits::NAME_BYTES / 4).into_owned();
        let opens = matches!(event.kind, EventKind::SessionStart | EventKind::Prompt { .. });
        let known = match self.session(&id).await {
            Err(error) if error.is_not_found() => None,
            found => Some(found?),
        };
        let mut current = match known {
            // After a stop, only the person's prompt starts it again. A host also reports a start
            // when it compacts or reloads by itself.
            Some(current)
                if !current.has_ended()
                    || matches!(event.kind, EventKind::SessionEnd { .. })
                    || (current.session.status() == RunStatus::Stopped
                        && !event.kind.is_by_person()) =>
            {
                current
            }
            // A run keeps the facts that it starts on, and these may quote a secret from the call.
            _ if request.facts.as_ref().is_some_and(|facts| !facts.rules_digest.is_empty()) => {
                return Ok(Err(NeedFacts { start_over: true, ..NeedFacts::default() }));
            }
            ended => {
                let kept = request.can_keep && opens;
                // If the start was missed, what the first prompt finds is from before the session.
                if let Some(report) = &mut request.usage_report {
                    report.is_baseline |= opens;
                }
                let mut adapter = request.adapter.clone().unwrap_or_default();
                if !model.is_empty() {
                    adapter.model.clone_from(&model);
                }
                let start = StartSessionRequest {
                    cwd: event.cwd.clone(),
                    adapter: Some(adapter),
                    host: request.host.clone(),
                    host_session_id: event.host_session_id.clone(),
                    machine: Some(machine),
                    facts: request.facts.clone(),
                    lease_seconds: if kept { request.lease_seconds } else { 0 },
                    declared: request.declared.clone(),
                    observed: request.observed.clone(),
                    // Without a keeper, another host process may take the conversation over unseen.
                    process: request.process.clone().map(|host| match kept {
                        true => host,
                        false => Process { boot_id: host.boot_id, ..Process::default() },
                    }),
                    ..Default::default()
                };
                let started = match ended {
                    Some(current) => self.restart(current, start).await?,
                    None => self.start(&id, Origin::Hook, start).await?,
                };
                let Ok(current) = started else { return Ok(started) };
                if kept {
                    *keep = id;
                }
                current
            }
        };
        // A person can switch models mid-session; the stamp names the one behind this event.
        if !model.is_empty() {
            current.session.adapter.get_or_insert_default().model = model;
        }
        Ok(Ok(current))
    }
}
