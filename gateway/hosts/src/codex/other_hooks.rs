//! Finds hooks of others that get shell calls. Codex takes the rewrite of the hook that ends last.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{
    Disk, Obstacle, Setup,
    shared::{hook_settings, items},
    trust::parse_json,
};

const EVENT: &str = "PreToolUse";
const SHELL_TOOLS: [&str; 4] = ["Bash", "shell", "shell_command", "exec_command"];
const SYSTEM_DIR: &str = "/etc/codex";

/// The directories that the host may take settings from.
pub(super) fn config_dirs(setup: &Setup<'_>) -> Vec<PathBuf> {
    let home = (setup.account.env)("HOME").map(PathBuf::from).unwrap_or_default();
    // The one in the home directory is an account's, and no project's.
    let projects = setup.cwd.ancestors().filter(|dir| *dir != home).map(|dir| dir.join(".codex"));
    [SYSTEM_DIR.into(), setup.account.config_dir.to_owned()].into_iter().chain(projects).collect()
}

/// An administrator's requirements, and the host's copies of those that its server sets.
pub(super) fn managed_files(setup: &Setup<'_>) -> Vec<PathBuf> {
    let mut files = setup.account.disk.list(setup.account.config_dir);
    files.retain(|file| {
        file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("cloud-"))
    });
    files.push(Path::new(SYSTEM_DIR).join("requirements.toml"));
    files
}

pub(super) fn check(setup: &Setup<'_>) -> Result<(), Obstacle> {
    let disk = setup.account.disk;
    let is_settings = |file: &PathBuf| {
        file.ends_with("hooks.json") || file.extension().is_some_and(|ending| ending == "toml")
    };
    let dirs = config_dirs(setup).into_iter().flat_map(|dir| [dir.join("agents"), dir]);
    let files = dirs.flat_map(|dir| disk.list(&dir)).filter(is_settings);
    let mut files =
        files.chain(managed_files(setup)).chain(plugin_files(disk, setup.account.config_dir));
    if let Some(file) = files.find(|file| has_other_hook(&disk.text(file))) {
        return Err(Obstacle::OtherHook(file.display().to_string()));
    }
    let joined = setup.args.iter().filter_map(|arg| arg.strip_prefix("-c"));
    match setup.flag_values(&["-c", "--config"]).into_iter().chain(joined).any(has_other_hook) {
        true => Err(Obstacle::OtherHook("its command line".into())),
        false => Ok(()),
    }
}

/// Each installed plugin's manifest, and the files that it may keep hooks in.
fn plugin_files(disk: &dyn Disk, config_dir: &Path) -> Vec<PathBuf> {
    // They are kept by marketplace, name and version.
    let below = |dirs: Vec<PathBuf>| dirs.iter().flat_map(|dir| disk.list(dir)).collect();
    let plugins: Vec<PathBuf> = below(below(disk.list(&config_dir.join("plugins/cache"))));
    let mut files = Vec::new();
    for plugin in plugins {
        files.extend(["hooks/hooks.json", "hooks.json"].map(|name| plugin.join(name)));
        for name in [".codex-plugin/plugin.json", ".claude-plugin/plugin.json", "plugin.json"] {
            let manifest = disk.json(&plugin.join(name));
            let named = manifest.get("hooks").into_iter().chain(items(&manifest, "/hooks"));
            files.extend(named.filter_map(Value::as_str).map(|path| plugin.join(path)));
            files.push(plugin.join(name));
        }
    }
    files
}

/// Settings that name the event in a form that is not known here count as having one.
fn has_other_hook(settings: &str) -> bool {
    if !settings.contains(EVENT) {
        return false;
    }
    let parsed = toml::from_str::<Value>(settings).ok().or_else(|| parse_json(settings));
    match parsed.as_ref().and_then(|parsed| parsed.get("hooks")?.get(EVENT)?.as_array()) {
        Some(groups) => hook_settings::handlers_for(groups, &SHELL_TOOLS)
            .iter()
            .any(|handler| !hook_settings::is_ours(handler, "codex")),
        None => parsed.is_none_or(|parsed| parsed.to_string().contains(EVENT)),
    }
}
