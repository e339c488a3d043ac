//! A runner's heartbeat, which renews its lease and reports on its host.

use byleave_domain::{CanAct, Result, ids, limits};
use byleave_proto::v1::{event::Body, *};

use super::{Agent, session_limits};
use crate::{accounts, events::event, session_context::SessionContext};

impl Agent<'_> {
    pub async fn heartbeat(&self, request: HeartbeatRequest) -> Result<HeartbeatResponse> {
        let SessionContext { run, session } = self.session(&request.session_id).await?.running()?;
        let events = new_events(&run, &session, &request)?;
        if !events.is_empty() {
            self.peers.append(&run, events).await?;
        }
        if let Some(observed) = &request.observed {
            accounts::check(&run.bound_project_id, &run.required_accounts, &observed.account)?;
        }
        let mut sessions = self.peers.session.session();
        sessions.renew_lease(RenewLeaseRequest { session_id: session.id }).await?;
        let request = ListControlEntriesRequest {
            run_id: run.id.clone(),
            after_seq: request.after_seq,
            wait_seconds: request.wait_seconds,
            page_size: 0,
        };
        let entries = sessions.list_control_entries(request).await?.into_inner().entries;
        // The run may have changed during the wait.
        let run = self.peers.run::<CanAct>(&self.caller, &run.into_inner().id.try_into()?).await?;
        Ok(HeartbeatResponse { entries, run: Some(run.into_inner()) })
    }
}

/// The events for what the record does not have yet.
fn new_events(run: &Run, session: &Session, request: &HeartbeatRequest) -> Result<Vec<Event>> {
    limits::check("the bytes in a name", &request.host_session_id, limits::NAME_BYTES)?;
    let mut paths =
        request.observed.iter().flat_map(session_limits::texts).chain([&request.transcript]);
    paths.try_for_each(|path| limits::check("the bytes in a path", path, limits::PATH_BYTES))?;
    let (id, transcript, dir) = (&request.host_session_id, &request.transcript, &session.cwd);
    let known = (&session.host_session_id, &session.transcript, &session.conversation_dir);
    let named = (!id.is_empty() && (id, transcript, dir) != known).then(|| {
        Body::Conversation(Conversation {
            host_session_id: id.clone(),
            transcript: transcript.clone(),
            dir: dir.clone(),
        })
    });
    let observed = request.observed.clone().filter(|_| request.observed != session.observed);
    let keyed = |(body, what): (Option<Body>, &str)| {
        Some(event(
            ids::derived(what, &[&session.id, &run.last_seq.to_string()]),
            &session.id,
            body?,
        ))
    };
    Ok([(named, "conversation"), (observed.map(Body::Observed), "observed")]
        .into_iter()
        .filter_map(keyed)
        .collect())
}
