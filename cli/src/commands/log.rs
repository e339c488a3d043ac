//! `byleave log`

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{ListControlEntriesRequest, ListEventsRequest};

use byleave_client::{Client, LONG_POLL_SECONDS, rpc};
use byleave_output::{self as output, Format, json, record};

/// Print a run's journal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave log run-1f8s0c4bq2mh7d9k --follow")]
pub struct Args {
    /// The run's id, from `byleave status`
    run: String,
    /// Keep printing until the run ends; with --json, one event on each line
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let run = client.run(&args.run).await?;
    if args.follow {
        return follow(&client.patient(), &run.id, args.format).await;
    }
    let request = ListEventsRequest { run_id: run.id.clone(), ..Default::default() };
    let events = client.list(rpc!(session.list_events), request).await?;
    if !args.format.json {
        return output::print(&record::journal(&events));
    }
    let request = ListControlEntriesRequest { run_id: run.id, ..Default::default() };
    let control = client.list(rpc!(session.list_control_entries), request).await?;
    json::print([("events", json::list(&events)?), ("control", json::list(&control)?)])
}

async fn follow(client: &Client, run_id: &str, format: Format) -> Result<()> {
    let mut request = ListEventsRequest {
        run_id: run_id.to_owned(),
        wait_seconds: LONG_POLL_SECONDS,
        ..Default::default()
    };
    loop {
        for event in client.call(rpc!(session.list_events), request.clone()).await?.events {
            request.after_seq = event.seq;
            match format.json {
                true => json::print_line([("event", json::one(&event)?)])?,
                false => output::print(&record::entry(&event))?,
            }
        }
        let run = client.run(run_id).await?;
        if run.running_sessions().next().is_none() && run.last_seq <= request.after_seq {
            return Ok(());
        }
    }
}
