//! `byleave audit`

use std::{
    io::{self, ErrorKind, Write},
    ops::ControlFlow,
    time::Duration,
};

use anyhow::{Context, Result};
use byleave_proto::v1::{AuditEntry, WatchAuditRequest};
use prost_types::Timestamp;
use tokio::time::sleep;
use tonic::Status;

use super::values;
use byleave_client::{Client, Error, rpc};
use byleave_output::{self as output, json, ocsf};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Print who changed what, with the decisions, as JSON lines
///
/// The oldest entry comes first. Each has a cursor, from which a later call goes on without a gap.
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave audit --changes --since 7d
  byleave audit --follow --ocsf --cursor \"$(cat last-cursor)\"")]
pub struct Args {
    /// Go on with new entries, also after the server has been away
    #[arg(long)]
    follow: bool,
    /// Print OCSF events
    #[arg(long)]
    ocsf: bool,
    /// Start after the entry that had this cursor
    #[arg(long)]
    cursor: Option<String>,
    /// Only those from then on: a date, a time, or a span such as 2h
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    since: Option<Timestamp>,
    /// Leave out the decisions
    #[arg(long)]
    changes: bool,
    /// It prints JSON in any case
    #[arg(long, hide = true)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    client.report_denials().await;
    let mut request = WatchAuditRequest {
        cursor: args.cursor.unwrap_or_default(),
        follow: args.follow,
        since: args.since,
        changes_only: args.changes,
    };
    let mut stream = client.call(rpc!(gateway.watch_audit), request.clone()).await?;
    let (client, mut has_complained) = (client.never_starting()?.patient(), false);
    loop {
        let ended = || Status::unavailable("the server ended the stream");
        match stream.message().await.and_then(|response| response.ok_or_else(ended)) {
            Ok(response) => {
                let is_done = response.caught_up && !args.follow;
                if print(&response.entries, args.ocsf)?.is_break() || is_done {
                    return Ok(());
                }
                (request.cursor, has_complained) = (response.cursor, false);
            }
            Err(status) => {
                let error = Error::Status(status);
                if !args.follow || !error.is_transient() {
                    return Err(error.into());
                }
                if !std::mem::replace(&mut has_complained, true) {
                    output::complain(&format!("{error}. Trying again"));
                }
                sleep(RECONNECT_PAUSE).await;
                stream = client.call(rpc!(gateway.watch_audit), request.clone()).await?;
            }
        }
    }
}

/// Breaks once the reader has gone, as `head` does.
fn print(entries: &[AuditEntry], as_ocsf: bool) -> Result<ControlFlow<()>> {
    let mut lines = String::new();
    for entry in entries {
        lines += &json::line(&if as_ocsf { ocsf::event(entry) } else { json::record(entry)? })?;
    }
    let mut stdout = io::stdout().lock();
    match stdout.write_all(lines.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        written => written.map(ControlFlow::Continue).context("cannot write to standard output"),
    }
}
