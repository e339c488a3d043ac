//! `byleave uninstall`

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use byleave_hosts::{ALL, Host, SettingsFile};
use serde::Serialize;

use super::install::{self, Change};
use super::shutdown;
use byleave_client::local;
use byleave_output::{self as output, json, text};
use byleave_state::{Home, Settings, file};

/// Take byleave's hooks out of a host's settings, or out of all
#[derive(clap::Args)]
#[command(after_help = "Example:\n  byleave uninstall codex\n  byleave uninstall --all")]
pub struct Args {
    #[arg(help = format!("The host: {}", byleave_hosts::choices(|host| host.name)))]
    #[arg(value_parser = byleave_hosts::parse, required_unless_present = "all")]
    host: Option<&'static dyn Host>,
    /// Leave every host and account, end the local server, and list what stays; no data is deleted
    #[arg(long, conflicts_with_all = ["host", "managed"])]
    all: bool,
    #[command(flatten)]
    options: install::Options,
}

/// Something that stays, for the person to keep or delete.
#[derive(Serialize)]
struct Left {
    kind: &'static str,
    path: String,
    /// What it holds, or how to remove it.
    detail: String,
}

pub async fn run(args: Args) -> Result<()> {
    if let Some(host) = args.host {
        return install::run(host, &args.options, false);
    }
    let (home, dry_run) = (Home::from_env()?, args.options.dry_run);
    let settings = install::settings_for_removal(&home);
    let (mut changes, mut problems) = (Vec::new(), Vec::new());
    for &host in ALL {
        for dir in settings.account.dirs_ever_used(host, &home) {
            let left = leave(host, &dir, dry_run, &mut changes);
            problems.extend(left.err().map(|error| format!("{error:#}")));
        }
    }
    // After the hooks, since each of them would start a keeper or the server again.
    if !dry_run {
        home.remove_older(byleave_state::file::CONNECTIONS, std::time::Duration::ZERO);
    }
    let mut ends_server = local::is_running(&home).await?;
    if ends_server
        && !dry_run
        && let Err(error) = shutdown::end_local(&home).await
    {
        problems.push(format!("the local server did not end: {error:#}"));
        ends_server = false;
    }
    let left = left(&home, &settings)?;
    if args.options.format.json {
        json::print([
            ("changes", changes.iter().map(Change::json).collect()),
            ("server_ended", ends_server.into()),
            ("left", serde_json::to_value(&left)?),
            ("problems", problems.clone().into()),
        ])?;
    } else {
        output::print(&report(&changes, ends_server, &left, dry_run, problems.is_empty()))?;
    }
    problems.iter().for_each(|problem| output::complain(problem));
    ensure!(problems.is_empty(), "not all of byleave is out; mend the above, and run this again");
    Ok(())
}

/// Takes the hooks, and the files of `byleave run`, out of one config directory.
fn leave(host: &dyn Host, dir: &Path, dry_run: bool, done: &mut Vec<Change>) -> Result<()> {
    for path in host.run_files().iter().map(|name| dir.join(name)) {
        let Ok(text) = fs::read_to_string(&path) else { continue };
        let change = Change { before: Some(text), after: SettingsFile { path, text: None } };
        if !dry_run {
            change.make()?;
            // A host takes an empty directory for a broken extension.
            let above = change.after.path.ancestors().skip(1);
            let mut above = above.take_while(|above| *above != dir && above.parent() != Some(dir));
            let _ = above.try_for_each(fs::remove_dir);
        }
        done.push(change);
    }
    for change in install::changes(host, dir, None)? {
        if !dry_run {
            change.make()?;
        }
        done.push(change);
    }
    Ok(())
}

fn left(home: &Home, settings: &Settings) -> Result<Vec<Left>> {
    let entry = |kind, path: &Path, detail: String| Left {
        kind,
        path: path.to_string_lossy().into_owned(),
        detail,
    };
    let holds = "your policies, the record, snapshots, tokens and config.toml".to_owned();
    let mut left = vec![entry("state directory", home.dir(), holds)];
    let work_dir = settings.work_dir(home);
    if work_dir.is_dir() {
        let holds = "scratch directories and worktrees, which may hold unsaved work".to_owned();
        left.push(entry("work directory", &work_dir, holds));
    }
    for worktree in subdirectories(&work_dir).flat_map(|project| subdirectories(&project)) {
        if worktree.join(".git").is_file() {
            let how = "`git worktree remove` takes it out and keeps its branch".to_owned();
            left.push(entry("worktree", &worktree, how));
        }
    }
    for &host in ALL.iter().filter(|host| install::is_managed(**host, "/".as_ref())) {
        let [linux, macos] = host.about().managed_dirs.unwrap_or_default();
        let dir = if cfg!(target_os = "macos") { macos } else { linux };
        let how = format!(
            "they still call byleave; as root, run `byleave uninstall {} --managed`",
            host.name()
        );
        left.push(entry("managed settings", dir.as_ref(), how));
    }
    if let Some(url) = home.read(file::TEAM)? {
        let detail = "`byleave logout` revokes this machine's tokens".to_owned();
        left.push(Left { kind: "login", path: url, detail });
    }
    left.push(entry("binary", &env::current_exe()?, "delete it last".to_owned()));
    Ok(left)
}

fn subdirectories(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn report(
    changes: &[Change],
    ends_server: bool,
    left: &[Left],
    dry_run: bool,
    whole: bool,
) -> String {
    let line = |change: &Change| {
        let (action, path) = (change.action(), change.after.path.display());
        if dry_run { format!("Would {action} {path}") } else { format!("{action}d {path}") }
    };
    let mut lines = Vec::from_iter(changes.iter().map(line));
    if ends_server {
        let said = if dry_run { "Would end the local server" } else { "ended the local server" };
        lines.push(said.to_owned());
    }
    if dry_run {
        lines.push("Nothing was changed.".to_owned());
    } else if whole && changes.is_empty() {
        lines.push("None of your hosts' own settings call byleave.".to_owned());
    } else if whole {
        let said = "Your hosts' own settings no longer call byleave. Restart any open session.";
        lines.push(said.to_owned());
    }
    lines.extend([String::new(), "Left for you to keep or delete:".to_owned()]);
    for Left { kind, path, detail } in left {
        lines.extend([format!("  {kind:<17}{path}"), format!("  {:<17}{detail}", "")]);
    }
    Vec::from_iter(lines.iter().map(|line| text::line(line))).join("\n")
}
