//! byleave's sandbox cannot start inside Codex's. So Codex's stays on, and one rule lets
//! `byleave shell` out of it. That command runs only what the hook has just allowed.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{import, other_hooks};
use crate::{
    Disk, HookCommand, Obstacle, Rewrite, Route, Setup, ShellCall,
    sandbox::exec_line,
    shared::{self, items, text},
};
use byleave_policy::Action;

const HOST: &str = "codex";
/// A run's copy of the rule. No flag adds one.
pub(super) const RUN_RULE: &str = "rules/byleave-run.rules";
/// The most of a command that the host shows beside the id.
const LABEL_CHARS: usize = 200;

pub(super) fn rule_file(hook: &HookCommand) -> String {
    let pattern = [&["exec".to_owned()][..], &hook.shell_words(HOST)].concat();
    format!("{}prefix_rule(pattern = {}, decision = \"allow\")\n", shared::HEADER, json!(pattern))
}

pub(super) fn route(setup: &Setup<'_>, call: &ShellCall<'_>) -> Result<Route, Obstacle> {
    let turn = current_turn(setup.account.disk, call.transcript).unwrap_or_default();
    // The payload has the call's directory, which the agent chooses.
    let started_in = Some(text(&turn, "/cwd")).filter(|dir| !dir.is_empty());
    let setup = &Setup { cwd: started_in.map_or(setup.cwd, Path::new), ..*setup };
    other_hooks::check(setup)?;

    let words = setup.hook.shell_words(HOST);
    let mut keeping = Rewrite::keeping(&words, call.command);
    // The agent may name a shell that has no `exec`.
    keeping.after.insert_str(0, " || exit");
    match own_sandbox(setup, &turn) {
        OwnSandbox::Off => return Ok(Route::Rewrite(keeping)),
        OwnSandbox::WorkspaceWrite => {}
        OwnSandbox::Stricter => return Err(Obstacle::OwnSandbox("this session".into())),
    }
    let files = rule_files(setup);
    let ours = rule_file(setup.hook);
    if setup.args.iter().any(|arg| arg == "--ignore-rules")
        || files.iter().all(|(_, rules)| *rules != ours)
    {
        return Err(Obstacle::NotInstalled);
    }
    // The rule lets a command out only if nothing else is in it, so the host's rules cannot see
    // the agent's text. A command that one of them might match stays in the host's hands.
    if is_forbidden(setup, &files, call.command)? {
        return Ok(Route::Rewrite(keeping));
    }
    let is_safe = |c: &char| !c.is_control() && !matches!(c, '\'' | '\\');
    let label =
        call.command.chars().take(LABEL_CHARS).map(|c| Some(c).filter(is_safe).unwrap_or(' '));
    Ok(Route::Rewrite(Rewrite {
        before: format!("{} ", exec_line(&words)),
        after: format!(" '{}'", label.collect::<String>()),
        leaves_host_sandbox: true,
        ..Rewrite::default()
    }))
}

pub(super) fn rewrite(command: &str) -> String {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": {"command": command},
    }})
    .to_string()
}

enum OwnSandbox {
    Off,
    /// It stops nothing that byleave's does not.
    WorkspaceWrite,
    /// It is read-only or hides files, or the host does not say.
    Stricter,
}

fn own_sandbox(setup: &Setup<'_>, turn: &Value) -> OwnSandbox {
    let entries = items(turn, "/permission_profile/file_system/entries");
    let hides = entries.iter().any(|entry| !matches!(text(entry, "/access"), "read" | "write"));
    let is_bypassed = || {
        let flags = ["--dangerously-bypass-approvals-and-sandbox", "--yolo"];
        setup.args.iter().any(|arg| flags.contains(&arg.as_str()))
            || setup.flag_values(&["-s", "--sandbox"]) == ["danger-full-access"]
    };
    match text(turn, "/sandbox_policy/type") {
        "danger-full-access" | "external-sandbox" => OwnSandbox::Off,
        "workspace-write" if !hides => OwnSandbox::WorkspaceWrite,
        "" if is_bypassed() => OwnSandbox::Off,
        _ => OwnSandbox::Stricter,
    }
}

/// The settings of the turn, which only the transcript has. A person can change them between turns.
fn current_turn(disk: &dyn Disk, transcript: &str) -> Option<Value> {
    [1 << 18, 1 << 22, 1 << 26].into_iter().find_map(|bytes| {
        let end = disk.read_end(transcript.as_ref(), bytes).ok()?;
        let lines = end.lines().rev().filter(|line| line.contains("\"turn_context\""));
        let mut rows = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        rows.find(|row| text(row, "/type") == "turn_context")?.get("payload").cloned()
    })
}

fn rule_files(setup: &Setup<'_>) -> Vec<(PathBuf, String)> {
    let disk = setup.account.disk;
    let files =
        other_hooks::config_dirs(setup).into_iter().flat_map(|dir| disk.list(&dir.join("rules")));
    let files = files.filter(|file| file.extension().is_some_and(|ending| ending == "rules"));
    files.map(|file| (file.clone(), disk.text(&file))).collect()
}

/// Whether a rule of the host's forbids `command`. It fails if one might forbid it or ask about it.
fn is_forbidden(
    setup: &Setup<'_>,
    files: &[(PathBuf, String)],
    command: &str,
) -> Result<bool, Obstacle> {
    let obstacle = |file: &Path| Obstacle::OwnRule(file.display().to_string());
    let mut managed = other_hooks::managed_files(setup).into_iter();
    if let Some(file) = managed.find(|file| setup.account.disk.text(file).contains("prefix_rules"))
    {
        return Err(obstacle(&file));
    }
    let unquoted = command.replace(['\'', '"', '\\'], "");
    let words = unquoted.split(|c: char| c.is_whitespace() || ";&|()<>`".contains(c));
    let words: Vec<_> =
        words.flat_map(|word| [Some(word), word.rsplit('/').next()]).flatten().collect();
    let mut doubt = None;
    for (file, rules) in files {
        for (action, prefix) in import::restrictions(rules).ok_or_else(|| obstacle(file))? {
            let starts_with_it = |part: &Vec<String>| part.starts_with(&prefix);
            if action == Action::Deny && plain_commands(command).iter().any(starts_with_it) {
                return Ok(true);
            }
            if prefix
                .iter()
                .flat_map(|word| word.split_whitespace())
                .all(|word| words.contains(&word))
            {
                doubt = Some(obstacle(file));
            }
        }
    }
    doubt.map_or(Ok(false), Err)
}

/// The words of each command, in a script so plain that the host is sure to split it too.
fn plain_commands(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("&&", ";").replace("||", ";");
    let is_plain = script.chars().all(|c| c.is_alphanumeric() || " \n;|-_./:,+@".contains(c));
    let commands = script.split([';', '|', '\n']).filter(|_| is_plain);
    commands.map(|command| command.split_whitespace().map(str::to_owned).collect()).collect()
}
