//! `byleave run --dry-run`

use std::{collections::BTreeMap, env};

use anyhow::Result;
use byleave_hosts::Launch;
use serde_json::{Map, json};

use super::Args;
use crate::{
    adapters::{Choice, Launcher},
    commands::hook,
    output::{self, json, text},
    state::{Home, Settings, launch::LaunchDir},
};

/// Stands for what only a started session has.
const SESSION: &str = "SESSION";

pub fn print(
    args: &Args,
    choices: &BTreeMap<String, Choice>,
    settings: &Settings,
    home: &Home,
) -> Result<()> {
    let (mut stages, mut lines) = (Map::new(), Vec::new());
    for (stage, choice) in choices {
        let launcher = Launcher::new(choice, settings)?;
        let turn = launcher.host.launch(&Launch {
            message: args.prompt.as_deref().unwrap_or("PROMPT"),
            resume: None,
            model: &launcher.adapter.model,
            context: "CONTEXT",
            extra_args: &launcher.args,
            hook: &hook::command(launcher.host, home, settings.ask_timeout_seconds, Some(SESSION))?,
            cwd: &env::current_dir()?,
            scratch: LaunchDir::of(home, SESSION).path(),
            config_dir: &launcher.config_dir,
            // What is inherited may hold keys.
            env: &|_| None,
        });
        let argv: Vec<_> = [launcher.program].into_iter().chain(turn.args).collect();
        let variables: BTreeMap<_, _> = launcher.env.into_iter().chain(turn.env).collect();
        let mut command = String::new();
        for (name, value) in &variables {
            command += &format!("{name}={} ", shlex::try_quote(value)?);
        }
        command += &shlex::try_join(argv.iter().map(String::as_str))?;
        let label = launcher.adapter.with_account(&launcher.account);
        lines.push(text::line(&format!("# {stage}: {label}")));
        lines.push(text::line(&format!(
            "{command} <<< {}",
            shlex::try_quote(turn.input.trim_end())?
        )));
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
