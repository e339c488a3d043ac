//! `byleave usage`

use std::collections::BTreeMap;

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{ListUsageRequest, Usage, UsageRow};
use prost_types::Timestamp;

use super::values;
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, csv, json, table};

/// Sum tokens by identity, project and day
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave usage --since 7d\n  byleave usage --by identity,project --csv"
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
    Owner,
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
    let total: Usage = rows.iter().filter_map(|row| row.tokens).sum();
    if args.format.json {
        return json::print([("usage", json::list(&rows)?), ("total", json::one(&total)?)]);
    }
    let header = [
        "day",
        "project",
        "identity",
        "owner",
        "input",
        "output",
        "cache_read",
        "cache_creation",
        "total",
    ];
    if args.csv {
        return output::write(&csv::sheet(header, rows.iter().map(cells))?);
    }
    let sum = (rows.len() > 1).then(|| UsageRow {
        day: "total".into(),
        tokens: Some(total),
        ..Default::default()
    });
    let (header, names) = (header.map(str::to_uppercase), client.names([]).await?);
    let named = |row: &UsageRow| {
        cells(&UsageRow { project_id: names.project(&row.project_id).to_owned(), ..row.clone() })
    };
    output::print(&table(
        header.each_ref().map(String::as_str),
        rows.iter().chain(&sum).map(named),
        "No tokens were used.",
    ))
}

fn grouped(rows: Vec<UsageRow>, by: &[Key]) -> Vec<UsageRow> {
    let mut sums = BTreeMap::new();
    for row in rows {
        let kept = |key, value: String| if by.contains(&key) { value } else { String::new() };
        let group = UsageRow {
            day: kept(Key::Day, row.day),
            project_id: kept(Key::Project, row.project_id),
            adapter: row.adapter.filter(|_| by.contains(&Key::Identity)),
            account: kept(Key::Identity, row.account),
            owner: kept(Key::Owner, row.owner),
            ..Default::default()
        };
        *sums.entry(cells(&group)).or_insert(group).tokens.get_or_insert_default() +=
            row.tokens.unwrap_or_default();
    }
    sums.into_values().collect()
}

fn cells(row: &UsageRow) -> [String; 9] {
    let used = row.tokens.unwrap_or_default();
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
    ]
}
