//! Tells people that a gate waits. It only watches gates, so no receiver can delay a decision.

mod queue;
mod receivers;

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, future::join_all, stream};

use byleave_proto::v1::{ListGatesRequest, WatchGatesRequest};
use byleave_runtime::{Caller, Db, Error, Result};

use self::{queue::Queue, receivers::Notice};
use crate::{Settings, peers::Peers};

pub use receivers::{Receiver, Webhook};

const PAUSE: Duration = Duration::from_millis(500);
const AT_ONCE: u32 = 16;

pub struct Notifier {
    queue: Queue,
    peers: Peers,
    receivers: BTreeMap<String, Receiver>,
    public_url: String,
    http: reqwest::Client,
}

impl Notifier {
    pub fn new(db: Db, peers: &Peers, settings: &Settings) -> Result<Self> {
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build();
        Ok(Self {
            queue: Queue(db),
            peers: peers.acting_for(&Caller::system()),
            receivers: settings.receivers.clone(),
            public_url: settings.public_url.clone(),
            http: http.map_err(Error::internal)?,
        })
    }

    /// Each receiver has a loop of its own, so that one that hangs holds up no other.
    pub async fn run(&self) {
        let sending = self
            .receivers
            .iter()
            .map(|(name, receiver)| for_ever(move || self.send_due(name, receiver)));
        if !self.receivers.is_empty() {
            tokio::join!(for_ever(|| self.watch()), join_all(sending));
        }
    }

    async fn watch(&self) -> Result<()> {
        let mut batches =
            self.peers.gate.gate().watch_gates(WatchGatesRequest::default()).await?.into_inner();
        while let Some(batch) = batches.message().await? {
            self.queue.note(&batch.gates, self.receivers.keys()).await?;
        }
        Ok(())
    }

    async fn send_due(&self, name: &str, receiver: &Receiver) -> Result<()> {
        loop {
            let due = self.queue.claim(name, AT_ONCE).await?;
            if due.is_empty() {
                return Ok(());
            }
            let send = |(gate_id, attempt): (String, i64)| async move {
                let sent = self.send(receiver, &gate_id).await;
                if let Err(error) = &sent {
                    tracing::warn!(receiver = name, gate_id, attempt, %error, "a notification failed");
                }
                self.queue.finish(name, &gate_id, attempt, sent.is_ok()).await
            };
            let results: Vec<_> =
                stream::iter(due).map(send).buffer_unordered(AT_ONCE as usize).collect().await;
            results.into_iter().collect::<Result<()>>()?;
        }
    }

    async fn send(&self, receiver: &Receiver, gate_id: &str) -> Result<()> {
        // Waiting on it would renew its lease.
        let find = ListGatesRequest { id_prefix: gate_id.to_owned(), ..Default::default() };
        let Some(gate) = self.peers.gate.gate().list_gates(find).await?.into_inner().gates.pop()
        else {
            return Ok(());
        };
        receiver.deliver(&self.http, &Notice::of(&gate, &self.public_url)).await
    }
}

async fn for_ever<F: Future<Output = Result<()>>>(work: impl Fn() -> F) {
    loop {
        if let Err(error) = work().await {
            tracing::debug!(%error, "notifications cannot be sent for now");
        }
        tokio::time::sleep(PAUSE).await;
    }
}
