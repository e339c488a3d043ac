//! `byleave clean`

use std::{fs, path::Path};

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{ListRunsRequest, Run, RunStatus};
use serde::Serialize;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, table};
use byleave_runner::worktree;
use byleave_state::Settings;

/// Remove the worktrees of finished runs
///
/// Only those where nothing would be lost. Their branches stay.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave clean --dry-run")]
pub struct Args {
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Also remove worktrees whose only unsaved files are ones that git ignores
    #[arg(long)]
    ignored: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Swept {
    run_id: String,
    path: String,
    removed: bool,
    /// Why it is kept.
    reason: String,
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let (machine, work_dir) =
        (client.home().machine_id()?, Settings::in_force(client.home())?.work_dir(client.home()));
    let work_dir = work_dir.canonicalize().unwrap_or(work_dir);
    // Paths come from the server, so only those in byleave's own directory are touched.
    let is_ours =
        |path: &str| Path::new(path).canonicalize().is_ok_and(|path| path.starts_with(&work_dir));
    let mut swept = Vec::new();
    let runs = client.list(rpc!(session.list_runs), ListRunsRequest::default()).await?;
    for run in runs.iter().filter(|run| run.machine_id() == machine) {
        for made in run.worktrees.iter().filter(|made| is_ours(&made.worktree)) {
            let reason = sweep(run, Path::new(&made.worktree), &args)
                .await
                .unwrap_or_else(|error| format!("{error:#}"));
            swept.push(Swept {
                run_id: run.id.clone(),
                path: made.worktree.clone(),
                removed: reason.is_empty(),
                reason,
            });
        }
        if run.status() == RunStatus::Finished && is_ours(&run.first_dir) && !args.dry_run {
            // This fails unless the scratch directory is empty.
            let _ = fs::remove_dir(&run.first_dir);
        }
    }
    if args.format.json {
        return json::print([("worktrees", serde_json::to_value(swept)?)]);
    }
    let gone = if args.dry_run { "would be removed" } else { "removed" };
    let rows = swept.into_iter().map(|Swept { run_id, path, removed, reason }| {
        [run_id, path, if removed { gone.to_owned() } else { format!("kept: {reason}") }]
    });
    output::print(&table(["RUN", "WORKTREE", "RESULT"], rows, "There are no worktrees to clean."))
}

/// Removes one worktree, or returns why not.
async fn sweep(run: &Run, top: &Path, args: &Args) -> Result<String> {
    if run.status() != RunStatus::Finished {
        return Ok(format!("its run is {}", run.status()));
    }
    let unsaved = worktree::unsaved(top, !args.ignored).await?;
    if unsaved.is_none() && !args.dry_run {
        worktree::remove(top).await?;
    }
    Ok(unsaved.unwrap_or_default().to_owned())
}
