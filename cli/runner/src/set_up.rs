//! Making a new worktree fit to work in, as the owner's `[project.NAME]` settings say.

use std::{collections::VecDeque, io, path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use byleave_domain::limits::clip;
use byleave_proto::v1::SetUp;
use byleave_worktree::Worktree;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::unix::pipe::Receiver,
    process::{Child, Command},
};

use super::{Plan, blocking, progress, review, session::Session};

/// How much of a failed command's output is passed on.
const LAST_LINES: usize = 20;

/// Each lock file whose dependencies are installed beside it, with the command that does so.
const LOCK_FILES: [(&str, &str); 10] = [
    ("package-lock.json", "npm ci"),
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("uv.lock", "uv sync --locked"),
    ("poetry.lock", "poetry install"),
    ("Gemfile.lock", "bundle install"),
    ("composer.lock", "composer install"),
    ("Cargo.lock", "cargo fetch --locked"),
    ("go.sum", "go mod download"),
];

/// Sets the run's worktree up, unless that is over. Returns what the agent must know of it.
///
/// The command runs outside the sandbox, so it never runs where an agent has worked.
pub async fn once(plan: &Plan, session: &Session) -> Result<Option<String>> {
    let run = session.run();
    let Some(made) = review::worktree_of(&run).cloned() else { return Ok(None) };
    let (home, top) = (session.client.home().clone(), made.worktree.clone());
    let mut worktree = blocking(move || Worktree::open(&home, top.as_ref())).await?;
    if worktree.is_set_up() {
        return Ok(None);
    }
    let dir = Path::new(&made.path);
    let within = dir.strip_prefix(&worktree.top).unwrap_or(Path::new("")).to_owned();
    let settings = plan.settings.of_project(&run.bound_project_id, &run.project_name);
    let mut failures = Vec::new();
    for pattern in settings.iter().flat_map(|settings| &settings.copy) {
        let (worktree, within, named) = (worktree.clone(), within.clone(), pattern.clone());
        match blocking(move || worktree.copy_ignored(&within, &named)).await {
            Ok(()) => progress::notice(&format!("copied {pattern}")),
            Err(error) => failures.push((format!("copying {pattern}"), format!("{error:#}"))),
        }
    }
    match settings.map_or("", |settings| settings.setup.trim()) {
        "" => suggest(dir, &run.bound_project_id),
        command => {
            let step = |ended| SetUp { step: command.to_owned(), ended, failure: String::new() };
            session.report_set_up(step(false)).await?;
            match run_command(command, dir).await {
                Ok(()) => session.report_set_up(step(true)).await?,
                Err(error) => failures.push((command.to_owned(), format!("{error:#}"))),
            }
        }
    }
    let mut told = Vec::new();
    for (step, failure) in failures {
        told.push(format!("Setting this worktree up failed at `{step}`: {failure}"));
        session.report_set_up(SetUp { step, ended: true, failure }).await?;
    }
    blocking(move || worktree.finish_set_up()).await?;
    let advice = "Mend that if the work needs it, and say so if you could not check your work.";
    Ok((!told.is_empty()).then(|| format!("{}\n\n{advice}", told.join("\n\n"))))
}

/// The settings that would install the dependencies of the project in `dir`, if it has a lock file.
pub fn suggestion(dir: &Path, project: &str) -> Option<String> {
    let (file, command) = LOCK_FILES.iter().find(|(file, _)| dir.join(file).is_file())?;
    Some(format!(
        "the project has {file}, and a worktree starts without dependencies; to install them, put \
         setup = \"{command}\" under [project.{project}] in config.toml"
    ))
}

fn suggest(dir: &Path, project: &str) {
    suggestion(dir, project).iter().for_each(|line| progress::notice(line));
}

/// A command that ends with all its children if the run is stopped first.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

async fn run_command(command: &str, dir: &Path) -> Result<()> {
    let (output, both) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(dir).env_remove("BYLEAVE_TOKEN").process_group(0);
    shell.stdin(Stdio::null()).stdout(both.try_clone()?).stderr(both);
    let mut running = Running(shell.spawn().context("cannot start it")?);
    drop(shell);
    let mut lines = BufReader::new(Receiver::from_owned_fd(output.into())?).split(b'\n');
    let mut last = VecDeque::new();
    let status = loop {
        // A process that the command leaves behind can keep the pipe open.
        tokio::select! {
            biased;
            Ok(Some(line)) = lines.next_segment() => {
                let line = clip(String::from_utf8_lossy(&line).trim_end(), 300).into_owned();
                progress::set_up_output(&line);
                last.push_back(line);
                last.drain(..last.len().saturating_sub(LAST_LINES));
            }
            status = running.0.wait() => break status?,
        }
    };
    ensure!(status.success(), "it ended with {status}\n{}", Vec::from(last).join("\n"));
    Ok(())
}
