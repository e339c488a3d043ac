//! Waiting for gates to change. Each watcher reads at its own pace, so none holds up another.

use std::{collections::HashSet, time::Duration};

use async_stream::try_stream;
use futures::stream::BoxStream;
use tokio::time::Instant;
use tonic::Status;

use byleave_domain::prelude::*;
use byleave_domain::{Caller, GateId, Permit, Result, limits::OFFERED_PROJECTS};
use byleave_proto::v1::{Ask, Gate, GateState, WatchGatesResponse, WatchUnappliedResponse};

use crate::{
    projects::Projects,
    store::{Filter, Store, topic},
};

pub type Stream<T> = BoxStream<'static, Result<T, Status>>;

/// The gate once it is applied, or as it stands after `timeout`.
pub async fn applied<R>(store: &Store, id: &Permit<R, GateId>, timeout: Duration) -> Result<Gate> {
    let deadline = Instant::now() + timeout;
    let mut changes = store.0.subscribe(&topic::applied(id));
    // Boxed, and the gate is dropped while waiting, so that 10,000 waiters stay small.
    let read = || Box::pin(store.reload(id));
    loop {
        match read().await? {
            gate if gate.state() == GateState::Applied => return Ok(gate),
            _ => {}
        }
        if !changes.woken_before(deadline).await {
            return read().await;
        }
    }
}

/// The open gates, unless the watcher resumes from a revision, and then every change.
pub fn gates(
    store: Store,
    projects: Projects,
    filter: Filter,
    resume_after: Option<i64>,
) -> Stream<WatchGatesResponse> {
    let topic = filter.run.as_deref().map_or_else(|| topic::ALL.into(), topic::run);
    Box::pin(try_stream! {
        let mut changes = store.0.subscribe(&topic);
        let mut revision = match resume_after {
            Some(revision) => revision,
            None => store.revision().await?,
        };
        let mut snapshot_page = resume_after.is_none().then(String::new);
        while let Some(token) = snapshot_page {
            let mut page = store.list(&filter, "open", 0, &token).await?;
            projects.offer(&mut page.items, OFFERED_PROJECTS).await;
            snapshot_page = Some(page.next_token).filter(|token| !token.is_empty());
            let cursor = if snapshot_page.is_none() { revision.to_string() } else { String::new() };
            yield WatchGatesResponse { gates: page.items, cursor, snapshot: true };
        }
        loop {
            let (mut gates, reached) = store.changes(&filter, revision).await?;
            revision = reached;
            if gates.is_empty() {
                changes.woken().await;
            } else {
                projects.offer(&mut gates, OFFERED_PROJECTS).await;
                yield WatchGatesResponse { gates, cursor: revision.to_string(), snapshot: false };
            }
        }
    })
}

/// Each settled gate that is not applied yet, once for each watcher.
pub fn unapplied(store: Store, caller: Caller) -> Stream<WatchUnappliedResponse> {
    let all = Filter::all();
    Box::pin(try_stream! {
        let mut changes = store.0.subscribe(topic::SETTLED);
        let mut sent = HashSet::new();
        loop {
            let mut pending = HashSet::new();
            let mut next_page = Some(String::new());
            while let Some(token) = next_page {
                let page = store.list(&all, "settled", 0, &token).await?;
                next_page = Some(page.next_token).filter(|token| !token.is_empty());
                for gate in page.items {
                    pending.insert(gate.answer_key());
                    if !sent.contains(&gate.answer_key()) {
                        let mut gate = store.with_details(caller.permit(gate)?).await?;
                        gate.ask = gate.ask.map(|ask| Ask { decision: ask.decision, ..Ask::default() });
                        gate.document.clear();
                        gate.agent_message.clear();
                        yield WatchUnappliedResponse { gate: Some(gate) };
                    }
                }
            }
            sent = pending;
            changes.woken().await;
        }
    })
}
