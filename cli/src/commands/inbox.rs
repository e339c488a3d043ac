//! `byleave inbox`

use anyhow::Result;
use byleave_domain::limits::clip;
use byleave_domain::prelude::*;
use byleave_domain::records::lineage;
use byleave_proto::v1::ListGatesRequest;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, table};

/// List the gates that wait for an answer, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave inbox\n  byleave inbox --json | jq -r '.gates[].id'")]
pub struct Args {
    /// Only this run's
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let request = ListGatesRequest {
        run_id: client.run_id(args.run.as_deref()).await?,
        ..Default::default()
    };
    let gates = client.list(rpc!(gate.list_gates), request).await?;
    if args.format.json {
        return json::print([("gates", json::list(&gates)?)]);
    }
    let rows = gates.into_iter().map(|gate| {
        let stamp = gate.stamp.unwrap_or_default();
        let options: Vec<_> = gate.options.into_iter().map(|option| option.id).collect();
        [
            gate.id,
            gate.kind,
            stamp.run_id.clone(),
            stamp.bound_project_id.clone(),
            match gate.lineage.as_slice() {
                [] => stamp.identity(),
                subagents => format!("{} > {}", stamp.identity(), lineage(subagents)),
            },
            clip(&options.join("|"), 30).into_owned(),
            gate.title,
        ]
    });
    let header = ["GATE", "KIND", "RUN", "PROJECT", "AGENT", "OPTIONS", "QUESTION"];
    output::print(&table(header, rows, "Nothing waits for an answer."))
}
