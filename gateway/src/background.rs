//! The gateway's work that no request starts.

mod applier;
mod reaper;

use byleave_runtime::Caller;

use crate::peers::Peers;

/// Carries out answers, and ends the sessions whose runner went silent.
pub struct Background {
    peers: Peers,
}

impl Background {
    pub(crate) fn new(peers: &Peers) -> Self {
        Self { peers: peers.acting_for(&Caller::system()) }
    }

    /// Works for ever, through outages of any service.
    pub async fn run(self) {
        tokio::join!(applier::run(&self.peers), reaper::run(&self.peers));
    }
}
