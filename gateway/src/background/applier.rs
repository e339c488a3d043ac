//! Carries out the effects of settled gates.
//!
//! Every step is idempotent by gate id and the gate is marked last. So a crash anywhere, or a
//! second gateway doing the same, still gives one project, one bind and one outcome.

use std::time::Duration;

use futures::TryStreamExt;
use tonic::{Code, Status};

use byleave_proto::v1::{
    Gate, GateSettle, MarkAppliedRequest, Outcome, OutcomeKind, WatchUnappliedRequest, event::Body,
};
use byleave_runtime::{Error, Result, error};

use crate::{
    kinds::{self, Effects},
    peers::{Peers, event, gate_opened},
};

const AT_ONCE: usize = 16;
const RETRY: Duration = Duration::from_millis(250);

pub async fn run(peers: &Peers) {
    let mut last_failure = String::new();
    loop {
        // A new watch starts with everything that is unapplied, so it also retries what failed.
        let failure = watch(peers).await.err().map(|status| status.message().to_owned());
        if let Some(failure) = failure.filter(|failure| *failure != last_failure) {
            tracing::warn!(failure, "answers cannot be applied for now");
            last_failure = failure;
        }
        tokio::time::sleep(RETRY).await;
    }
}

async fn watch(peers: &Peers) -> Result<(), Status> {
    let settled = peers.gate.gate().watch_unapplied(WatchUnappliedRequest {}).await?.into_inner();
    settled
        .try_for_each_concurrent(AT_ONCE, |next| async move {
            Ok(apply(peers, next.gate.unwrap_or_default()).await?)
        })
        .await
}

#[tracing::instrument(skip_all, fields(gate = gate.id))]
async fn apply(peers: &Peers, gate: Gate) -> Result<()> {
    let Effects { outcome, events } = match kinds::apply(peers, &gate).await.map_err(Status::from) {
        Ok(effects) => effects,
        Err(status) if may_pass(&status) => return Err(status.into()),
        // Trying again would fail again, and would strand the waiter. For an ask this is a deny.
        Err(status) => {
            tracing::error!(error = status.message(), "an answer could not be carried out");
            let message = format!("byleave could not carry out the answer: {}.", status.message());
            Outcome { reprompt: false, ..kinds::outcome(OutcomeKind::Cancelled, message) }.into()
        }
    };

    let answer = gate.answer.clone().unwrap_or_default();
    let settle = GateSettle {
        gate_id: gate.id.clone(),
        options: answer.options,
        by: answer.by,
        outcome: Some(outcome.clone()),
    };
    // An answer can overtake the record of its gate's opening, so that is repeated here.
    let mut journal = vec![
        gate_opened(gate.session_id(), &gate.id, &gate.kind, &gate.title),
        event(format!("gate-settle:{}", gate.id), gate.session_id(), Body::GateSettle(settle)),
    ];
    journal.extend(events);
    match peers.append(gate.run_id(), journal).await {
        // PermissionService.Decide can be called for a run that has no journal here.
        Err(Error::Upstream(status)) if status.code() == Code::NotFound => {}
        appended => drop(appended?),
    }
    let applied = MarkAppliedRequest { gate_id: gate.id, outcome: Some(outcome) };
    Ok(peers.gate.gate().mark_applied(applied).await.map(drop)?)
}

/// An outage, or a service key that an operator has yet to correct.
fn may_pass(status: &Status) -> bool {
    error::is_transient(status) || status.code() == Code::Unauthenticated
}
