//! Codex's hook settings. It skips, without a word, a handler whose digest it has not been told
//! to trust.

use data_encoding::HEXLOWER;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::approvals;
use crate::{
    HookCommand, SettingsError, SettingsFile,
    shared::{command_hooks::STATUS, hook_settings, items},
};

const HOST: &str = "codex";

fn handler(event: &str, hook: &HookCommand) -> Value {
    let (command, timeout) = (hook.with_dialog().for_shell(), hook.hung_seconds());
    match event {
        "PreToolUse" => json!({
            "type": "command", "command": command, "timeout": timeout, "onFailure": "block",
            "statusMessage": STATUS,
        }),
        // With `onFailure` the host would prompt the model again at every failure.
        "Stop" => json!({"type": "command", "command": command, "timeout": timeout}),
        // Without a reply the host asks the person, or under `exec` refuses the request.
        approvals::EVENT => json!({"type": "command", "command": command, "timeout": timeout}),
        "SessionEnd" => json!({"type": "command", "command": command, "timeout": 3}),
        _ => json!({"type": "command", "command": command, "timeout": 20}),
    }
}

/// The `-c` settings that add and trust the hooks of a runner.
pub(super) fn for_one_launch(hook: &HookCommand) -> Vec<String> {
    let group = |event| json!({"hooks": [handler(event, hook)]});
    // The policy has allowed an MCP call by the time that the host asks about it.
    let allow = approvals::reply(json!({"behavior": "allow"}));
    let allow =
        json!({"type": "command", "command": format!("printf %s '{allow}'"), "timeout": 20});
    let requests = vec![
        json!({"matcher": "^mcp__", "hooks": [allow]}),
        json!({"matcher": "^(Bash|apply_patch)$", "hooks": [handler(approvals::EVENT, hook)]}),
    ];
    let (mut settings, mut state) = (Vec::new(), serde_json::Map::new());
    for (event, groups) in [
        ("PreToolUse", vec![group("PreToolUse")]),
        ("SessionStart", vec![group("SessionStart")]),
        (approvals::EVENT, requests),
    ] {
        for (position, group) in groups.iter().enumerate() {
            for (index, handler) in items(group, "/hooks").iter().enumerate() {
                state.insert(
                    key("/<session-flags>/config.toml", event, position, index),
                    json!({"trusted_hash": digest(event, group.get("matcher"), handler)}),
                );
            }
        }
        settings.push(format!("hooks.{event}={}", inline(&groups.into())));
    }
    settings.push(format!("hooks.state={}", inline(&state.into())));
    settings
}

pub(super) fn install(
    hooks: &mut SettingsFile,
    config: Option<&mut SettingsFile>,
    hook: Option<&HookCommand>,
) -> Result<(), SettingsError> {
    let events =
        ["PreToolUse", approvals::EVENT, "SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"];
    let wanted: Vec<_> =
        events.into_iter().filter_map(|event| Some((event, handler(event, hook?)))).collect();
    let before = placed(hooks);
    hooks.edit(|text| hook_settings::set(text, HOST, &wanted))?;
    // An administrator's hooks need no trust.
    let Some(config) = config else { return Ok(()) };
    let after = placed(hooks);
    config.edit(|text| {
        let mut config: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
            format!("it is not TOML: {}", error.message())
        })?;
        // Writing a file out again can tidy it, which is not ours to do without cause.
        let untouched = config.to_string();
        let state =
            subtable(config.as_table_mut(), "hooks").and_then(|hooks| subtable(hooks, "state"));
        move_trust(state.ok_or("its `hooks.state` is not a table")?, &before, &after);
        Ok(Some(config.to_string())
            .filter(|edited| *edited != untouched)
            .unwrap_or_else(|| text.to_owned()))
    })
}

/// A handler in a file, with the key under which it is trusted.
#[derive(PartialEq)]
struct Placed {
    key: String,
    event: String,
    handler: Value,
}

fn placed(file: &SettingsFile) -> Vec<Placed> {
    let settings = hook_settings::parsed(file);
    let mut found = Vec::new();
    for (event, groups) in settings.get("hooks").and_then(Value::as_object).into_iter().flatten() {
        for (group, handlers) in items(groups, "").iter().enumerate() {
            for (index, handler) in items(handlers, "/hooks").iter().enumerate() {
                let key = key(&file.path.to_string_lossy(), event, group, index);
                found.push(Placed { key, event: event.clone(), handler: handler.clone() });
            }
        }
    }
    found
}

/// Trust goes by position, so that of the person's own handlers moves when ours come or go.
fn move_trust(state: &mut dyn TableLike, before: &[Placed], after: &[Placed]) {
    let is_ours = |placed: &&Placed| hook_settings::is_ours(&placed.handler, HOST);
    for gone in before.iter().filter(is_ours).filter(|placed| !after.contains(placed)) {
        state.remove(&gone.key);
    }
    let theirs = before
        .iter()
        .filter(|placed| !is_ours(placed))
        .zip(after.iter().filter(|placed| !is_ours(placed)));
    for (old, new) in theirs.filter(|(old, new)| old.key != new.key) {
        state.remove(&old.key).map(|trust| state.insert(&new.key, trust));
    }
    for ours in after.iter().filter(is_ours) {
        let digest = digest(&ours.event, None, &ours.handler);
        if let Some(trust) = subtable(state, &ours.key)
            && trust.get("trusted_hash").and_then(Item::as_str) != Some(&digest)
        {
            trust.insert("trusted_hash", toml_edit::value(digest));
        }
    }
}

fn subtable<'a>(parent: &'a mut dyn TableLike, name: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    parent.get_mut(name)?.as_table_like_mut()
}

fn key(source: &str, event: &str, group: usize, index: usize) -> String {
    format!("{source}:{}:{group}:{index}", snake_case(event))
}

fn digest(event: &str, matcher: Option<&Value>, handler: &Value) -> String {
    let mut handler = handler.as_object().cloned().unwrap_or_default();
    handler.insert("async".into(), false.into());
    handler.sort_keys();
    let fields = [("event_name", json!(snake_case(event))), ("hooks", json!([handler]))];
    let identity: Value =
        fields.into_iter().chain(matcher.map(|matcher| ("matcher", matcher.clone()))).collect();
    format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(identity.to_string())))
}

fn snake_case(name: &str) -> String {
    let spell = |c: char| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase());
    name.chars().flat_map(spell).skip(1).collect()
}

/// JSON without nulls as an inline TOML value. JSON's strings and numbers are valid there.
pub(super) fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(","))
        }
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}={}", json!(key), inline(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        plain => plain.to_string(),
    }
}
