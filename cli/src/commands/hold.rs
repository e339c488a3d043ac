//! `byleave hold`

use anyhow::Result;
use byleave_proto::v1::HoldGateRequest;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, text};

/// Stop autopilot's countdown, so that a gate waits for a person
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave hold gate-1f8s0c4bq2mh7d9k")]
pub struct Args {
    /// The gate's id, from `byleave inbox`
    gate: String,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let request = HoldGateRequest { gate_id: client.gate_id(&args.gate).await? };
    let held = client.call(rpc!(gate.hold_gate), request).await?.gate.unwrap_or_default();
    if args.format.json {
        return json::print([("gate", json::one(&held)?)]);
    }
    output::print(&text::line(&format!("{} waits for a person.", held.id)))
}
