//! `byleave log`

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Event, ListControlEntriesRequest, ListEventsRequest, Run};

use byleave_client::{Client, LONG_POLL_SECONDS, rpc};
use byleave_output::{self as output, Format, json, record};

/// Print what happened in a run, with its prompts and replies
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave log last\n  byleave log run-1f8s0c4bq2mh7d9k --follow")]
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
    let request =
        ListEventsRequest { run_id: run.id.clone(), with_text: true, ..Default::default() };
    if !args.format.json {
        output::print(&record::heading(&run))?;
    }
    if args.follow {
        return follow(&client.patient(), request, args.format).await;
    }
    let list = rpc!(session.list_events);
    if !args.format.json {
        return Ok(client.each_page(usize::MAX, list, request, |page| print(&run, &page)).await?);
    }
    let events = client.list(list, request).await?;
    let request = ListControlEntriesRequest { run_id: run.id, ..Default::default() };
    let control = client.list(rpc!(session.list_control_entries), request).await?;
    json::print([("events", json::list(&events)?), ("control", json::list(&control)?)])
}

async fn follow(client: &Client, mut request: ListEventsRequest, format: Format) -> Result<()> {
    request.wait_seconds = LONG_POLL_SECONDS;
    loop {
        let events = client.call(rpc!(session.list_events), request.clone()).await?.events;
        request.after_seq = events.last().map_or(request.after_seq, |last| last.seq);
        let run = client.run(&request.run_id).await?;
        if format.json {
            events.iter().try_for_each(|event| json::print_line([("event", json::one(event)?)]))?;
        } else {
            print(&run, &events)?;
        }
        if run.running_sessions().next().is_none() && run.last_seq <= request.after_seq {
            return Ok(());
        }
    }
}

fn print(run: &Run, events: &[Event]) -> Result<()> {
    let mut entries = events.iter().filter_map(|event| record::entry(run, event));
    entries.try_for_each(|entry| output::print(&entry))
}
