//! `byleave answer`

use anyhow::Result;
use byleave_proto::v1::AnswerGateRequest;
use byleave_runtime::ids;

use crate::{
    client::{Client, rpc},
    output::{self, Format, gate, json, text},
};

/// Answer a gate
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave answer gate-1f8s0c4bq2mh7d9k approve
  byleave answer ask-1f8s0c4bq2mh7d9k deny --reason \"Use the staging database\"")]
pub struct Args {
    /// The gate's id, from `byleave inbox`
    gate: String,
    /// `allow` or `deny` for an ask, `approve` or `decline` for a confirmation, else an option's id
    #[arg(required = true, value_name = "OPTION")]
    options: Vec<String>,
    /// A reason or note, which reaches the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let request = AnswerGateRequest {
        request_id: ids::request_id(),
        gate_id: args.gate,
        options: args.options,
        reason: args.reason.unwrap_or_default(),
    };
    let response = Client::admin()?.call(rpc!(gate.answer_gate), request).await?;
    let answered = response.gate.unwrap_or_default();
    if args.format.json {
        return json::print([("gate", json::one(&answered)?)]);
    }
    output::print(&gate::settlement(&answered))?;
    match answered.outcome {
        Some(outcome) => output::print(&text::block("> ", &outcome.message)),
        None => output::print("The answer is recorded; its effects are still under way."),
    }
}
