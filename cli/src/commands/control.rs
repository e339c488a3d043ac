//! `byleave stop`, `send` and `bind`

use anyhow::Result;
use byleave_domain::ids;
use byleave_domain::prelude::*;
use byleave_proto::v1::{BindRunRequest, Run, SendMessageRequest, StopRunRequest};

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, record, text};

/// End a run's host and cancel its gates; the run can be resumed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave stop run-1f8s0c4bq2mh7d9k")]
pub struct Stop {
    /// The run's id, from `byleave status`
    run: String,
    /// Why, for the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    format: Format,
}

/// Send a run's agent a message, which it hears when its turn ends
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave send run-1f8s0c4bq2mh7d9k \"Add a test for refunds too\""
)]
pub struct Send {
    /// The run's id, from `byleave status`
    run: String,
    /// The message
    text: String,
    #[command(flatten)]
    format: Format,
}

/// Bind a run to a project, or to another one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave bind run-1f8s0c4bq2mh7d9k billing")]
pub struct Bind {
    /// The run's id, from `byleave status`
    run: String,
    /// The project's id or name
    project: String,
    #[command(flatten)]
    format: Format,
}

pub async fn stop(args: Stop) -> Result<()> {
    let client = Client::admin()?;
    let request = StopRunRequest {
        run_id: client.run(&args.run).await?.id,
        reason: args.reason.unwrap_or_default(),
    };
    let run = client.call(rpc!(gateway.stop_run), request).await?.run.unwrap_or_default();
    report(&run, args.format, &format!("{} is {}.", record::heading(&run), run.status()))
}

pub async fn send(args: Send) -> Result<()> {
    let client = Client::admin()?;
    let run_id = client.run(&args.run).await?.id;
    let request = SendMessageRequest { request_id: ids::request_id(), run_id, text: args.text };
    let run = client.call(rpc!(gateway.send_message), request).await?.run.unwrap_or_default();
    report(&run, args.format, &format!("Sent. {}", when_heard(&run)))
}

pub async fn bind(args: Bind) -> Result<()> {
    let client = Client::admin()?;
    let run_id = client.run(&args.run).await?.id;
    let request = BindRunRequest {
        request_id: ids::request_id(),
        run_id,
        project: client.project_id(Some(&args.project)).await?,
    };
    let run = client.call(rpc!(gateway.bind_run), request).await?.run.unwrap_or_default();
    report(
        &run,
        args.format,
        &format!("◆ bound to project {}. {}", run.bound_project_id, when_heard(&run)),
    )
}

fn when_heard(run: &Run) -> String {
    match run.running_sessions().next() {
        _ if !run.has_pending_messages() => String::new(),
        Some(session) if session.driven && !session.in_turn => {
            "The agent goes on with it now.".to_owned()
        }
        Some(_) => "The agent hears of it before its next turn.".to_owned(),
        None => format!("The agent hears of it after `byleave run --resume {}`.", run.id),
    }
}

fn report(run: &Run, format: Format, sentence: &str) -> Result<()> {
    if format.json {
        json::print([("run", json::one(run)?)])
    } else {
        output::print(text::line(sentence).trim_end())
    }
}
