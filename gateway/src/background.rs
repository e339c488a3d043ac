//! The gateway's work that no request starts.

mod applier;
mod reaper;

use byleave_runtime::Caller;

use crate::{notify::Notifier, peers::Peers, retention::Retention};

/// Carries out answers, sends notifications, and ends the sessions whose runner went silent.
pub struct Background {
    peers: Peers,
    notifier: Notifier,
    retention: Retention,
}

impl Background {
    pub(crate) fn new(peers: &Peers, notifier: Notifier, retention: Retention) -> Self {
        Self { peers: peers.acting_for(&Caller::system()), notifier, retention }
    }

    /// Works for ever, through outages of any service.
    pub async fn run(self) {
        tokio::join!(
            applier::run(&self.peers),
            reaper::run(&self.peers),
            self.notifier.run(),
            self.retention.run(&self.peers)
        );
    }
}
