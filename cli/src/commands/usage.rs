//! `byleave usage`

use std::collections::BTreeMap;

use anyhow::Result;
use byleave_domain::{prelude::*, records::Spend};
use byleave_proto::v1::{Adapter, ListUsageRequest, UsageRow};
use prost_types::Timestamp;

use super::values;
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, csv, json, table};

const CSV_HEADER: [&str; 12] = [
    "day",
    "project",
    "identity",
    "owner",
    "input",
    "output",
    "cache_read",
    "cache_creation",
    "total",
    "model",
    "estimated_usd",
    "unpriced_tokens",
];

const TABLE_HEADER: [&str; 11] = [
    "DAY",
    "PROJECT",
    "IDENTITY",
    "OWNER",
    "MODEL",
    "INPUT",
    "OUTPUT",
    "CACHE_READ",
    "CACHE_CREATION",
    "TOTAL",
    "EST. COST",
];

/// Sum tokens and their estimated cost
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave usage --since 7d\n  byleave usage --by person,model\n  byleave usage --by identity,project --csv"
)]
pub struct Args {
    /// What to keep apart
    #[arg(long, value_delimiter = ',', default_value = "identity,project,day")]
    by: Vec<Key>,
    /// Only this project's: an id or a name
    #[arg(long)]
    project: Option<String>,
    /// Only this owner's
    #[arg(long)]
    owner: Option<String>,
    /// Only from that day on, in UTC: a date, or a span such as 7d
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    since: Option<Timestamp>,
    /// Only before that day
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    until: Option<Timestamp>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Key {
    Identity,
    Project,
    Day,
    #[value(alias = "person")]
    Owner,
    Account,
    Model,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let request = ListUsageRequest {
        project_id: client.project_id(args.project.as_deref()).await?,
        owner: args.owner.unwrap_or_default(),
        since: args.since,
        until: args.until,
        ..Default::default()
    };
    let rows = grouped(client.list(rpc!(session.list_usage), request).await?, &args.by);
    let total: Spend = rows.iter().map(UsageRow::spend).sum();
    if args.format.json {
        return json::print([
            ("usage", json::list(&rows)?),
            ("total", json::one(&total.tokens)?),
            ("cost_micros", total.cost_micros.into()),
            ("unpriced_tokens", total.unpriced_tokens.into()),
        ]);
    }
    if args.csv {
        return output::write(&csv::sheet(CSV_HEADER, rows.iter().map(cells))?);
    }
    let mut sum = UsageRow { day: "total".into(), ..Default::default() };
    sum.set_spend(total);
    let names = client.names([]).await?;
    let shown = |row: &UsageRow| {
        let [day, _, identity, owner, input, output, read, written, total, model, ..] = cells(row);
        let (project, cost) = (names.project(&row.project_id).to_owned(), row.spend().to_string());
        [day, project, identity, owner, model, input, output, read, written, total, cost]
    };
    let rows = rows.iter().chain((rows.len() > 1).then_some(&sum));
    output::print(&table(TABLE_HEADER, rows.map(shown), "No tokens were used."))?;
    if total.unpriced_tokens == 0 {
        return Ok(());
    }
    output::print(&format!(
        "\n{} tokens have no price, and are missing from the cost. \
         `byleave usage --by model` names their models, and `byleave price set` prices later ones.",
        total.unpriced_tokens
    ))
}

fn grouped(rows: Vec<UsageRow>, by: &[Key]) -> Vec<UsageRow> {
    let mut sums = BTreeMap::new();
    for row in rows {
        let spend = row.spend();
        let kept = |key, value: String| if by.contains(&key) { value } else { String::new() };
        let (adapter, account) = if by.contains(&Key::Identity) {
            (row.adapter, row.account)
        } else if by.contains(&Key::Account) {
            // Two hosts' accounts of one name are two accounts.
            let host = |adapter: Adapter| Adapter { name: adapter.name, ..Adapter::default() };
            (row.adapter.map(host), row.account)
        } else {
            (None, String::new())
        };
        let group = UsageRow {
            day: kept(Key::Day, row.day),
            project_id: kept(Key::Project, row.project_id),
            adapter,
            account,
            owner: kept(Key::Owner, row.owner),
            model: kept(Key::Model, row.model),
            ..Default::default()
        };
        let sum = sums.entry(cells(&group)).or_insert(group);
        sum.set_spend([sum.spend(), spend].into_iter().sum());
    }
    sums.into_values().collect()
}

fn cells(row: &UsageRow) -> [String; 12] {
    let (spend, used) = (row.spend(), row.tokens.unwrap_or_default());
    [
        row.day.clone(),
        row.project_id.clone(),
        row.adapter.clone().unwrap_or_default().with_account(&row.account),
        row.owner.clone(),
        used.input_tokens.to_string(),
        used.output_tokens.to_string(),
        used.cache_read_tokens.to_string(),
        used.cache_creation_tokens.to_string(),
        used.total().to_string(),
        row.model.clone(),
        spend.usd(),
        spend.unpriced_tokens.to_string(),
    ]
}
