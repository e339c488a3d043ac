//! `byleave decisions`

use anyhow::Result;
use byleave_proto::v1::{ActorKind, ListDecisionsRequest, Verdict};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use prost_types::Timestamp;

use super::values;
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, decision, json};

/// A table is for reading, so it stops here unless told otherwise. An export does not.
const TABLE_ROWS: usize = 100;

/// List the verdicts on tool calls, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave decisions --verdict deny --since 2h
  byleave decisions --project billing --source person --csv > approvals.csv")]
pub struct Args {
    /// Only this run's
    #[arg(long)]
    run: Option<String>,
    /// Only this project's: an id or a name
    #[arg(long)]
    project: Option<String>,
    /// Only this owner's
    #[arg(long)]
    owner: Option<String>,
    /// Only those with this verdict
    #[arg(long, value_parser = verdict())]
    verdict: Option<Verdict>,
    /// Only those decided this way
    #[arg(long, value_parser = source())]
    source: Option<ActorKind>,
    /// Only calls of this tool, such as bash or edit
    #[arg(long)]
    tool: Option<String>,
    /// Only those whose command or path holds these words, in order
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only those from then on: a date, a time, or a span such as 2h
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    since: Option<Timestamp>,
    /// Only those before then
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    until: Option<Timestamp>,
    /// At most this many [default: 100 in a table, else all]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    format: Format,
}

fn verdict() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(["allow", "ask", "deny"]).map(|word| {
        Verdict::from_str_name(&format!("VERDICT_{}", word.to_uppercase())).unwrap_or_default()
    })
}

fn source() -> impl TypedValueParser<Value = ActorKind> {
    PossibleValuesParser::new([
        "rule",
        "grant",
        "person",
        "judge",
        "headless",
        "expiry",
        "cancellation",
        "host_dialog",
        "system",
    ])
    .map(|word| {
        ActorKind::from_str_name(&format!("ACTOR_KIND_{}", word.to_uppercase())).unwrap_or_default()
    })
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    client.report_denials().await;
    let request = ListDecisionsRequest {
        run_id: client.run_id(args.run.as_deref()).await?,
        project_id: client.project_id(args.project.as_deref()).await?,
        owner: args.owner.unwrap_or_default(),
        verdict: args.verdict.unwrap_or_default().into(),
        source: args.source.unwrap_or_default().into(),
        tool: args.tool.unwrap_or_default(),
        text: args.search.unwrap_or_default(),
        since: args.since,
        until: args.until,
        ..Default::default()
    };
    let limit =
        args.limit.unwrap_or(if args.csv || args.format.json { usize::MAX } else { TABLE_ROWS });
    let list = rpc!(permission.list_decisions);
    if args.format.json {
        let mut printer = json::ListPrinter::new("decisions");
        client.each_page(limit, list, request, |page| printer.extend(&page)).await?;
        return printer.finish();
    }
    if args.csv {
        let mut is_first = true;
        let write =
            |page: Vec<_>| output::write(&decision::export(&page, std::mem::take(&mut is_first))?);
        return Ok(client.each_page(limit, list, request, write).await?);
    }
    let decisions = client.list_first(limit, list, request).await?;
    let stamps = decisions.iter().filter_map(|decision| decision.stamp.as_ref());
    let names = client.names(stamps.map(|stamp| stamp.run_id.clone())).await?;
    output::print(&decision::list(&decisions, &names))?;
    if args.limit.is_none() && decisions.len() == limit {
        output::print(&format!("These are the newest {limit}; --limit shows more."))?;
    }
    Ok(())
}
