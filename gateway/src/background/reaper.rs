//! Ends the sessions whose lease has lapsed, which cancels their gates and ends their tokens.

use std::time::Duration;

use byleave_domain::{Caller, Result};
use byleave_proto::v1::{ListLapsedSessionsRequest, RunStatus};

use crate::{access::Tokens, peers::Peers};

pub async fn run(peers: &Peers, tokens: &Tokens) {
    loop {
        if let Err(error) = reap(peers, tokens).await {
            tracing::debug!(%error, "lapsed sessions could not be ended");
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

async fn reap(peers: &Peers, tokens: &Tokens) -> Result<()> {
    let lapsed = peers.session.session().list_lapsed_sessions(ListLapsedSessionsRequest {}).await?;
    for id in lapsed.into_inner().session_ids {
        tokens.end_with(&id).await?;
        let current = peers.find_session(&Caller::system(), &id.try_into()?).await?;
        peers
            .end_session(current, RunStatus::Lost, "its runner stopped sending heartbeats", None)
            .await?;
    }
    Ok(())
}
