//! Ends the sessions whose runner or host is gone, which cancels their gates and ends their tokens.

use std::time::Duration;

use byleave_disk::process;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Result};
use byleave_proto::v1::{ListLapsedSessionsRequest, ListRunsRequest, RunStatus};

use crate::{access::Tokens, notify::Outbox, peers::Peers};

/// How long a server's start may take over dead sessions. Leases end those that are left.
const AT_START: Duration = Duration::from_secs(2);

pub struct Reaper {
    pub peers: Peers,
    pub tokens: Tokens,
    pub outbox: Outbox,
}

impl Reaper {
    /// Ends each session whose lease lapses.
    pub async fn run(&self) {
        loop {
            if let Err(error) = self.end_lapsed().await {
                tracing::debug!(%error, "lapsed sessions could not be ended");
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    /// A lease has its grace after a restart. A process on the server's own machine needs none.
    pub async fn check_processes(&self, machine_id: &str) {
        if let Ok(Err(error)) = tokio::time::timeout(AT_START, self.end_dead(machine_id)).await {
            tracing::warn!(%error, "dead sessions could not be ended");
        }
    }

    async fn end_lapsed(&self) -> Result<()> {
        let mut sessions = self.peers.session.session();
        let lapsed = sessions.list_lapsed_sessions(ListLapsedSessionsRequest {}).await?;
        for id in lapsed.into_inner().session_ids {
            self.lose(&id, "its runner stopped sending heartbeats").await?;
        }
        Ok(())
    }

    async fn end_dead(&self, machine_id: &str) -> Result<()> {
        let mut request = ListRunsRequest { live: true, ..Default::default() };
        loop {
            let page = self.peers.session.session().list_runs(request.clone()).await?.into_inner();
            for run in page.runs.iter().filter(|run| run.machine_id() == machine_id) {
                for session in Vec::from_iter(run.running_sessions()) {
                    if let Some(reason) = session.process.as_ref().and_then(process::why_gone) {
                        self.lose(&session.id, reason).await?;
                    }
                }
            }
            if page.next_page_token.is_empty() {
                return Ok(());
            }
            request.page_token = page.next_page_token;
        }
    }

    async fn lose(&self, session_id: &str, reason: &str) -> Result<()> {
        self.tokens.end_with(session_id).await?;
        let current = self.peers.find_session(&Caller::system(), &session_id.try_into()?).await?;
        self.outbox.announce_end(&current, RunStatus::Lost).await;
        self.peers.end_session(current, RunStatus::Lost, reason, None).await.map(drop)
    }
}
