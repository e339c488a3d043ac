//! `byleave log`

use anyhow::Result;
use byleave_proto::v1::{ListControlEntriesRequest, ListEventsRequest};

use crate::{
    client::{Client, rpc},
    output::{self, Format, json, record},
};

/// Print a run's journal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave log run-1f8s0c4bq2mh7d9k")]
pub struct Args {
    /// The run's id, from `byleave status`
    run: String,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let request = ListEventsRequest { run_id: args.run.clone(), ..Default::default() };
    let events = client.list(rpc!(session.list_events), request).await?;
    if !args.format.json {
        return output::print(&record::journal(&events));
    }
    let request = ListControlEntriesRequest { run_id: args.run, ..Default::default() };
    let control = client.list(rpc!(session.list_control_entries), request).await?;
    json::print([("events", json::list(&events)?), ("control", json::list(&control)?)])
}
