//! Edits `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}` in place, keeping comments and other hooks.

use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstRootNode},
};
use regex::Regex;
use serde_json::{Value, json};

use super::{items, text};
use crate::SettingsFile;

/// The `hooks` object for these handlers.
pub fn groups(handlers: &[(&str, Value)]) -> Value {
    handlers.iter().map(|(event, handler)| (*event, json!([{"hooks": [handler]}]))).collect()
}

/// Whether a handler calls `byleave hook HOST`, be it one that a person wrote.
pub fn is_ours(handler: &Value, host: &str) -> bool {
    let args = items(handler, "/args").iter().filter_map(Value::as_str);
    let line = [text(handler, "/command")].into_iter().chain(args).collect::<Vec<_>>().join(" ");
    line.split_once(&format!(" hook {host}")).is_some_and(|(program, flags)| {
        program.contains("byleave") || flags.starts_with(" --timeout ")
    })
}

/// The handlers in `groups` that may get a call of a tool with any of these `names`.
pub fn handlers_for<'a>(groups: &'a [Value], names: &[&str]) -> Vec<&'a Value> {
    let may_match = |group: &&Value| {
        // What is no regular expression here, such as `*`, may be one in the host.
        Regex::new(text(group, "/matcher").trim())
            .map_or(true, |matcher| names.iter().any(|name| matcher.is_match(name)))
    };
    groups.iter().filter(may_match).flat_map(|group| items(group, "/hooks")).collect()
}

/// `settings` with `wanted` as byleave's only handlers.
pub fn set(settings: &str, host: &str, wanted: &[(&str, Value)]) -> Result<String, String> {
    let root = CstRootNode::parse(settings, &ParseOptions::default())
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let names: Vec<_> = top.properties().iter().filter_map(|key| key.decoded_name()).collect();
    if names.iter().filter(|name| *name == "hooks").count() > 1 {
        return Err("it has `hooks` twice".into());
    }
    let hooks = top.object_value_or_create("hooks").ok_or("its `hooks` is not an object")?;
    let (mut missing, mut changed) = (wanted.to_vec(), false);
    for event in hooks.properties() {
        let Some(groups) = event.array_value() else { continue };
        let name = event.decoded_name().unwrap_or_default();
        let mut is_in_place = |group: Option<Value>| {
            let same = |(event, handler): &(&str, Value)| {
                *event == name && group == Some(json!({"hooks": [handler]}))
            };
            missing.iter().position(same).map(|index| missing.remove(index)).is_some()
        };
        let stale: Vec<_> = groups
            .elements()
            .into_iter()
            .filter(|group| !is_in_place(group.to_serde_value()))
            .collect();
        if stale.into_iter().filter(|group| remove_ours(group, host)).count() > 0 {
            changed = true;
            if is_bare(&groups) && wanted.iter().all(|(event, _)| *event != name) {
                event.remove();
            }
        }
    }
    for (event, handler) in &missing {
        let groups = hooks
            .array_value_or_create(event)
            .ok_or(format!("its `hooks.{event}` is not a list"))?;
        groups.append(input(&json!({"hooks": [handler]})));
    }
    if !changed && missing.is_empty() {
        return Ok(settings.to_owned());
    }
    if hooks.properties().is_empty() && !hooks.children().iter().any(CstNode::is_comment) {
        top.get("hooks").into_iter().for_each(|hooks| hooks.remove());
    }
    Ok(root.to_string())
}

/// Takes our handlers out of a group, and the group too if that empties it.
fn remove_ours(group: &CstNode, host: &str) -> bool {
    let Some(handlers) = group.as_object().and_then(|group| group.array_value("hooks")) else {
        return false;
    };
    let mut ours = handlers.elements();
    ours.retain(|handler| handler.to_serde_value().is_some_and(|handler| is_ours(&handler, host)));
    let found = !ours.is_empty();
    ours.into_iter().for_each(CstNode::remove);
    if found && is_bare(&handlers) {
        group.clone().remove();
    }
    found
}

fn is_bare(list: &CstArray) -> bool {
    list.elements().is_empty() && !list.children().iter().any(CstNode::is_comment)
}

/// `value`, to be put into a file.
pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}

/// What a settings file holds. One that cannot be read holds nothing.
pub fn parsed(file: &SettingsFile) -> Value {
    let text = file.text.as_deref().unwrap_or_default().trim_start_matches('\u{feff}');
    jsonc_parser::parse_to_serde_value(text, &ParseOptions::default()).unwrap_or_default()
}
