//! `byleave prune`

use anyhow::Result;
use byleave_domain::time;
use byleave_proto::v1::{PruneRequest, PruneResponse};
use prost_types::Timestamp;

use super::values;
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json};

/// Delete old runs, or only old evidence
///
/// A run goes with its decisions and snapshots. This works on a full disk.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave prune --older-than 90d\n  byleave prune --older-than 7d --evidence-only"
)]
pub struct Args {
    /// Runs that have ended, prompts, replies and settled gates' evidence, from before then: a date, or a span such as 90d
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    older_than: Timestamp,
    /// Keep the runs, and their snapshots
    #[arg(long)]
    evidence_only: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let request = PruneRequest {
        evidence_before: Some(args.older_than),
        runs_before: (!args.evidence_only).then_some(args.older_than),
    };
    let (client, mut all) = (Client::admin()?, PruneResponse { more: true, ..Default::default() });
    // They are this machine's own, so they go first, and whatever the server says.
    let snapshots = request
        .runs_before
        .map_or(Ok(0), |before| byleave_undo::prune(client.home(), time::micros(Some(before))));
    while all.more {
        let some = client.call(rpc!(gateway.prune), request).await?;
        all = PruneResponse {
            runs: all.runs + some.runs,
            decisions: all.decisions + some.decisions,
            evidence: all.evidence + some.evidence,
            more: some.more,
        };
    }
    let PruneResponse { runs, decisions, evidence, .. } = all;
    let snapshots = snapshots?;
    if args.format.json {
        return json::print([
            ("runs", runs.into()),
            ("decisions", decisions.into()),
            ("evidence", evidence.into()),
            ("snapshots", snapshots.into()),
        ]);
    }
    output::print(&format!(
        "Deleted {runs} runs, {decisions} decisions, the evidence of {evidence} gates, decisions and turns, and the snapshots of {snapshots} runs."
    ))
}
