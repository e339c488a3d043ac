//! `byleave show`

use anyhow::Result;
use byleave_proto::v1::{GateState, GetGateRequest};

use byleave_client::{Client, rpc};
use byleave_domain::prelude::*;
use byleave_output::{self as output, Format, change, gate, json};
use byleave_runner::review;

/// Show one gate with everything that an answer approves
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave show gate-1f8s0c4bq2mh7d9k | less")]
pub struct Args {
    /// The gate's id, from `byleave inbox`
    gate: String,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let request = GetGateRequest { gate_id: client.gate_id(&args.gate).await? };
    let found = client.call(rpc!(gate.get_gate), request).await?.gate.unwrap_or_default();
    if args.format.json {
        return json::print([("gate", json::one(&found)?)]);
    }
    if let Some(shown) = &found.change {
        match review::recorded_files(&client, found.run_id(), shown).await {
            Ok(files) => output::print(&format!("{}\n", change::whole(&files)))?,
            Err(error) if found.state() == GateState::Open => return Err(error),
            Err(error) => output::complain(&error.to_string()),
        }
    }
    let last = match found.state() {
        GateState::Open => gate::how_to_answer(&found),
        _ => gate::settlement(&found),
    };
    output::print(&format!("{}\n{last}", gate::full(&found)))
}
