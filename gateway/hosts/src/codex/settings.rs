//! What Codex's own settings say of a folder and of the sandbox.

use std::path::Path;

use serde_json::json;

use super::hooks::inline;
use crate::{Account, Folder, Launch};

pub(super) fn trusts(folder: &Folder, account: Account<'_>) -> bool {
    let config = account.disk.toml(&account.config_dir.join("config.toml"));
    let level =
        |dir: &Path| config.get("projects")?.get(dir.to_str()?)?.get("trust_level")?.as_str();
    let mut dirs = [&folder.dir].into_iter().chain(&folder.root).chain(&folder.main);
    dirs.find_map(|dir| level(dir)) == Some("trusted")
}

/// The `-c` setting that a launch needs, if any.
pub(super) fn for_one_launch(launch: &Launch<'_>) -> Option<String> {
    if launch.trusted {
        let dirs = [launch.cwd].into_iter().chain(launch.root);
        let trust = dirs.map(|dir| (dir.to_string_lossy(), json!({"trust_level": "trusted"})));
        return Some(format!("projects={}", inline(&trust.collect())));
    }
    // Left alone, the sandbox of an untrusted folder is read-only, and every edit would ask twice.
    let files = [launch.config_dir, Path::new("/etc/codex")].map(|dir| dir.join("config.toml"));
    let is_chosen = files.iter().map(|file| launch.disk.toml(file)).any(|config| {
        config.contains_key("sandbox_mode") || config.contains_key("default_permissions")
    });
    let is_profile = |arg: &String| arg.starts_with("-p") || arg.starts_with("--profile");
    (!is_chosen && !launch.extra_args.iter().any(is_profile))
        .then(|| r#"sandbox_mode="workspace-write""#.to_owned())
}
