//! `byleave clean`

use std::{fs, path::Path};

use anyhow::{Result, bail, ensure};
use byleave_domain::prelude::*;
use byleave_proto::v1::{ListRunsRequest, Moved, Run, RunStatus, StopRunRequest};
use byleave_worktree::Worktree;
use serde::Serialize;

use byleave_client::{Client, rpc};
use byleave_output::{self as output, Format, json, record, table, text};
use byleave_runner::terminal;
use byleave_state::Settings;

/// Remove the worktrees of runs that are done
///
/// A merged or discarded run loses its branch too. Without RUN, only what loses no work is removed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave clean last\n  byleave clean --dry-run")]
pub struct Args {
    /// Remove this run's worktree and branch; whatever is not merged is named and confirmed first
    run: Option<String>,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Count no file that git ignores as a loss
    #[arg(long)]
    ignored: bool,
    /// With RUN: confirm the loss of all that it names
    #[arg(long, short, requires = "run")]
    yes: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Swept {
    #[serde(skip)]
    title: String,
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
    let runs = match &args.run {
        Some(run) => vec![client.run(run).await?],
        None => client.list(rpc!(session.list_runs), ListRunsRequest::default()).await?,
    };
    let mut swept = Vec::new();
    for run in runs.iter().filter(|run| run.machine_id() == machine) {
        for made in run.worktrees.iter().filter(|made| is_ours(&made.worktree)) {
            let reason = match args.run {
                Some(_) => remove_named(&client, run, made, &args).await?,
                None => {
                    sweep(&client, run, made, &args).unwrap_or_else(|error| format!("{error:#}"))
                }
            };
            let (title, run_id, path) =
                (record::short(run.label()), run.id.clone(), made.worktree.clone());
            swept.push(Swept { title, run_id, path, removed: reason.is_empty(), reason });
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
    let rows = swept.into_iter().map(|Swept { title, run_id, removed, reason, .. }| {
        [title, run_id, if removed { gone.to_owned() } else { format!("kept: {reason}") }]
    });
    output::print(&table(
        ["TITLE", "RUN", "WORKTREE"],
        rows,
        "There are no worktrees here to clean.",
    ))
}

fn losses(worktree: &Worktree, run: &Run, made: &Moved, args: &Args) -> Result<Vec<String>> {
    let discarded =
        run.review.iter().filter(|it| it.commit.is_empty()).find_map(|it| it.change.as_ref());
    worktree.losses(&made.branch, discarded.map_or("", |change| &change.id), !args.ignored)
}

/// Removes one worktree if that loses nothing, or returns why not.
fn sweep(client: &Client, run: &Run, made: &Moved, args: &Args) -> Result<String> {
    if run.status() != RunStatus::Finished {
        return Ok(format!("its run is {}", run.status()));
    }
    let worktree = Worktree::open(client.home(), made.worktree.as_ref())?;
    let is_reviewed = run.review.is_some();
    let kept = match is_reviewed {
        true => losses(&worktree, run, made, args)?.first().map(|loss| format!("it has {loss}")),
        false => worktree.unsaved(!args.ignored)?.map(str::to_owned),
    };
    if kept.is_none() && !args.dry_run {
        worktree.remove(is_reviewed.then_some(&made.branch))?;
    }
    Ok(kept.unwrap_or_default())
}

/// Removes one worktree and its branch, once the person has confirmed what goes with them.
async fn remove_named(client: &Client, run: &Run, made: &Moved, args: &Args) -> Result<String> {
    let id = &run.id;
    let is_idle = run.running_sessions().all(|session| !session.in_turn);
    ensure!(is_idle, "{id} is still at work; wait for its turn to end, or run `byleave stop {id}`");
    let worktree = Worktree::open(client.home(), made.worktree.as_ref())?;
    let named = || {
        losses(&worktree, run, made, args)
            .unwrap_or_else(|error| vec![format!("whatever it holds ({error:#})")])
    };
    let lost = named();
    if !lost.is_empty() {
        let lines = String::from_iter(lost.iter().map(|loss| format!("\n  {}", text::line(loss))));
        if args.dry_run && !args.yes {
            return Ok(format!("it has {}", lost.join(", ")));
        } else if args.format.json || !terminal::is_attended() {
            let list = byleave_domain::limits::clip(&lost.join(", "), 2000).into_owned();
            ensure!(args.yes, "nothing was removed, as that would lose {list}; --yes confirms it");
        }
        if !args.format.json {
            output::print(&format!("Only the worktree of {} has:{lines}", record::heading(run)))?;
        }
        if !args.yes && !terminal::agrees("Delete all that?", false).await? {
            bail!("nothing was removed");
        }
        ensure!(named() == lost, "nothing was removed, as it has changed meanwhile");
    }
    if !args.dry_run {
        if run.is_live() {
            let request =
                StopRunRequest { run_id: id.clone(), reason: "its worktree was removed".into() };
            client.call(rpc!(gateway.stop_run), request).await?;
        }
        worktree.remove(Some(&made.branch))?;
    }
    Ok(String::new())
}
