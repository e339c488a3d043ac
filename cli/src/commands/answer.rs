//! `byleave answer`

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use byleave_domain::MERGE;
use byleave_domain::ids;
use byleave_domain::prelude::*;
use byleave_proto::v1::Review;
use byleave_proto::v1::{
    AnswerGateRequest, Gate, GetGateRequest, GrantPattern, GrantScope, Remember,
};
use tokio::time::{Instant, sleep};

use super::values;
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, decision, gate, json, text};

const ONLY_ONCE: &str = "this gate cannot be remembered; answer it without --remember";

const MERGE_TIME: Duration = Duration::from_secs(20);

/// Answer one gate, or several alike
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave answer gate-1f8s0c4bq2mh7d9k approve
  byleave answer ask-1f8s0c4bq2mh7d9k,ask-0c4bq2mh7d9k1f8s allow
  byleave answer ask-1f8s0c4bq2mh7d9k deny --reason \"Use the staging database\"
  byleave answer ask-1f8s0c4bq2mh7d9k allow --remember project --pattern \"make test *\" --for 8h")]
pub struct Args {
    /// The gate's id, from `byleave inbox`, or several with commas between them
    gate: String,
    /// `allow` or `deny` for an ask, `approve` or `decline` for a confirmation, else an option's id
    #[arg(required_unless_present = "none", value_name = "OPTION")]
    options: Vec<String>,
    /// Pick nothing, where several options may be picked
    #[arg(long, conflicts_with = "options")]
    none: bool,
    /// A reason or note, which reaches the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// With `allow`: also allow what the pattern in `byleave show` covers, from now on
    #[arg(long, value_name = "REACH")]
    remember: Option<Reach>,
    /// Remember this pattern instead; write SURFACE=PATTERN if the ask is about several surfaces
    #[arg(long, requires = "remember", allow_hyphen_values = true)]
    pattern: Vec<String>,
    /// Remember the offered patterns except this one
    #[arg(
        long,
        requires = "remember",
        conflicts_with = "pattern",
        allow_hyphen_values = true,
        value_name = "PATTERN"
    )]
    without: Vec<String>,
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
    let (mut answered, mut failures) = (Vec::new(), Vec::new());
    // Each gate stands alone, so one that is gone does not keep the others waiting.
    for gate_id in args.gate.split(',').map(str::trim) {
        match answer(&client, &args, gate_id).await {
            Ok(gate) => answered.push(gate),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    match answered.first() {
        Some(first) if args.format.json => {
            json::print([("gate", json::one(first)?), ("gates", json::list(&answered)?)])?
        }
        _ => answered.iter().try_for_each(report)?,
    }
    for warning in answered.iter().flat_map(Gate::warnings) {
        output::complain(&format!("warning: {warning}"));
    }
    for gate in answered.iter().filter(|gate| gate.kind == MERGE && args.options == [MERGE]) {
        match merged(&client, gate).await {
            Ok(_) if args.format.json => {}
            Ok(review) => output::print(&text::line(&review.sentence()))?,
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), failures.join("; "));
    Ok(())
}

/// Waits until the run's runner has carried out an approved merge.
async fn merged(client: &Client, gate: &Gate) -> Result<Review> {
    let (id, deadline) = (gate.run_id(), Instant::now() + MERGE_TIME);
    loop {
        let run = client.run(id).await?;
        if let Some(review) = run.review {
            return Ok(review);
        }
        if let Some(next) = run.open_gate_ids.iter().find(|open| **open != gate.id) {
            bail!("it was not merged; `byleave show {next}` says why");
        }
        ensure!(
            run.is_live() && Instant::now() < deadline,
            "its runner has not merged it; `byleave merge {id}` does so on the run's machine"
        );
        sleep(Duration::from_millis(100)).await;
    }
}

async fn answer(client: &Client, args: &Args, typed: &str) -> Result<Gate> {
    let gate_id = &client.gate_id(typed).await?;
    let request = AnswerGateRequest {
        request_id: ids::request_id(),
        remember: remember(client, args, gate_id).await?,
        gate_id: gate_id.to_owned(),
        options: args.options.clone(),
        reason: args.reason.clone().unwrap_or_default(),
    };
    Ok(client.call(rpc!(gate.answer_gate), request).await?.gate.unwrap_or_default())
}

fn report(answered: &Gate) -> Result<()> {
    output::print(&gate::settlement(answered))?;
    match &answered.outcome {
        Some(outcome) => output::print(&text::block("> ", &outcome.message)),
        None => output::print("The answer is recorded; its effects are still under way."),
    }
}

async fn remember(client: &Client, args: &Args, gate_id: &str) -> Result<Option<Remember>> {
    let scope = match args.remember {
        None => return Ok(None),
        Some(Reach::Run) => GrantScope::Run,
        Some(Reach::Project) => GrantScope::Project,
    };
    let request = GetGateRequest { gate_id: gate_id.to_owned() };
    let offered =
        client.call(rpc!(gate.get_gate), request).await?.gate.unwrap_or_default().grant_patterns;
    let patterns = chosen(args, offered)?;
    Ok(Some(Remember { scope: scope.into(), patterns, ttl_seconds: args.ttl_seconds.unwrap_or(0) }))
}

/// The patterns to remember. None stands for all those offered.
fn chosen(args: &Args, mut offered: Vec<GrantPattern>) -> Result<Vec<GrantPattern>> {
    if args.without.is_empty() {
        let each = args.pattern.iter().map(|typed| edited(typed, &offered));
        return Ok(each.collect::<Result<Vec<_>>>()?.concat());
    }
    if let Some(unknown) = args.without.iter().find(|typed| named(typed, &offered).is_empty()) {
        ensure!(!offered.is_empty(), ONLY_ONCE);
        bail!("`{unknown}` is not among the offered patterns: {}", decision::patterns(&offered));
    }
    let left_out = Vec::from_iter(args.without.iter().flat_map(|typed| named(typed, &offered)));
    offered.retain(|offer| !left_out.contains(offer));
    ensure!(!offered.is_empty(), "that leaves nothing to remember; answer it without --remember");
    Ok(offered)
}

/// The offers that `typed` repeats, as PATTERN or SURFACE=PATTERN.
fn named(typed: &str, offered: &[GrantPattern]) -> Vec<GrantPattern> {
    let is_named = |offer: &&GrantPattern| {
        offer.pattern == typed || typed.split_once('=') == Some((&offer.surface, &offer.pattern))
    };
    offered.iter().filter(is_named).cloned().collect()
}

fn edited(typed: &str, offered: &[GrantPattern]) -> Result<Vec<GrantPattern>> {
    let unchanged = named(typed, offered);
    if !unchanged.is_empty() {
        return Ok(unchanged);
    }
    let mut surfaces: Vec<_> = offered.iter().map(|offer| offer.surface.as_str()).collect();
    surfaces.sort_unstable();
    surfaces.dedup();
    let (surface, pattern) = match (typed.split_once('='), surfaces.as_slice()) {
        (Some((surface, pattern)), _) if surfaces.contains(&surface) => (surface, pattern),
        (_, [only]) => (*only, typed),
        (_, []) => bail!(ONLY_ONCE),
        _ => bail!("write --pattern SURFACE=PATTERN, with one of {}", surfaces.join(", ")),
    };
    Ok(vec![GrantPattern { surface: surface.to_owned(), pattern: pattern.to_owned() }])
}
