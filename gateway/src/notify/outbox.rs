//! Queues the notifications about runs.
//!
//! Each is queued before its event is recorded, and sent once the journal has that event. So a crash
//! in between neither loses one nor tells of something that did not happen.

use std::{collections::BTreeMap, sync::Arc};

use byleave_db::Db;
use byleave_proto::v1::RunStatus;

use super::{Kind, Receiver, queue::Queue, receivers::wanting};
use crate::{events::session_end_key, session_context::SessionContext};

#[derive(Clone)]
pub struct Outbox {
    queue: Queue,
    receivers: Arc<BTreeMap<String, Receiver>>,
}

impl Outbox {
    pub fn new(db: Db, receivers: BTreeMap<String, Receiver>) -> Self {
        Self { queue: Queue(db), receivers: Arc::new(receivers) }
    }

    /// Tells of the event that is about to be recorded under `key`. A failure holds up no agent.
    pub async fn announce(&self, kind: Kind, run_id: &str, key: &str) {
        self.queue_for(wanting(&self.receivers, kind), run_id, key).await;
    }

    /// The same for work that is ready. Whoever hears of its card is not told twice.
    pub async fn announce_ready(&self, run_id: &str, key: &str, has_card: bool) {
        let (mut receivers, of_cards) = (
            wanting(&self.receivers, Kind::ReadyForMerge),
            wanting(&self.receivers, Kind::GateWaiting),
        );
        receivers.retain(|name| !has_card || !of_cards.contains(name));
        self.queue_for(receivers, run_id, key).await;
    }

    async fn queue_for(&self, receivers: Vec<&str>, run_id: &str, key: &str) {
        for receiver in receivers {
            if let Err(error) = self.queue.add_event(run_id, key, receiver).await {
                tracing::warn!(receiver, run_id, %error, "a notification could not be queued");
            }
        }
    }

    /// The same for a session's end. A person who closes an idle host has lost nothing.
    pub async fn announce_end(&self, current: &SessionContext, status: RunStatus) {
        let SessionContext { run, session } = current;
        let was_busy = session.driven || session.in_turn || !run.open_gate_ids.is_empty();
        if let Some(kind) = Kind::of_end(status).filter(|_| was_busy && !current.has_ended()) {
            self.announce(kind, &run.id, &session_end_key(session)).await;
        }
    }
}
