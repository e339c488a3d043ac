//! A call's input as a log may hold it: enough to evaluate it again, without contents or secrets.

use serde_json::{Map, Value};

use byleave_tool_call::{AsCallRef, CallRef, MASK, RedactedCall, Tool, field, secret_text};

use crate::analysis::foreign;
use crate::findings::Subject;
use crate::{Place, Policy, built_in, paths};

impl Policy {
    /// A call with only what a verdict depends on, so without contents or prose.
    pub fn without_contents(&self, call: CallRef) -> RedactedCall {
        let alias = self.shell_tools.get(call.tool);
        let alias = alias.or_else(|| self.managed.as_ref()?.shell_tools.get(call.tool));
        let tool = call.known_tool();
        let is_evaluated = |name: &str| match alias {
            Some(alias) => {
                name == alias.command_argument || alias.workdir_argument.as_deref() == Some(name)
            }
            None => Tool::evaluated_fields(tool).contains(&name),
        };
        let paths_of = (!tool.is_some_and(Tool::has_content)).then_some(self);
        let redact = |(name, value): (&String, &Value)| {
            let kept = match value {
                _ if is_evaluated(name) => value.clone(),
                Value::String(_) if field::names_target(name) => value.clone(),
                Value::String(json) if tool == Some(Tool::Mcp) && field::is_mcp_arguments(name) => {
                    let decoded = serde_json::from_str(json).ok();
                    redact_values(name, decoded.as_ref().unwrap_or(value), paths_of)
                }
                _ => redact_values(name, value, paths_of),
            };
            (name.clone(), kept)
        };
        RedactedCall::new(
            call.tool,
            call.input.as_object().into_iter().flatten().map(redact).collect(),
        )
    }

    /// The call with [`MASK`] in place of whatever looks like a secret, if anything does.
    pub fn mask_secrets(&self, call: &RedactedCall) -> Option<RedactedCall> {
        let CallRef { tool, input } = call.as_call_ref();
        if !holds_secret(input) {
            return None;
        }
        let mut masked = mask(input, |text| secret_text::replace(text, MASK).into_owned());
        // What looks like a quoted secret may be the gap between two quotes, with a command in it.
        if count_commands(self, tool, &masked) != count_commands(self, tool, input) {
            masked = mask(input, |text| secret_text::replace_sparingly(text, MASK).into_owned());
        }
        (masked != *input).then(|| RedactedCall::new(tool, masked))
    }
}

/// The shape of `value`, with its text gone but for what `paths_of` would evaluate as a path.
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
        && (foreign::path_likeness(policy, key, text).is_some()
            || text.starts_with(['~', '$'])
            || paths::from_file_url(text).is_some()
            || built_in::names_service(text))
}

fn holds_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => secret_text::is_in(text),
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

fn count_commands(policy: &Policy, tool: &str, input: &Value) -> usize {
    let place = Place { cwd: "/", ..Place::default() };
    let findings = policy.analyse(CallRef { tool, input }, place).map(|analysis| analysis.findings);
    findings
        .iter()
        .flatten()
        .filter(|finding| matches!(finding.subject, Subject::Command(_)))
        .count()
}
