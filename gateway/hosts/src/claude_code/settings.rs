//! Which of Claude Code's settings a run loads. With `-p` the host itself trusts every folder.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::{
    Account, Folder, Launch, LaunchError,
    shared::{hook_settings, items, loader::LOADER},
};

const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const INSTRUCTIONS: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];

/// Trust covers the folders below, but never a repository below.
pub(super) fn trusts(folder: &Folder, account: Account<'_>) -> bool {
    let Some(dir) = (account.env)("CLAUDE_CONFIG_DIR").or_else(|| (account.env)("HOME")) else {
        return false;
    };
    let state = account.disk.json(&Path::new(&dir).join(".claude.json"));
    let within = |dir: &&Path| folder.root.as_ref().is_none_or(|root| dir.starts_with(root));
    folder.dir.ancestors().take_while(within).chain(folder.main.as_deref()).any(|dir| {
        let project = state.get("projects").and_then(|projects| projects.get(dir.to_str()?));
        project.and_then(|project| project.get("hasTrustDialogAccepted")) == Some(&json!(true))
    })
}

/// What a run adds to the account's settings.
pub(super) struct Overrides {
    /// For `--settings`.
    pub settings: Map<String, Value>,
    /// Whether the project's settings, servers, skills and `CLAUDE.md` load.
    pub loads_project: bool,
}

pub(super) fn overrides(launch: &Launch<'_>) -> Result<Overrides, LaunchError> {
    let own_file = launch.config_dir.join("settings.json");
    let own = launch.disk.json(&own_file);
    let project = launch.found(&PROJECT_SETTINGS);
    let project: Vec<_> = project.iter().map(|file| (file, launch.disk.json(file))).collect();
    let is_off = |settings: &Value| settings.get("disableAllHooks") == Some(&json!(true));

    // Our hook needs hooks on, so those that were turned off must stay out some other way.
    let mut settings = Map::from_iter([("disableAllHooks".to_owned(), json!(false))]);
    if is_off(&own) {
        if has_other_hooks(&own) {
            return Err(LaunchError::HooksOff(own_file));
        }
        let plugins = own.get("enabledPlugins").and_then(Value::as_object).into_iter().flatten();
        let plugins = plugins.map(|(name, _)| (name.clone(), json!(false)));
        settings.insert("enabledPlugins".into(), plugins.collect());
    }
    let loads_project =
        launch.trusted && !is_off(&own) && !project.iter().any(|(_, settings)| is_off(settings));
    if loads_project {
        settings.insert("env".into(), hook_variables(launch, &own));
    } else {
        settings.extend(restrictions(&project));
    }
    Ok(Overrides { settings, loads_project })
}

fn has_other_hooks(settings: &Value) -> bool {
    let events = settings.get("hooks").and_then(Value::as_object).into_iter().flatten();
    let groups = events.flat_map(|(_, groups)| items(groups, ""));
    groups
        .flat_map(|group| items(group, "/hooks"))
        .any(|handler| !hook_settings::is_ours(handler, "claude-code"))
}

/// A project's `env` reaches hooks, so these keep the person's own values.
fn hook_variables(launch: &Launch<'_>, own: &Value) -> Value {
    let value = |name: &str| {
        let set = own.get("env").and_then(|env| env.get(name)?.as_str());
        set.map(str::to_owned).or_else(|| (launch.env)(name)).unwrap_or_default()
    };
    LOADER.iter().map(|name| (*name, value(name))).collect()
}

/// What a project forbids needs no trust, so it holds although its settings do not load.
fn restrictions(project: &[(&PathBuf, Value)]) -> Map<String, Value> {
    let rules = |list: &str| {
        let of_file = project.iter().flat_map(|(file, settings)| {
            let dir = file.ancestors().nth(2).unwrap_or(file);
            items(settings, list).iter().filter_map(Value::as_str).map(|rule| anchored(rule, dir))
        });
        of_file.collect::<Vec<_>>()
    };
    let (deny, ask) = (rules("/permissions/deny"), rules("/permissions/ask"));
    let mut kept = Map::new();
    if !deny.is_empty() || !ask.is_empty() {
        kept.insert("permissions".into(), json!({"deny": deny, "ask": ask}));
    }
    if project
        .iter()
        .any(|(_, settings)| settings.pointer("/sandbox/enabled") == Some(&json!(true)))
    {
        kept.insert("sandbox".into(), json!({"enabled": true}));
    }
    kept
}

/// In a path rule, one leading `/` stands for the project and two for the root.
fn anchored(rule: &str, project: &Path) -> String {
    match rule.split_once("(/") {
        Some((tool @ ("Read" | "Edit" | "Write"), rest)) if !rest.starts_with('/') => {
            format!("{tool}(/{}/{rest}", project.display())
        }
        _ => rule.to_owned(),
    }
}

/// The project's files that are left out with its settings.
pub(super) fn skipped(launch: &Launch<'_>) -> Vec<PathBuf> {
    let others = [".mcp.json", ".claude/agents", ".claude/commands", ".claude/skills"];
    launch.found(&[&PROJECT_SETTINGS[..], &others].concat())
}

/// Tells the agent to read the instructions that the host leaves out.
pub(super) fn instructions_note(launch: &Launch<'_>) -> String {
    let files = launch.found(&INSTRUCTIONS);
    let note = |file: &PathBuf| {
        format!("\n\nThis project has instructions in {file:?}. Read them before you start.")
    };
    files.iter().map(note).collect()
}
