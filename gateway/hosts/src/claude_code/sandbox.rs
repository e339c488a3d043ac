//! Claude Code starts each command through the program that `CLAUDE_CODE_SHELL_PREFIX` names. So its
//! own rules see the command as it was written, `cd` lasts, and no other hook can undo it.

use std::path::{Path, PathBuf};

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstRootNode},
};
use serde_json::Value;

use super::managed;
use crate::{
    Env, HookCommand, Launch, Obstacle, Route, SettingsError, SettingsFile, Setup, Wrapped,
    sandbox::exec_line,
    shared::{self, text},
    trust::parse_json,
};

pub(super) const VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// The wrapper's name, wherever it is.
pub(super) const WRAPPER: &str = "byleave-shell";
const HOST: &str = "claude-code";

fn header() -> String {
    format!("#!/bin/sh\n{}", shared::HEADER)
}

/// The variable takes a program without arguments.
pub(super) fn wrapper(hook: &HookCommand) -> String {
    format!("{}{} \"$1\"\n", header(), exec_line(&hook.shell_words(HOST)))
}

fn is_ours(prefix: &str) -> bool {
    Path::new(prefix).ends_with(WRAPPER)
}

/// The path as the variable's value. The host would take what follows ` -` for arguments.
fn as_prefix(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| cfg!(target_os = "linux") && !path.contains(" -"))
}

/// Writes or removes the wrapper and its variable. A wrapper of the person's own stays.
pub(super) fn install(
    settings: &mut SettingsFile,
    script: &mut SettingsFile,
    hook: Option<&HookCommand>,
) -> Result<(), SettingsError> {
    let path = managed::in_place(&script.path);
    let mut prefix = hook.and(as_prefix(&path));
    settings.edit(|saved| {
        let current = parse_json(saved).unwrap_or_default();
        let current = text(&current, &format!("/env/{VARIABLE}"));
        if !current.is_empty() && !is_ours(current) {
            prefix = None;
            return Ok(saved.to_owned());
        }
        match current == prefix.unwrap_or_default() {
            true => Ok(saved.to_owned()),
            false => set_variable(saved, prefix),
        }
    })?;
    script.replace(&header(), prefix.and(hook).map(wrapper))
}

fn set_variable(settings: &str, value: Option<&str>) -> Result<String, String> {
    let root = CstRootNode::parse(settings, &ParseOptions::default())
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let env = top.object_value_or_create("env").ok_or("its `env` is not an object")?;
    env.get(VARIABLE).into_iter().for_each(|old| old.remove());
    if let Some(value) = value {
        env.append(VARIABLE, CstInputValue::String(value.to_owned()));
    } else if env.properties().is_empty() && !env.children().iter().any(|node| node.is_comment()) {
        top.get("env").into_iter().for_each(|env| env.remove());
    }
    Ok(root.to_string())
}

/// Where a run's wrapper goes, unless it would take the place of the person's own.
pub(super) fn for_one_launch(launch: &Launch<'_>) -> Option<String> {
    let own = launch.disk.json(&launch.config_dir.join("settings.json"));
    let inherited = (launch.env)(VARIABLE).unwrap_or_default();
    let is_free = [text(&own, &format!("/env/{VARIABLE}")), &inherited]
        .iter()
        .all(|prefix| prefix.is_empty() || is_ours(prefix));
    let path = launch.scratch.join(WRAPPER);
    as_prefix(&path).filter(|_| is_free && launch.has_sandbox).map(str::to_owned)
}

pub(super) fn can_confine(setup: &Setup<'_>) -> Result<(), Obstacle> {
    for (source, settings) in sources(setup) {
        if settings.pointer("/sandbox/enabled") == Some(&Value::Bool(true)) {
            return Err(Obstacle::OwnSandbox(source));
        }
    }
    let own = setup.account.disk.json(&setup.account.config_dir.join("settings.json"));
    let saved = || text(&own, &format!("/env/{VARIABLE}")).to_owned();
    match (setup.account.env)(VARIABLE).unwrap_or_else(saved) {
        prefix if prefix.is_empty() || is_ours(&prefix) => Ok(()),
        prefix => Err(Obstacle::OtherWrapper(prefix)),
    }
}

/// Every source of settings that the host may have loaded, with its name.
fn sources(setup: &Setup<'_>) -> Vec<(String, Value)> {
    let (config_dir, disk) = (setup.account.config_dir, setup.account.disk);
    let project = (setup.account.env)("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    let project_dirs = project.as_deref().unwrap_or(setup.cwd).ancestors();
    let mut files = vec![config_dir.join("settings.json"), config_dir.join("remote-settings.json")];
    files.extend(project_dirs.flat_map(|dir| {
        [".claude/settings.json", ".claude/settings.local.json"].map(|name| dir.join(name))
    }));
    files.push(Path::new(managed::LINUX_DIR).join("managed-settings.json"));
    files.extend(disk.list(&Path::new(managed::LINUX_DIR).join("managed-settings.d")));
    let flags = setup.flag_values(&["--settings", "--managed-settings"]).into_iter().map(|value| {
        let settings = match value.trim_start().starts_with('{') {
            true => parse_json(value).unwrap_or_default(),
            false => disk.json(&project.as_deref().unwrap_or(setup.cwd).join(value)),
        };
        ("--settings".to_owned(), settings)
    });
    files.iter().map(|file| (file.display().to_string(), disk.json(file))).chain(flags).collect()
}

/// The hook has the same variables as the command will, and the host reads this one at each call.
pub(super) fn route(setup: &Setup<'_>) -> Result<Route, Obstacle> {
    let prefix = (setup.account.env)(VARIABLE).ok_or(Obstacle::NotInstalled)?;
    let found = setup.account.disk.text(prefix.as_ref());
    let for_anyone =
        HookCommand { words: setup.hook.words.iter().take(1).cloned().collect(), ..*setup.hook };
    let is_in_force = Path::new(&prefix).is_absolute()
        && (found == wrapper(setup.hook) || setup.is_default_home && found == wrapper(&for_anyone));
    is_in_force.then_some(Route::Wrapper).ok_or(Obstacle::NotInstalled)
}

/// A command comes as `source FILE … && eval COMMAND && pwd -P >| FILE`. Hooks and MCP servers come
/// as they were written, and only they are told the project's directory.
pub(super) fn wrapped(env: Env<'_>, script: &str) -> Wrapped {
    let ending = script.rsplit_once(" && pwd -P >| ");
    let is_hosts_own = ending.is_none() && env("CLAUDE_PROJECT_DIR").is_some();
    let evaluated = ending.and_then(|(rest, _)| rest.split_once(" && eval "));
    let command = evaluated.and_then(|(_, rest)| one_word(rest.trim_end_matches(" < /dev/null")));
    let startup = script.strip_prefix("source ").and_then(|rest| rest.split_once(" 2>/dev/null"));
    let startup_file = startup.and_then(|(file, _)| one_word(file)).map(PathBuf::from);
    Wrapped {
        shell: if is_hosts_own { "/bin/sh".into() } else { shell(env, startup_file.as_deref()) },
        is_hosts_own,
        command,
        cwd_file: ending.and_then(|(_, file)| one_word(file)).map(PathBuf::from),
        startup_file,
    }
}

fn one_word(quoted: &str) -> Option<String> {
    <[String; 1]>::try_from(shlex::split(quoted)?).ok().map(|[word]| word)
}

/// The host uses bash or zsh, and names its snapshot of the person's settings after the one it chose.
fn shell(env: Env<'_>, snapshot: Option<&Path>) -> String {
    let name = snapshot.and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let chosen =
        ["bash", "zsh"].into_iter().find(|kind| name.starts_with(&format!("snapshot-{kind}")));
    let is_usable = |shell: &String| match chosen {
        Some(kind) => shell.contains(kind),
        None => shell.contains("bash") || shell.contains("zsh"),
    };
    let named = ["CLAUDE_CODE_SHELL", "SHELL"].into_iter().filter_map(env).find(is_usable);
    named.unwrap_or_else(|| chosen.unwrap_or("bash").to_owned())
}
