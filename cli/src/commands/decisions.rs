//! `byleave decisions`

use anyhow::Result;
use byleave_proto::v1::ListDecisionsRequest;

use crate::{
    client::{Client, rpc},
    output::{self, Format, json, record},
};

/// List the verdicts on tool calls, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave decisions --run run-1f8s0c4bq2mh7d9k")]
pub struct Args {
    /// Only this run's
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let request =
        ListDecisionsRequest { run_id: args.run.unwrap_or_default(), ..Default::default() };
    let decisions = Client::admin()?.list(rpc!(permission.list_decisions), request).await?;
    if args.format.json {
        return json::print([("decisions", json::list(&decisions)?)]);
    }
    output::print(&record::decisions(&decisions))
}
