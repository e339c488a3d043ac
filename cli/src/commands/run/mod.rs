//! `byleave run`

mod dry_run;
mod place;
mod stages;

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use byleave_proto::v1::{Attendance, Run, Session};

use super::values::not_blank;
use byleave_client::Client;
use byleave_output::{self as output, Format, json, record};
use byleave_runner::{self as runner, Plan, Start, Switch, Thread, background};
use byleave_state::{Settings, adapters::Launcher};

/// Start an agent and drive it turn by turn
///
/// With neither --topic nor --project, the run is bound if the current directory is in a
/// registered project, and is a topic otherwise.
#[derive(Clone, clap::Args)]
#[command(after_help = "Example:
  byleave run --topic \"Fix the rounding in billing\"
  byleave run --project billing --cli-binary cc-work --model opus \"Add a test for refunds\"
  byleave run --worktree --detach \"Add VAT to the invoices\"")]
pub struct Args {
    /// What the agent is to do
    #[arg(value_parser = not_blank, required_unless_present_any = ["resume", "dry_run"])]
    prompt: Option<String>,
    /// Go on with this run, in its directory and with its conversation
    #[arg(long, value_name = "RUN", conflicts_with_all = ["topic", "project"])]
    resume: Option<String>,
    /// With --resume: start a new conversation
    #[arg(long, requires = "resume")]
    new_conversation: bool,
    /// Start with no project, in a scratch directory
    #[arg(long, conflicts_with = "project")]
    topic: bool,
    /// Start in this project: an id or a name
    #[arg(long, value_parser = not_blank)]
    project: Option<String>,
    /// Work in a new git worktree of the project, whose change you then review and merge
    #[arg(long, conflicts_with_all = ["topic", "resume"])]
    worktree: bool,
    /// Return at once; the run goes on in the background, and then waits for a follow-up
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    #[arg(long, hide = true)]
    in_background: bool,
    /// The stage that the session is recorded under [default: dev, or that of the resumed run]
    #[arg(long, value_parser = not_blank)]
    stage: Option<String>,
    #[arg(help = format!("The profile: {}, or one of your own", byleave_hosts::choices(|host| host.profile)))]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    cli: Option<String>,
    /// The executable to start in place of the profile's own
    #[arg(long, value_name = "BINARY", value_parser = not_blank)]
    cli_binary: Option<String>,
    /// The model [default: the host's]
    #[arg(long, value_parser = not_blank)]
    model: Option<String>,
    /// The account, as [account.NAME] in config.toml has it
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    account: Option<String>,
    /// Take the [adapter] tables from this file, such as a bmad-loop policy.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Load the project's own hooks, servers and env files, although the host does not trust it
    #[arg(long, conflicts_with = "topic")]
    trust: bool,
    /// Print each stage's command, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
    /// Wait for nobody: gates take their recommendation, and asks are denied
    #[arg(long)]
    headless: bool,
    /// Gates take their recommendation after a countdown; asks still wait for a person
    #[arg(long, conflicts_with = "headless")]
    autopilot: bool,
    /// Let a question expire after this long, such as 30m [default: never]
    #[arg(long, value_name = "SPAN", value_parser = super::values::seconds)]
    deadline: Option<u32>,
}

pub async fn run(args: Args) -> Result<()> {
    let mut ended = session(args.clone()).await?;
    while let Some(Switch { run_id, account }) = ended {
        let failed = format!("run {run_id} did not finish under the account {account}");
        let resumed = Args {
            resume: Some(run_id),
            account: Some(account),
            prompt: None,
            new_conversation: false,
            topic: false,
            project: None,
            worktree: false,
            cli_binary: None,
            ..args.clone()
        };
        ended = session(resumed).await.context(failed)?;
    }
    Ok(())
}

/// Runs one session. A budget's card may end it with another account to go on under.
async fn session(args: Args) -> Result<Option<Switch>> {
    let client = Client::admin()?;
    let settings = Settings::load(client.home())?;
    let resumed = match &args.resume {
        Some(run_id) => Some(client.run(run_id).await?),
        None => None,
    };
    let last_stage = resumed.as_ref().and_then(|run| Some(run.sessions.last()?.stage.clone()));
    let stage = args.stage.clone().or(last_stage).unwrap_or("dev".into());
    let choices = stages::choose(&client, &args, &settings, resumed.as_ref(), &stage).await?;
    if args.dry_run {
        return dry_run::print(&args, &choices, &settings, client.home(), resumed.as_ref())
            .map(|()| None);
    }
    anyhow::ensure!(
        !args.format.json || args.detach,
        "--json needs --dry-run or --detach; follow a run with `byleave log RUN --json`"
    );
    let launcher = Launcher::new(&choices.get(&stage).cloned().unwrap_or_default(), &settings)?;
    let declared = launcher.declared(&settings)?;
    let wants_worktree = match args.in_background || args.topic || resumed.is_some() {
        true => args.worktree,
        false => place::wants_worktree(&client, &args, &settings).await?,
    };
    if args.detach && !args.in_background {
        return detach(&client, &args, wants_worktree).await.map(|()| None);
    }
    let thread = resumed
        .as_ref()
        .filter(|_| !args.new_conversation)
        .and_then(|run| thread(run, &stage, &launcher, &settings));
    let prompt = match (args.prompt, &resumed) {
        (Some(prompt), _) => prompt,
        (None, Some(run)) if thread.is_none() => {
            format!("Take up this work at its {stage} stage: {}", run.title)
        }
        (None, _) => "Go on where you left off.".to_owned(),
    };
    let plan = Plan {
        declared,
        wants_worktree,
        in_background: args.in_background,
        launcher,
        adapters: choices
            .into_iter()
            .map(|(stage, choice)| {
                (
                    stage,
                    Launcher::new(&choice, &settings)
                        .map_or(choice.adapter, |launcher| launcher.adapter),
                )
            })
            .collect(),
        thread: thread.unwrap_or_default(),
        start: match (resumed, args.project) {
            (Some(run), _) => Start::Resume(Box::new(run)),
            (None, Some(project)) => Start::Project(project),
            (None, None) if args.topic => Start::Topic,
            (None, None) => Start::Here,
        },
        stage,
        attendance: match (args.headless, args.autopilot) {
            (true, _) => Attendance::Headless,
            (_, true) => Attendance::Autopilot,
            _ => Attendance::Attended,
        },
        trust: args.trust,
        prompt,
        deadline_seconds: args.deadline.unwrap_or(0),
        work_dir: settings.work_dir(client.home()),
        settings,
    };
    runner::run(&client, &plan).await
}

/// Starts this same command in the background.
async fn detach(client: &Client, args: &Args, wants_worktree: bool) -> Result<()> {
    let offered = (wants_worktree && !args.worktree).then(|| "--worktree".into());
    let given = env::args_os().skip_while(|arg| arg != "run").skip(1);
    let run = client.run(&background::start(offered.into_iter().chain(given))?).await?;
    if args.format.json {
        return json::print([("run", json::one(&run)?)]);
    }
    output::print(&format!(
        "◆ started in the background: {}\n  `byleave log {} --follow` shows it, and `byleave top` shows all.",
        record::heading(&run),
        run.id
    ))
}

/// The conversation that `stage` last had, if this host can go on with it.
fn thread(run: &Run, stage: &str, launcher: &Launcher, settings: &Settings) -> Option<Thread> {
    // A session that failed to start never held it.
    let held = |session: &&Session| session.stage == stage && !session.host_session_id.is_empty();
    let last =
        run.sessions.iter().rfind(held).filter(|session| session.host == launcher.host.name())?;
    let earlier =
        Launcher::new(&stages::kept(last, settings), settings).unwrap_or_else(|_| launcher.clone());
    let place = |launcher: &Launcher| (launcher.program.clone(), launcher.config_dir.clone());
    let sharing =
        run.sessions.iter().filter(|session| session.host_session_id == last.host_session_id);
    Some(Thread {
        id: last.host_session_id.clone(),
        transcript: last.transcript.clone(),
        dir: [&last.conversation_dir, &last.cwd].into_iter().find(|dir| !dir.is_empty())?.into(),
        switched_from: (place(&earlier) != place(launcher)).then_some(earlier),
        used: sharing.filter_map(|session| session.tokens).sum(),
    })
}
