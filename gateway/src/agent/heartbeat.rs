//! A runner's sign of life, and what it has learnt of its host.

use byleave_domain::prelude::*;
use byleave_domain::{Result, ids, limits};
use byleave_proto::v1::{event::Body, *};

use super::{Agent, sessions};
use crate::{
    accounts,
    peers::{SessionContext, event},
};

impl Agent<'_> {
    pub async fn heartbeat(&self, request: HeartbeatRequest) -> Result<HeartbeatResponse> {
        let SessionContext { run, session } = self.session(&request.session_id).await?.running()?;
        let news = news(&run, &session, &request)?;
        if !news.is_empty() {
            self.peers.append(&run.id, news).await?;
        }
        if let Some(observed) = &request.observed {
            accounts::check(&run.bound_project_id, &run.required_accounts, &observed.account)?;
        }
        let mut sessions = self.peers.session.session();
        sessions.renew_lease(RenewLeaseRequest { session_id: session.id }).await?;
        let news = ListControlEntriesRequest {
            run_id: run.id.clone(),
            after_seq: request.after_seq,
            wait_seconds: request.wait_seconds,
            page_size: 0,
        };
        let entries = sessions.list_control_entries(news).await?.into_inner().entries;
        Ok(HeartbeatResponse { entries, run: Some(self.peers.run(&run.id).await?) })
    }
}

/// The events for what the record does not have yet.
fn news(run: &Run, session: &Session, request: &HeartbeatRequest) -> Result<Vec<Event>> {
    limits::check("the bytes in a name", &request.host_session_id, limits::NAME_BYTES)?;
    let mut paths = request.observed.iter().flat_map(sessions::texts).chain([&request.transcript]);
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
