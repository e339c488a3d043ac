//! `byleave run`

use anyhow::{Context, Result};
use byleave_hosts::Host;
use byleave_proto::v1::{Adapter, Attendance};

use crate::{
    client::Client,
    runner::{self, Plan, Start},
    state::{AdapterSettings, Settings},
};

/// Start an agent and drive it turn by turn
///
/// With neither --topic nor --project, the run is bound if the current directory is in a
/// registered project, and is a topic otherwise.
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave run --topic \"Fix the rounding in billing\"
  byleave run --project billing --cli-binary cc-work --model opus \"Add a test for refunds\"")]
pub struct Args {
    /// What the agent is to do
    #[arg(value_parser = not_blank, required_unless_present = "resume")]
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
    /// The stage that the session is recorded under [default: dev, or that of the resumed run]
    #[arg(long, value_parser = not_blank)]
    stage: Option<String>,
    /// The host's profile, such as claude
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    cli: Option<String>,
    /// The executable to start in place of the profile's own
    #[arg(long, value_name = "BINARY", value_parser = not_blank)]
    cli_binary: Option<String>,
    /// The model [default: the host's]
    #[arg(long, value_parser = not_blank)]
    model: Option<String>,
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

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is blank") } else { Ok(text.to_owned()) }
}

pub async fn run(args: Args) -> Result<()> {
    let client = Client::admin()?;
    let settings = Settings::load(client.home())?;
    let resumed = match &args.resume {
        Some(run_id) => Some(client.run(run_id).await?),
        None => None,
    };
    let sessions = || resumed.iter().flat_map(|run| run.sessions.iter().rev());
    let stage = args
        .stage
        .clone()
        .or_else(|| Some(sessions().next()?.stage.clone()))
        .unwrap_or("dev".into());
    let earlier = sessions().find(|session| session.stage == stage).cloned();
    let set = match earlier.clone().and_then(|session| session.adapter) {
        Some(Adapter { name, binary, model }) => AdapterSettings { name, binary, model },
        None => settings.adapter.clone(),
    };
    let (host, adapter) = adapter(&args, &set)?;
    let earlier = earlier.filter(|session| session.host == host.name() && !args.new_conversation);
    let conversation = earlier.map(|session| session.host_session_id).unwrap_or_default();
    let prompt = match (args.prompt, &resumed) {
        (Some(prompt), _) => prompt,
        (None, Some(run)) if conversation.is_empty() => {
            format!("Take up this work at its {stage} stage: {}", run.title)
        }
        (None, _) => "Go on where you left off.".to_owned(),
    };
    let plan = Plan {
        host,
        adapter,
        start: match (resumed, args.project) {
            (Some(run), _) => Start::Resume { run: Box::new(run), conversation },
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
        prompt,
        ask_timeout_seconds: settings.ask_timeout_seconds,
        deadline_seconds: args.deadline.unwrap_or(0),
        work_dir: settings.work_dir(client.home()),
    };
    runner::run(&client, &plan).await
}

/// Flags win over settings, and a binary or model set for one host is never used for another.
fn adapter(args: &Args, set: &AdapterSettings) -> Result<(&'static dyn Host, Adapter)> {
    let set_name = match set.name.trim() {
        "" => byleave_hosts::DEFAULT.profile(),
        name => name,
    };
    let name = args.cli.as_deref().unwrap_or(set_name).trim();
    let host = byleave_hosts::by_profile(name).with_context(|| {
        let known: Vec<_> = byleave_hosts::ALL.iter().map(|host| host.profile()).collect();
        format!("there is no profile {name:?}; choose from {}", known.join(", "))
    })?;
    let same_host =
        byleave_hosts::by_profile(set_name).is_some_and(|set| set.name() == host.name());
    let pick = |flag: &Option<String>, setting: &str| {
        flag.as_deref().unwrap_or(if same_host { setting } else { "" }).trim().to_owned()
    };
    let (binary, model) = (pick(&args.cli_binary, &set.binary), pick(&args.model, &set.model));
    Ok((host, Adapter { name: host.profile().into(), binary, model }))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn label(flags: &str, set_name: &str) -> Result<String> {
        let line = Line::try_parse_from(["run", "go"].into_iter().chain(flags.split_whitespace()))?;
        let set = AdapterSettings {
            name: set_name.into(),
            binary: "cc-work".into(),
            model: "opus".into(),
        };
        Ok(adapter(&line.args, &set)?.1.to_string())
    }

    #[test]
    fn flags_win_and_settings_apply_only_to_their_own_host() {
        assert_eq!(label("", "").unwrap(), "claude(cc-work)·opus");
        assert_eq!(label("--cli claude-code --model haiku", "").unwrap(), "claude(cc-work)·haiku");
        assert_eq!(label("--cli claude", "other").unwrap(), "claude");
        assert!(label("", "other").unwrap_err().to_string().contains("choose from claude"));
    }
}
