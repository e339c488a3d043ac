//! `byleave diff`

use anyhow::{Context, Result, ensure};
use byleave_domain::{prelude::*, time};
use serde_json::{Value, json};

use byleave_client::Client;
use byleave_output::{
    self as output, Format, json, record,
    style::{ADDED, REMOVED, paint},
    table, text,
};
use byleave_undo::{Error, FileDiff, RunSnapshots, Turn, path_text};

/// Show what a run changed in its files, turn by turn
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave diff last\n  byleave diff run-1f8s0c4bq2mh7d9k --stat")]
pub struct Args {
    /// The run's id, from `byleave status`, or `last`
    run: String,
    /// Only list the files, with how many lines each gained and lost
    #[arg(long)]
    stat: bool,
    /// Only this turn, even if it has been undone
    #[arg(long, value_name = "NUMBER")]
    turn: Option<usize>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let (run_id, snapshots) = snapshots_of(&args.run).await?;
    let mut turns = snapshots.turns()?;
    if let Some(number) = args.turn {
        turns.retain(|turn| turn.number == number);
        ensure!(!turns.is_empty(), Error::NoSuchTurn(number));
    }
    if args.format.json {
        let turns = turns.iter().map(|turn| as_json(turn, &args)).collect::<Result<Value>>()?;
        return json::print([("run_id", run_id.into()), ("turns", turns)]);
    }
    if turns.is_empty() {
        return output::print(&format!("{run_id} changed no files."));
    }
    for (place, turn) in turns.iter().enumerate() {
        output::print(&format!("{}{}", if place == 0 { "" } else { "\n" }, heading(turn)))?;
        match args.stat {
            _ if turn.is_undone && args.turn.is_none() => {}
            true => output::print(&stat(turn)?)?,
            false => turn.files()?.try_for_each(|file| output::write(&patch(&file?)))?,
        }
    }
    Ok(())
}

/// The id and the snapshots of the run that a person named.
pub async fn snapshots_of(typed: &str) -> Result<(String, RunSnapshots)> {
    let client = Client::admin()?;
    let run = client.run(typed).await?;
    let is_here = run.machine_id() == client.home().machine_id()?;
    let snapshots = RunSnapshots::find(client.home(), &run.id).with_context(|| match is_here {
        true => format!(
            "{} has no snapshot: it changed nothing unasked in a git work tree, or its snapshots were pruned",
            run.id
        ),
        false => format!(
            "{} worked on another machine, {}; snapshots stay there, so run this command there",
            run.id,
            run.machine_id()
        ),
    })?;
    Ok((run.id, snapshots))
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

fn stat(turn: &Turn) -> Result<String> {
    let row = |file: FileDiff| {
        let lines = match file.note {
            "" => format!("+{} -{}", file.added, file.removed),
            note => note.to_owned(),
        };
        [file.path, file.change.to_owned(), lines]
    };
    let rows = turn.files()?.map(|file| file.map(row)).collect::<Result<Vec<_>, _>>()?;
    Ok(table(["FILE", "CHANGE", "LINES"], rows, "It changed no files."))
}

fn patch(file: &FileDiff) -> String {
    let line = |line: &str| match text::with_tabs(line) {
        safe if safe.starts_with('+') => paint(ADDED, &safe) + "\n",
        safe if safe.starts_with('-') => paint(REMOVED, &safe) + "\n",
        safe => safe + "\n",
    };
    file.patch.split_terminator('\n').map(line).collect()
}

fn as_json(turn: &Turn, args: &Args) -> Result<Value> {
    let mut files = turn.files()?.collect::<Result<Vec<_>, _>>()?;
    if args.stat {
        files.iter_mut().for_each(|file| file.patch.clear());
    }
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
