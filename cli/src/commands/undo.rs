//! `byleave undo`

use std::{io, path::PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::diff::snapshots_of;
use byleave_output::{self as output, Format, json, table, text};
use byleave_runner::terminal;
use byleave_undo::{Action, Error, LaterEdits, Undone, path_text};

/// The most files that a one-line failure names.
const NAMED: usize = 20;

/// Take back what a run's last turn did to its files
///
/// Run it again to bring that back.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  byleave undo last\n  byleave undo run-1f8s0c4bq2mh7d9k --from 1"
)]
pub struct Args {
    /// The run's id, from `byleave status`, or `last`
    run: String,
    /// Take back this turn and all after it, as `byleave diff` numbers them
    #[arg(long, value_name = "TURN")]
    from: Option<usize>,
    /// Overwrite files that were edited after the turn
    #[arg(long)]
    force: bool,
    /// Leave those files, and undo the rest
    #[arg(long, conflicts_with = "force")]
    keep_edits: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let (run_id, snapshots) = snapshots_of(&args.run).await?;
    let mut later_edits = match (args.force, args.keep_edits) {
        (true, _) => LaterEdits::Overwrite,
        (_, true) => LaterEdits::Keep,
        _ => LaterEdits::OverwriteOnly(Vec::new()),
    };
    let undone = loop {
        match snapshots.undo(args.from, &later_edits) {
            Err(Error::LaterEdits(files)) => later_edits = ask(files, args.format).await?,
            undone => break undone?,
        }
    };
    match args.format.json {
        true => print_json(&run_id, &undone)?,
        false => output::print(&report(&run_id, &undone))?,
    }
    let failed = undone.files.iter().filter(|(_, action)| matches!(action, Action::Failed(_)));
    let failed = Vec::from_iter(failed.map(|(path, _)| path.clone()));
    ensure!(failed.is_empty(), "cannot put back {}; the list says why", names(&failed));
    Ok(())
}

/// What the person wants for these files, which were edited after the turn.
async fn ask(files: Vec<PathBuf>, format: Format) -> Result<LaterEdits> {
    if format.json || !terminal::is_attended() {
        bail!(
            "undo would overwrite later edits to {}; use --force to do so, or --keep-edits to undo the rest",
            names(&files)
        );
    }
    let lines = files.iter().map(|path| format!("  {}\n", text::line(&path_text(path))));
    terminal::discard_input().await?;
    output::write(&format!(
        "These files were edited after the turn, or may have been:\n{}Overwrite them? [y]es, [k]eep them and undo the rest, or [N]o: ",
        String::from_iter(lines)
    ))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(LaterEdits::OverwriteOnly(files)),
        "k" | "keep" => Ok(LaterEdits::Keep),
        _ => bail!("nothing was undone"),
    }
}

fn names(files: &[PathBuf]) -> String {
    let named = Vec::from_iter(files.iter().take(NAMED).map(|path| path_text(path))).join(", ");
    match files.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

fn words(action: &Action) -> (&'static str, &str) {
    match action {
        Action::Restored => ("restored", ""),
        Action::Removed => ("removed", ""),
        Action::Kept(why) => ("kept", why),
        Action::Failed(why) => ("failed", why),
    }
}

fn report(run_id: &str, Undone { turns, committed, files }: &Undone) -> String {
    let rows = files.iter().map(|(path, action)| match words(action) {
        (result, "") => [path_text(path), result.to_owned()],
        (result, why) => [path_text(path), format!("{result}: {why}")],
    });
    let mut lines = vec![table(["FILE", "RESULT"], rows, "The files are already as they were.")];
    if files.iter().any(|(_, action)| matches!(action, Action::Restored | Action::Removed)) {
        let what = match turns.as_slice() {
            [] => "the last undo".to_owned(),
            [only] => format!("turn {only}"),
            [first, .., last] => format!("turns {first} to {last}"),
        };
        lines.push(format!("Took back {what}. To reverse this, run `byleave undo {run_id}`."));
    }
    if *committed {
        lines.push("The agent also made commits, or went to another commit. Those stay.".into());
    }
    lines.join("\n")
}

fn print_json(run_id: &str, Undone { turns, committed, files }: &Undone) -> Result<()> {
    let files = files.iter().map(|(path, action)| {
        let (result, reason) = words(action);
        json!({"path": path_text(path), "result": result, "reason": reason})
    });
    json::print([
        ("run_id", run_id.into()),
        ("turns", turns.clone().into()),
        ("committed", (*committed).into()),
        ("files", files.collect()),
    ])
}
