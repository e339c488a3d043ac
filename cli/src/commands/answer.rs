//! `byleave answer`

use anyhow::{Result, bail};
use byleave_proto::v1::{AnswerGateRequest, GetGateRequest, GrantPattern, GrantScope, Remember};
use byleave_runtime::ids;

use super::values;
use crate::{
    client::{Client, rpc},
    output::{self, Format, gate, json, text},
};

/// Answer a gate
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave answer gate-1f8s0c4bq2mh7d9k approve
  byleave answer ask-1f8s0c4bq2mh7d9k deny --reason \"Use the staging database\"
  byleave answer ask-1f8s0c4bq2mh7d9k allow --remember project --pattern \"make test *\" --for 8h")]
pub struct Args {
    /// The gate's id, from `byleave inbox`
    gate: String,
    /// `allow` or `deny` for an ask, `approve` or `decline` for a confirmation, else an option's id
    #[arg(required = true, value_name = "OPTION")]
    options: Vec<String>,
    /// A reason or note, which reaches the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// With `allow`: also allow what the pattern in `byleave show` covers, from now on
    #[arg(long, value_name = "REACH")]
    remember: Option<Reach>,
    /// Remember this pattern instead; write SURFACE=PATTERN if the ask is about several surfaces
    #[arg(long, requires = "remember", allow_hyphen_values = true)]
    pattern: Vec<String>,
    /// Remember it only this long, such as 30m or 7d
    #[arg(long = "for", requires = "remember", value_name = "SPAN", value_parser = values::seconds)]
    ttl_seconds: Option<u32>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Reach {
    Run,
    Project,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let request = AnswerGateRequest {
        request_id: ids::request_id(),
        remember: remember(&client, &args).await?,
        gate_id: args.gate,
        options: args.options,
        reason: args.reason.unwrap_or_default(),
    };
    let answered = client.call(rpc!(gate.answer_gate), request).await?.gate.unwrap_or_default();
    if args.format.json {
        return json::print([("gate", json::one(&answered)?)]);
    }
    output::print(&gate::settlement(&answered))?;
    match answered.outcome {
        Some(outcome) => output::print(&text::block("> ", &outcome.message)),
        None => output::print("The answer is recorded; its effects are still under way."),
    }
}

async fn remember(client: &Client, args: &Args) -> Result<Option<Remember>> {
    let scope = match args.remember {
        None => return Ok(None),
        Some(Reach::Run) => GrantScope::Run,
        Some(Reach::Project) => GrantScope::Project,
    };
    let request = GetGateRequest { gate_id: args.gate.clone() };
    let offered =
        client.call(rpc!(gate.get_gate), request).await?.gate.unwrap_or_default().grant_patterns;
    let patterns =
        args.pattern.iter().map(|typed| edited(typed, &offered)).collect::<Result<_>>()?;
    Ok(Some(Remember { scope: scope.into(), patterns, ttl_seconds: args.ttl_seconds.unwrap_or(0) }))
}

fn edited(typed: &str, offered: &[GrantPattern]) -> Result<GrantPattern> {
    let mut surfaces: Vec<_> = offered.iter().map(|offer| offer.surface.as_str()).collect();
    surfaces.sort_unstable();
    surfaces.dedup();
    let (surface, pattern) = match (typed.split_once('='), surfaces.as_slice()) {
        (Some((surface, pattern)), _) if surfaces.contains(&surface) => (surface, pattern),
        (_, [only]) => (*only, typed),
        (_, []) => bail!("this gate cannot be remembered; answer it without --remember"),
        _ => bail!("write --pattern SURFACE=PATTERN, with one of {}", surfaces.join(", ")),
    };
    Ok(GrantPattern { surface: surface.to_owned(), pattern: pattern.to_owned() })
}
