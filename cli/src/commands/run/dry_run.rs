//! `byleave run --dry-run`

use std::{collections::BTreeMap, env};

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_hosts::Launch;
use byleave_proto::v1::Run;
use serde_json::{Map, json};

use super::Args;
use byleave_hook as hook;
use byleave_output::{self as output, json, text};
use byleave_runner::trust::{self, Trust};
use byleave_state::{
    Home, Settings,
    adapters::{Choice, Launcher},
    launch::LaunchDir,
    local_disk as disk,
    local_disk::LocalDisk,
};

/// Stands for what only a started session has.
const SESSION: &str = "SESSION";

pub fn print(
    args: &Args,
    choices: &BTreeMap<String, Choice>,
    settings: &Settings,
    home: &Home,
    resumed: Option<&Run>,
) -> Result<()> {
    let (mut stages, mut lines) = (Map::new(), Vec::new());
    // Only a started run knows its scratch directory or its project's checkout.
    let dir = match resumed {
        Some(run) if !run.dir.is_empty() => run.dir.clone().into(),
        _ if args.topic || args.project.is_some() => settings.work_dir(home),
        _ => env::current_dir()?,
    };
    for (stage, choice) in choices {
        let launcher = Launcher::new(choice, settings)?;
        let thread = resumed
            .filter(|_| !args.new_conversation)
            .and_then(|run| super::thread(run, stage, &launcher, settings));
        let trust = Trust::of(&launcher, settings, resumed, &dir);
        let turn = launcher.host.launch(&Launch {
            message: args.prompt.as_deref().unwrap_or("PROMPT"),
            resume: thread.as_ref().map(|thread| thread.resume(&thread.dir)),
            model: &launcher.adapter.model,
            context: "CONTEXT",
            extra_args: &launcher.args,
            hook: &hook::command(launcher.host, home, settings.ask_timeout_seconds, Some(SESSION))?,
            cwd: &dir,
            root: trust.root.as_deref(),
            trusted: args.trust || trust.is_trusted,
            has_sandbox: byleave_sandbox::probe(home, settings).is_ok(),
            home: &disk::home(),
            disk: &LocalDisk,
            scratch: LaunchDir::of(home, SESSION).path(),
            config_dir: &launcher.config_dir,
            // What is inherited may hold keys.
            env: &|_| None,
        });
        let turn = turn.map_err(trust::refusal)?;
        let argv: Vec<_> = [launcher.program].into_iter().chain(turn.args).collect();
        let is_secret = |name: &str| {
            ["KEY", "TOKEN", "SECRET", "PASSWORD"]
                .iter()
                .any(|word| name.to_uppercase().contains(word))
        };
        let mut variables: BTreeMap<_, _> = launcher.env.into_iter().chain(turn.env).collect();
        variables
            .iter_mut()
            .filter(|(name, _)| is_secret(name))
            .for_each(|(_, value)| *value = "REDACTED".into());
        let mut command = String::new();
        for (name, value) in &variables {
            command += &format!("{name}={} ", quoted(value)?);
        }
        command += &argv.iter().map(|word| quoted(word)).collect::<Result<Vec<_>>>()?.join(" ");
        let label = launcher.adapter.with_account(&launcher.account);
        lines.push(text::line(&format!("# {stage}: {label}")));
        lines.push(text::line(&format!("{command} <<< {}", quoted(turn.input.trim_end())?)));
        let adapter = launcher.adapter;
        let shown = json!({
            "name": adapter.name, "binary": adapter.binary, "model": adapter.model, "label": adapter.to_string(),
            "account": launcher.account, "extra_args": choice.extra_args, "argv": argv, "env": variables, "stdin": turn.input,
        });
        stages.insert(stage.clone(), shown);
    }
    if args.format.json {
        json::print([("stages", stages.into())])
    } else {
        output::print(&lines.join("\n"))
    }
}

/// One word for bash, on one line.
fn quoted(word: &str) -> Result<String> {
    match word.chars().any(text::is_hazard) {
        true => Ok(format!("$'{}'", word.as_bytes().escape_ascii())),
        false => Ok(shlex::try_quote(word)?.into_owned()),
    }
}
