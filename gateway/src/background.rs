//! The gateway's work that no request starts.

mod applier;
mod reaper;

use crate::{access::OpenCalls, notify::Notifier, peers::Peers, retention::Retention};

pub(crate) use reaper::Reaper;

/// Carries out answers, sends notifications, and ends silent sessions and revoked tokens' calls.
pub struct Background {
    pub(crate) peers: Peers,
    pub(crate) notifier: Notifier,
    pub(crate) retention: Retention,
    pub(crate) reaper: Reaper,
    pub(crate) open_calls: OpenCalls,
}

impl Background {
    /// Works for ever, through outages of any service.
    pub async fn run(self) {
        tokio::join!(
            applier::run(&self.peers),
            self.reaper.run(),
            self.notifier.run(),
            self.retention.run(&self.peers),
            self.open_calls.watch(),
        );
    }
}
