//! A project's own OpenCode config. The host has no folder trust, and loads all of it.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::{Invocation, Launch, LaunchError, trust::parse_json};

const CONFIGS: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];

/// What is kept of an untrusted project's config, since it runs nothing.
#[derive(Default)]
pub(super) struct Kept {
    pub denies: Map<String, Value>,
    pub instructions: Vec<PathBuf>,
}

pub(super) fn leave_out(launch: &Launch<'_>, turn: &mut Invocation) -> Result<Kept, LaunchError> {
    turn.env.push(("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "true".into()));
    // The host imports a project's plugins in spite of that variable.
    if let Some(plugins) = launch.found(&[".opencode/plugin", ".opencode/plugins"]).pop() {
        return Err(LaunchError::Untrusted(plugins));
    }
    let mut kept = Kept::default();
    for file in launch.found(&CONFIGS) {
        let config = match launch.disk.read(&file) {
            Ok(None) => continue,
            Ok(Some(text)) => parse_json(&text).filter(|config| !names_plugins(config)),
            Err(_) => None,
        };
        let config = config.ok_or_else(|| LaunchError::Untrusted(file.clone()))?;
        add_denies(&mut kept.denies, rules(config.get("permission")));
        turn.skipped.push(file);
    }
    turn.skipped.extend(launch.found(&[".opencode"]));
    let mut instructions = ["AGENTS.md", "CLAUDE.md"].iter().map(|name| launch.found(&[name]));
    kept.instructions = instructions.find(|files| !files.is_empty()).unwrap_or_default();
    Ok(kept)
}

fn names_plugins(config: &Value) -> bool {
    // To the host's parser, `__proto__` supplies the keys that are missing.
    let mut lists = ["plugin", "plugins", "__proto__"].iter().filter_map(|key| config.get(key));
    lists.any(|list| *list != json!([]))
}

/// A `permission` value by tool. A bare action is for every tool.
pub(super) fn rules(permission: Option<&Value>) -> Map<String, Value> {
    match permission {
        Some(Value::Object(rules)) => rules.clone(),
        Some(Value::String(action)) => Map::from_iter([("*".to_owned(), json!(action))]),
        _ => Map::new(),
    }
}

/// Its allows are dropped, since they would lift the person's denies.
fn add_denies(denies: &mut Map<String, Value>, by_tool: Map<String, Value>) {
    for (tool, patterns) in by_tool {
        for (pattern, _) in
            rules(Some(&patterns)).into_iter().filter(|(_, action)| action == "deny")
        {
            // `TOOL *` matches what `TOOL` does, but adds to the person's rule and never replaces it.
            if let Value::Object(kept) = denies.entry(format!("{tool} *")).or_insert(json!({})) {
                kept.insert(pattern, "deny".into());
            }
        }
    }
}
