//! Carries out the effects of settled gates.
//!
//! Every step is idempotent by gate id and the gate is marked last. So a crash anywhere, or a
//! second gateway doing the same, still gives one project, one bind and one outcome.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::sync::{Semaphore, mpsc};
use tonic::{Code, Status};

use byleave_domain::prelude::*;
use byleave_domain::{Result, RunId, error};
use byleave_proto::v1::{
    Gate, GateSettle, MarkAppliedRequest, Outcome, OutcomeKind, WatchUnappliedRequest, event::Body,
};

use crate::{
    events::{event, gate_opened},
    kinds::{self, Effects},
    peers::Peers,
};

/// How many gates of one kind are applied at once. By kind, so that an outage stalls no other kind.
const AT_ONCE: usize = 16;
/// For each kind. Further gates stay with the gate service, which sends them again.
const MOST_PENDING: usize = 2000;
const RESTART_WATCH_AFTER: Duration = Duration::from_secs(30);

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();
const RECONNECT: ExponentialBuilder = BACKOFF.with_max_delay(Duration::from_millis(400));

/// The gates of one kind that are being applied.
struct Queue {
    pending: HashSet<(String, usize, bool)>,
    workers: Arc<Semaphore>,
}

pub async fn run(peers: &Peers) {
    let (sender, settled) = mpsc::channel(AT_ONCE);
    tokio::join!(watch(peers, sender), apply_each(peers, settled));
}

/// Passes on every unapplied gate, and does so again whenever it starts a new watch.
async fn watch(peers: &Peers, sender: mpsc::Sender<Gate>) {
    let mut last_failure = String::new();
    loop {
        let watch = || forward_unapplied(peers, &sender);
        let watching = watch.retry(RECONNECT).notify(|failure, _| {
            if let Some(failure) =
                failure.as_ref().map(Status::message).filter(|it| *it != last_failure)
            {
                tracing::warn!(failure, "answers cannot be applied for now");
                last_failure = failure.to_owned();
            }
        });
        let _ = tokio::time::timeout(RESTART_WATCH_AFTER, watching).await;
    }
}

/// Returns only when the stream fails or ends. Either is a reason to reconnect.
async fn forward_unapplied(
    peers: &Peers,
    sender: &mpsc::Sender<Gate>,
) -> Result<Infallible, Option<Status>> {
    let mut settled =
        peers.gate.gate().watch_unapplied(WatchUnappliedRequest {}).await?.into_inner();
    while let Some(next) = settled.message().await? {
        if let Some(gate) = next.gate {
            let _ = sender.send(gate).await;
        }
    }
    Err(None)
}

async fn apply_each(peers: &Peers, mut settled: mpsc::Receiver<Gate>) {
    let (mut queues, mut applying) = (HashMap::<String, Queue>::new(), FuturesUnordered::new());
    loop {
        tokio::select! {
            Some(gate) = settled.recv() => {
                let queue = queues.entry(gate.kind.clone()).or_insert_with(|| Queue {
                    pending: HashSet::new(),
                    workers: Arc::new(Semaphore::new(AT_ONCE)),
                });
                if queue.pending.len() < MOST_PENDING && queue.pending.insert(gate.answer_key()) {
                    applying.push(apply_with_retries(peers, gate, queue.workers.clone()));
                }
            }
            Some(gate) = applying.next() => {
                let key = gate.answer_key();
                queues.entry(gate.kind).and_modify(|queue| _ = queue.pending.remove(&key));
            }
            else => return,
        }
    }
}

async fn apply_with_retries(peers: &Peers, gate: Gate, workers: Arc<Semaphore>) -> Gate {
    let attempt = || async {
        let _worker = workers.acquire().await;
        apply(peers, gate.clone()).await
    };
    let mut has_warned = false;
    // A gate that has been pruned meanwhile is not tried again.
    let tried = attempt.retry(BACKOFF).when(|error| !error.is_not_found()).notify(|error, _| {
        if !std::mem::replace(&mut has_warned, true) {
            tracing::warn!(gate = gate.id, %error, "an answer cannot be applied for now");
        }
    });
    let _ = tried.await;
    gate
}

#[tracing::instrument(skip_all, fields(gate = gate.id))]
async fn apply(peers: &Peers, gate: Gate) -> Result<()> {
    let Effects { outcome, events } = match kinds::apply(peers, &gate).await.map_err(Status::from) {
        Ok(effects) => effects,
        Err(status) if is_retryable(&status) => return Err(status.into()),
        // Trying again would fail again, and would strand the waiter. For an ask this is a deny.
        Err(status) => {
            tracing::error!(error = status.message(), "an answer could not be carried out");
            let message = format!("byleave could not carry out the answer: {}.", status.message());
            if let Some(decision) = gate.ask.as_ref().and_then(|ask| ask.decision.as_ref()) {
                let _ = peers.overrule(&decision.id, &message).await;
            }
            Outcome { reprompt: false, ..kinds::outcome(OutcomeKind::Cancelled, message) }.into()
        }
    };

    let answer = gate.answer.clone().unwrap_or_default();
    let settle = GateSettle {
        gate_id: gate.id.clone(),
        options: answer.options,
        labels: gate.picked_labels(),
        by: answer.by,
        outcome: Some(outcome.clone()),
        title: gate.title.clone(),
    };
    let key = match gate.overtaken.len() {
        0 => format!("gate-settle:{}", gate.id),
        earlier => format!("gate-settle:{}:{earlier}", gate.id),
    };
    // An answer can overtake the record of its gate's opening, so that is repeated here.
    let mut journal = vec![
        gate_opened(gate.session_id(), &gate.id, &gate.kind, &gate.title),
        event(key, gate.session_id(), Body::GateSettle(settle)),
    ];
    journal.extend(events);
    // PermissionService.Decide can be called without a run, or for one that has no journal here.
    if let Some(run_id) = RunId::optional(gate.run_id()) {
        match peers.append_unchecked(&run_id, journal).await {
            Err(error) if error.is_not_found() => {}
            appended => drop(appended?),
        }
    }
    let applied =
        MarkAppliedRequest { gate_id: gate.id, answer: gate.answer, outcome: Some(outcome) };
    Ok(peers.gate.gate().mark_applied(applied).await.map(drop)?)
}

/// An outage, or a service key that an operator has yet to correct.
fn is_retryable(status: &Status) -> bool {
    error::is_transient(status) || status.code() == Code::Unauthenticated
}
