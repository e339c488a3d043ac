//! `byleave status`

use anyhow::Result;
use byleave_proto::v1::ListRunsRequest;

use super::unenforced::Unenforced;
use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, record};

/// List runs, with those that need you first, or show one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave status\n  byleave status run-1f8s0c4bq2mh7d9k --json")]
pub struct Args {
    /// A run's id
    run: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let runs = match args.run.clone() {
        Some(run_id) => vec![client.run(&run_id).await?],
        None => client.list(rpc!(session.list_runs), ListRunsRequest::default()).await?,
    };
    let unenforced = Unenforced::find(&client).await?;
    if args.format.json {
        let [paused, monitored] = unenforced.json();
        return json::print([("runs", json::list(&runs)?), paused, monitored]);
    }
    output::write(&unenforced.notices())?;
    match runs.as_slice() {
        [run] if args.run.is_some() => output::print(&record::run(run)),
        _ => output::print(&record::runs(&runs)),
    }
}
