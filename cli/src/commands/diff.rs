//! `byleave diff`

use anyhow::{Context, Result, ensure};
use byleave_domain::{prelude::*, time};
use byleave_proto::v1::{ChangedFile, Run};
use serde_json::{Value, json};

use byleave_client::Client;
use byleave_output::{self as output, Format, change, json, record, text};
use byleave_runner::review::{self, LocalChange};
use byleave_undo::{Error, RunSnapshots, Turn, path_text};

/// Show all that a run has changed, committed or not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave diff last\n  byleave diff run-1f8s0c4bq2mh7d9k --stat")]
pub struct Args {
    /// The run's id, from `byleave status`, or `last`
    run: String,
    /// Only list the files, with how many lines each gained and lost
    #[arg(long)]
    stat: bool,
    /// Show each turn by itself
    #[arg(long)]
    turns: bool,
    /// Only this turn, even if it has been undone
    #[arg(long, value_name = "NUMBER")]
    turn: Option<usize>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    if args.turns || args.turn.is_some() {
        return by_turn(&args).await;
    }
    let client = Client::admin()?;
    let run = client.run(&args.run).await?;
    let files = whole(&client, &run).await?;
    match args.format.json {
        true => json::print([("run_id", run.id.into()), ("files", as_json(files, &args)?)]),
        false => print(&files, &args),
    }
}

/// The change as it stands on this machine, or else as the server last had it.
async fn whole(client: &Client, run: &Run) -> Result<Vec<ChangedFile>> {
    let local = LocalChange::read(client.home(), run).await?;
    if let Some(local) = local.filter(|local| !local.files.is_empty() || run.review.is_none()) {
        // So that the console shows the same, and `merge --yes` knows what was shown.
        if local.mergeable.is_some() {
            let _ = local.record(client, run).await;
            local.mark_shown()?;
        }
        return Ok(local.files);
    }
    let recorded = run.change.as_ref().with_context(|| no_snapshot(client, run))?;
    review::recorded_files(client, &run.id, recorded).await
}

fn print(files: &[ChangedFile], args: &Args) -> Result<()> {
    match args.stat || files.is_empty() {
        true => output::print(&change::stat(files)),
        false => files.iter().try_for_each(|file| output::write(&change::patch(file))),
    }
}

fn as_json(mut files: Vec<ChangedFile>, args: &Args) -> Result<Value> {
    files.iter_mut().filter(|_| args.stat).for_each(|file| file.patch.clear());
    json::list(&files)
}

async fn by_turn(args: &Args) -> Result<()> {
    let (run_id, snapshots) = snapshots_of(&args.run).await?;
    let mut turns = snapshots.turns()?;
    if let Some(number) = args.turn {
        turns.retain(|turn| turn.number == number);
        ensure!(!turns.is_empty(), Error::NoSuchTurn(number));
    }
    if args.format.json {
        let turns = turns.iter().map(|turn| turn_as_json(turn, args)).collect::<Result<Value>>()?;
        return json::print([("run_id", run_id.into()), ("turns", turns)]);
    }
    if turns.is_empty() {
        return output::print(&format!("{run_id} changed no files."));
    }
    for (place, turn) in turns.iter().enumerate() {
        output::print(&format!("{}{}", if place == 0 { "" } else { "\n" }, heading(turn)))?;
        if !turn.is_undone || args.turn.is_some() {
            print(&turn.files()?.collect::<Result<Vec<_>, _>>()?, args)?;
        }
    }
    Ok(())
}

/// The id and the snapshots of the run that a person named.
pub async fn snapshots_of(typed: &str) -> Result<(String, RunSnapshots)> {
    let client = Client::admin()?;
    let run = client.run(typed).await?;
    let snapshots = RunSnapshots::find(client.home(), &run.id);
    Ok((run.id.clone(), snapshots.with_context(|| no_snapshot(&client, &run))?))
}

fn no_snapshot(client: &Client, run: &Run) -> String {
    match client.home().machine_id().is_ok_and(|here| here == run.machine_id()) {
        true => format!(
            "{} has no snapshot: it changed nothing unasked in a git work tree, or its snapshots were pruned",
            run.id
        ),
        false => format!(
            "{} worked on another machine, {}; snapshots stay there, so run this command there",
            run.id,
            run.machine_id()
        ),
    }
}

fn started_at(turn: &Turn) -> String {
    record::time(Some(time::timestamp(turn.started_at)))
}

fn heading(turn: &Turn) -> String {
    let dir = text::line(&path_text(&turn.dir));
    let notes = [
        (turn.is_undone, "\n◆ It has been undone."),
        (turn.committed, "\n◆ It also made commits, or went to another commit."),
        (
            !turn.reported_end,
            "\n◆ It has not reported its end, so your own edits may be among these.",
        ),
    ];
    let notes =
        String::from_iter(notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)));
    format!("◆ Turn {} at {} in {dir}{notes}", turn.number, started_at(turn))
}

fn turn_as_json(turn: &Turn, args: &Args) -> Result<Value> {
    let files = as_json(turn.files()?.collect::<Result<_, _>>()?, args)?;
    Ok(json!({
        "turn": turn.number,
        "dir": path_text(&turn.dir),
        "started_at": started_at(turn),
        "reported_end": turn.reported_end,
        "committed": turn.committed,
        "undone": turn.is_undone,
        "files": files,
    }))
}
