//! A call's input as a log may hold it: enough to judge it again, without contents or secrets.

pub(crate) mod secrets;

use serde_json::{Map, Value};

use crate::analysis::{Subject, foreign};
use crate::{Call, Place, Policy, built_in, paths};

const MASK: &str = "REDACTED";
/// The fields that say what a call is about.
const NAMING: &[&str] =
    &["path", "to", "url", "name", "server", "tool", "connect", "describe", "search", "query"];

pub(crate) fn judged_fields(policy: &Policy, Call { tool, input }: Call) -> Value {
    let alias =
        policy.shell_tools.get(tool).or_else(|| policy.managed.as_ref()?.shell_tools.get(tool));
    let own = match (alias, tool) {
        (Some(alias), _) => {
            [alias.command_argument.as_str(), alias.workdir_argument.as_deref().unwrap_or_default()]
        }
        (_, "bash") => ["command", "workdir"],
        (_, "grep" | "find") => ["pattern", "glob"],
        (_, "patch") => ["files", ""],
        _ => ["paths", ""],
    };
    let has_contents =
        matches!(tool, "write" | "edit" | "patch" | "notebook_edit" | "task" | "todo");
    let field = |(name, value): (&String, &Value)| {
        let is_named = value.is_string() && NAMING.contains(&name.as_str());
        let kept = match value
            .as_str()
            .filter(|_| tool == "mcp" && matches!(name.as_str(), "args" | "arguments"))
        {
            _ if is_named || own.contains(&name.as_str()) => value.clone(),
            Some(json) => {
                let decoded = serde_json::from_str(json).unwrap_or_else(|_| value.clone());
                redact_values(name, &decoded, Some(policy))
            }
            None => redact_values(name, value, (!has_contents).then_some(policy)),
        };
        (name.clone(), kept)
    };
    Value::Object(input.as_object().into_iter().flatten().map(field).collect())
}

/// The shape of `value`, with its text gone but for what `paths_of` would judge as a path.
fn redact_values(key: &str, value: &Value, paths_of: Option<&Policy>) -> Value {
    match value {
        Value::String(text) if paths_of.is_some_and(|it| may_be_path(it, key, text.trim())) => {
            value.clone()
        }
        Value::String(_) => Value::from(""),
        Value::Array(items) => {
            let mut items: Vec<_> =
                items.iter().map(|item| redact_values(key, item, paths_of)).collect();
            items.dedup();
            Value::Array(items)
        }
        Value::Object(fields) => {
            let field = |(name, value): (&String, &Value)| {
                (name.clone(), redact_values(name, value, paths_of))
            };
            Value::Object(fields.iter().map(field).collect::<Map<_, _>>())
        }
        _ => value.clone(),
    }
}

fn may_be_path(policy: &Policy, key: &str, text: &str) -> bool {
    text.len() <= crate::limits::MAX_PATH_BYTES
        && !text.contains('\n')
        && (foreign::looks(policy, key, text).is_some()
            || text.starts_with(['~', '$'])
            || paths::from_file_url(text).is_some()
            || built_in::names_service(text))
}

pub(crate) fn masked(policy: &Policy, Call { tool, input }: Call) -> Option<Value> {
    if !holds_secret(input) {
        return None;
    }
    let mut masked = mask(input, |text| secrets::replace(text, MASK).into_owned());
    // What looks like a quoted secret may be the gap between two quotes, with a command in it.
    if commands(policy, tool, &masked) != commands(policy, tool, input) {
        masked = mask(input, |text| secrets::replace_sparingly(text, MASK).into_owned());
    }
    (masked != *input).then_some(masked)
}

fn holds_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => secrets::is_in(text),
        Value::Array(items) => items.iter().any(holds_secret),
        Value::Object(fields) => fields.values().any(holds_secret),
        _ => false,
    }
}

fn mask(value: &Value, text: impl Fn(&str) -> String + Copy) -> Value {
    match value {
        Value::String(plain) => Value::String(text(plain)),
        Value::Array(items) => items.iter().map(|item| mask(item, text)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), mask(value, text))).collect()
        }
        _ => value.clone(),
    }
}

fn commands(policy: &Policy, tool: &str, input: &Value) -> usize {
    let place = Place { cwd: "/", ..Place::default() };
    let findings = policy.analyse(Call { tool, input }, place).map(|analysis| analysis.findings);
    findings
        .iter()
        .flatten()
        .filter(|finding| matches!(finding.subject, Subject::Command(_)))
        .count()
}
