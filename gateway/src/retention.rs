//! Deleting what is no longer to be kept, on request and by the settings.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::{Instant, sleep};

use byleave_domain::{Result, time};
use byleave_proto::v1::*;

use crate::peers::Peers;

/// One request works for about this long.
const TIME_BUDGET: Duration = Duration::from_secs(5);

const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(30))
    .with_max_delay(Duration::from_secs(300))
    .with_jitter()
    .without_max_times();

/// How many days things are kept. Zero means for ever.
#[derive(Clone, Copy)]
pub struct Retention {
    /// Prompts, replies, and the evidence of a gate once that is settled.
    pub evidence_days: u32,
    /// A run that has ended, with its gates and decisions.
    pub run_days: u32,
}

impl Retention {
    /// Prunes at the start, and then every hour.
    pub(crate) async fn run(self, peers: &Peers) {
        let before = |days: u32| {
            (days > 0)
                .then(|| time::timestamp(time::now() - i64::from(days.min(36_500)) * time::DAY))
        };
        loop {
            let request = PruneRequest {
                runs_before: before(self.run_days),
                evidence_before: before(self.evidence_days),
            };
            let attempt = || prune(peers, request);
            let pruned = attempt
                .retry(BACKOFF)
                .notify(|error, _| tracing::debug!(%error, "old records could not be pruned"))
                .await;
            let has_more = pruned.is_ok_and(|pruned| pruned.more);
            sleep(Duration::from_secs(if has_more { 1 } else { 3600 })).await;
        }
    }
}

pub async fn prune(peers: &Peers, request: PruneRequest) -> Result<PruneResponse> {
    let (started, mut pruned) = (Instant::now(), PruneResponse::default());
    let old = ForgetGatesRequest { evidence_before: request.evidence_before, ..Default::default() };
    while let some @ 1.. = peers.gate.gate().forget_gates(old.clone()).await?.into_inner().evidence
    {
        pruned.evidence += some;
        if started.elapsed() > TIME_BUDGET {
            return Ok(PruneResponse { more: true, ..pruned });
        }
    }
    let PruneRequest { evidence_before, runs_before } = request;
    let old = ForgetTextsRequest { before: evidence_before };
    while let some @ 1.. = peers.session.session().forget_texts(old).await?.into_inner().texts {
        pruned.evidence += some;
        if started.elapsed() > TIME_BUDGET {
            return Ok(PruneResponse { more: true, ..pruned });
        }
    }
    loop {
        let old = PruneDecisionsRequest { evidence_before, runs_before };
        let some = peers.permission.permission().prune_decisions(old).await?.into_inner();
        pruned.evidence += some.evidence;
        pruned.decisions += some.decisions;
        if !some.more {
            break;
        } else if started.elapsed() > TIME_BUDGET {
            return Ok(PruneResponse { more: true, ..pruned });
        }
    }
    if request.runs_before.is_none() {
        return Ok(pruned);
    }
    let inactive =
        ListRunsRequest { inactive_since: request.runs_before, page_size: 1, ..Default::default() };
    while let Some(Run { id, .. }) =
        peers.session.session().list_runs(inactive.clone()).await?.into_inner().runs.pop()
    {
        if started.elapsed() > TIME_BUDGET && pruned.runs > 0 {
            return Ok(PruneResponse { more: true, ..pruned });
        }
        let retire = RetireRunRequest { run_id: id.clone(), inactive_since: request.runs_before };
        if !peers.session.session().retire_run(retire).await?.into_inner().retired {
            continue;
        }
        // The run goes last, so that after a crash it is still there to be pruned.
        let forgotten = peers
            .permission
            .permission()
            .forget_decisions(ForgetDecisionsRequest { run_id: id.clone() })
            .await?;
        peers
            .gate
            .gate()
            .forget_gates(ForgetGatesRequest { run_id: id.clone(), evidence_before: None })
            .await?;
        peers.session.session().forget_run(ForgetRunRequest { run_id: id }).await?;
        pruned.decisions += forgotten.into_inner().decisions;
        pruned.runs += 1;
    }
    Ok(pruned)
}
