//! The gateway's work that no request starts.

mod applier;
mod reaper;

use crate::{
    access::{OpenCalls, Tokens},
    notify::Notifier,
    peers::Peers,
    retention::Retention,
};

/// Carries out answers, sends notifications, and ends silent sessions and revoked tokens' calls.
pub struct Background {
    pub(crate) peers: Peers,
    pub(crate) notifier: Notifier,
    pub(crate) retention: Retention,
    pub(crate) tokens: Tokens,
    pub(crate) open_calls: OpenCalls,
}

impl Background {
    /// Works for ever, through outages of any service.
    pub async fn run(self) {
        tokio::join!(
            applier::run(&self.peers),
            reaper::run(&self.peers, &self.tokens),
            self.notifier.run(),
            self.retention.run(&self.peers),
            self.open_calls.watch(),
        );
    }
}
