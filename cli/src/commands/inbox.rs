//! `byleave inbox`

use anyhow::Result;
use byleave_domain::limits::clip;
use byleave_domain::prelude::*;
use byleave_domain::records::{age, lineage};
use byleave_domain::time;
use byleave_proto::v1::ListGatesRequest;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, record, table};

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
    let now = time::now();
    let rows = gates.iter().map(|gate| {
        let agent = gate.stamp.clone().unwrap_or_default().identity();
        let options = Vec::from_iter(gate.options.iter().map(|option| option.id.as_str()));
        [
            record::short(gate.run_label()),
            gate.project_label().to_owned(),
            match gate.lineage.as_slice() {
                [] => agent,
                subagents => format!("{agent} > {}", lineage(subagents)),
            },
            age(gate.created_at, now),
            gate.id.clone(),
            clip(&options.join("|"), 30).into_owned(),
            gate.title.clone(),
        ]
    });
    let header = ["RUN", "PROJECT", "AGENT", "AGE", "GATE", "OPTIONS", "QUESTION"];
    output::print(&table(header, rows, "Nothing waits for an answer."))
}
