//! Tells people that a gate waits, or that a run needs them. It works from a queue, so no receiver
//! can delay an agent.

mod delivery;
mod kind;
mod notice;
mod outbox;
mod queue;
mod receivers;
mod webhook;

use std::{collections::BTreeMap, ops::ControlFlow, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use futures::future::join_all;

use byleave_db::Db;
use byleave_domain::{Caller, Error, Result};
use byleave_proto::v1::{GetRunRequest, ListEventsRequest, ListGatesRequest, WatchGatesRequest};

use self::{delivery::Undelivered, notice::Notice, queue::Queue};
use crate::peers::Peers;

pub use kind::Kind;
pub use outbox::Outbox;
pub use receivers::Receiver;
pub use webhook::Webhook;

const PERIOD: Duration = Duration::from_millis(500);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();
const AT_ONCE: u32 = 16;

pub struct Notifier {
    queue: Queue,
    peers: Peers,
    receivers: BTreeMap<String, Receiver>,
    public_url: String,
    http: reqwest::Client,
}

impl Notifier {
    pub fn new(
        db: Db,
        peers: &Peers,
        receivers: BTreeMap<String, Receiver>,
        public_url: String,
    ) -> Result<Self> {
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build();
        Ok(Self {
            queue: Queue(db),
            peers: peers.acting_for(&Caller::system()),
            receivers,
            public_url,
            http: http.map_err(Error::internal)?,
        })
    }

    /// Each receiver has a loop of its own, so that one that hangs holds up no other.
    pub async fn run(&self) {
        let sending = self
            .receivers
            .iter()
            .map(|(name, receiver)| repeat(move || self.send_due(name, receiver)));
        if !self.receivers.is_empty() {
            tokio::join!(repeat(|| self.watch()), join_all(sending), self.tidy());
        }
    }

    async fn tidy(&self) {
        loop {
            if let Err(error) = self.queue.forget_old_events().await {
                tracing::debug!(%error, "old notifications could not be deleted");
            }
            tokio::time::sleep(Duration::from_secs(3600)).await;
        }
    }

    async fn watch(&self) -> Result<ControlFlow<()>> {
        let receivers = receivers::wanting(&self.receivers, Kind::GateWaiting);
        let mut batches =
            self.peers.gate.gate().watch_gates(WatchGatesRequest::default()).await?.into_inner();
        while let Some(batch) = batches.message().await? {
            self.queue.note(&batch.gates, &receivers).await?;
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn send_due(&self, name: &str, receiver: &Receiver) -> Result<ControlFlow<()>> {
        let spacing = receiver.spacing_seconds();
        loop {
            let due = self.queue.due(name, if spacing.is_some() { 1 } else { AT_ONCE }).await?;
            if due.is_empty() || (spacing.is_some() && !self.queue.take_turn(name).await?) {
                return Ok(ControlFlow::Continue(()));
            }
            let claimed = self.queue.claim(name, due).await?;
            let attempts =
                claimed.iter().map(|(id, attempt)| self.attempt(name, receiver, id, *attempt));
            let outcomes = join_all(attempts).await.into_iter().collect::<Result<Vec<_>>>()?;
            let delays = outcomes.iter().flatten().filter_map(Undelivered::retry_after);
            if let Some(seconds) = delays.chain(spacing).max() {
                self.queue.pause(name, seconds).await?;
            }
            if outcomes.iter().any(|outcome| matches!(outcome, Some(Undelivered::Gone))) {
                tracing::error!(receiver = name, "it is gone, and gets nothing until a restart");
                return Ok(ControlFlow::Break(()));
            }
        }
    }

    /// Tries once and records that. Returns what went wrong at the receiver, if anything.
    async fn attempt(
        &self,
        name: &str,
        receiver: &Receiver,
        id: &str,
        attempt: i64,
    ) -> Result<Option<Undelivered>> {
        let failure = self.send(receiver, id).await.err();
        if let Some(error) = &failure {
            tracing::warn!(receiver = name, about = id, attempt, %error, "a notification failed");
        }
        let delay = failure.as_ref().and_then(Undelivered::retry_after).unwrap_or_default();
        self.queue.finish(name, id, attempt, failure.as_ref().map(|_| delay)).await?;
        Ok(failure)
    }

    async fn send(&self, receiver: &Receiver, id: &str) -> Result<(), Undelivered> {
        let notice = match queue::event_of(id) {
            Some((run_id, key)) => self.about_event(run_id, key).await,
            None => self.about_gate(id).await,
        };
        match notice.map_err(Undelivered::failed)? {
            Some(notice) => receiver.deliver(&self.http, &notice).await,
            None => Ok(()),
        }
    }

    async fn about_gate(&self, gate_id: &str) -> Result<Option<Notice>> {
        // A list leaves out the evidence, and a gate that has been settled.
        let find = ListGatesRequest { id_prefix: gate_id.to_owned(), ..Default::default() };
        let found = self.peers.gate.gate().list_gates(find).await?.into_inner().gates.pop();
        Ok(found.map(|gate| Notice::of_gate(&gate, &self.public_url)))
    }

    async fn about_event(&self, run_id: &str, key: &str) -> Result<Option<Notice>> {
        let (run_id, mut sessions) = (run_id.to_owned(), self.peers.session.session());
        let find =
            ListEventsRequest { run_id: run_id.clone(), key: key.to_owned(), ..Default::default() };
        let found = sessions.list_events(find).await?.into_inner().events.pop();
        let event = found.ok_or_else(|| Error::not_found("event", key))?;
        let run = sessions.get_run(GetRunRequest { run_id, ..Default::default() }).await?;
        Ok(run.into_inner().run.and_then(|run| Notice::of_event(&run, &event, &self.public_url)))
    }
}

/// Does `work` periodically until it returns `Break`, and retries its failures.
async fn repeat<F: Future<Output = Result<ControlFlow<()>>>>(work: impl Fn() -> F) {
    let log = |error: &Error, _| tracing::debug!(%error, "notifications cannot be sent for now");
    while let Ok(ControlFlow::Continue(())) = (&work).retry(BACKOFF).notify(log).await {
        tokio::time::sleep(PERIOD).await;
    }
}
