//! The dialog that a module of ours draws for an ask, and the events by which it reports.

use byleave_evidence::text::line;
use byleave_proto::v1::{Call, GrantScope};
use byleave_tool_call::Tool;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{CallRef, Choice, DialogAnswer, DialogAsk, EventKind, Host};

/// The field in which pi's tools take a purpose.
const PURPOSE: &str = "_permissionPurpose";

/// What `bridge.ts` adds to the events of a dialog.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    r#type: String,
    call_id: String,
    #[serde(default)]
    pick: String,
    #[serde(default)]
    reason: String,
}

/// The event, if the payload is one of a dialog.
pub fn event(payload: &[u8]) -> Option<EventKind> {
    let Step { r#type, call_id, pick, reason } = super::parse(payload).ok()?;
    let allow = |remember| Choice::Allow { remember, note: String::new() };
    let choice = match (r#type.as_str(), pick.as_str()) {
        ("dialog_open", _) => {
            return Some(EventKind::DialogOpen(CallRef { id: call_id, content: String::new() }));
        }
        ("dialog_answer", "allow") => allow(None),
        ("dialog_answer", "run") => allow(Some(GrantScope::Run)),
        ("dialog_answer", "project") => allow(Some(GrantScope::Project)),
        ("dialog_answer", _) => Choice::Deny { reason },
        _ => return None,
    };
    Some(EventKind::DialogAnswered(vec![DialogAnswer { call_id, choice, acted: false }]))
}

/// The call with this id.
pub fn call_ref(id: &str) -> Option<CallRef> {
    (!id.is_empty()).then(|| CallRef { id: id.to_owned(), content: id.to_owned() })
}

/// The reply that opens the dialog of `dialog.ts`, for the tool call in `payload`.
pub fn open(host: &dyn Host, payload: &[u8], ask: &DialogAsk) -> Option<String> {
    let EventKind::ToolCall(call) = host.decode(payload).ok()?.kind else { return None };
    let input: Value = serde_json::from_str(&call.input_json).unwrap_or_default();
    let mut notes = Vec::new();
    let purpose = [call.purpose.as_str(), super::text(&input, &format!("/{PURPOSE}"))].concat();
    if !purpose.is_empty() {
        notes.push(format!("Purpose (the agent's claim): {}", line(&purpose)));
    }
    notes.push(line(&ask.reason));
    let option = |label: &str, pick: &str| json!({"label": label, "pick": pick});
    let mut options = vec![option("Allow", "allow")];
    options.extend(ask.scopes.iter().filter_map(|scope| match scope {
        GrantScope::Run => Some(option("Allow, and remember for this run", "run")),
        GrantScope::Project => Some(option("Allow, and remember for this project", "project")),
        GrantScope::Unspecified => None,
    }));
    if options.len() > 1 {
        let each = ask.patterns.iter().map(|it| format!("{} `{}`", it.surface, it.pattern));
        notes.push(line(&format!("Remembering covers {}.", Vec::from_iter(each).join(", "))));
    }
    options.extend([option("Deny", "deny"), option("Deny, and say why", "explain")]);
    let dialog =
        json!({"call": lines(&call, &input), "notes": notes, "show": ask.show, "options": options});
    Some(json!({"kind": "ask", "text": "", "command": ask.command, "dialog": dialog}).to_string())
}

/// Every field of the call. A shell call starts with its command, and any other with its tool.
fn lines(call: &Call, input: &Value) -> Vec<String> {
    let command = input.get("command").and_then(Value::as_str);
    let command = command.filter(|_| call.tool == Tool::Bash.name());
    let mut lines: Vec<_> = command.unwrap_or(&call.tool).split('\n').map(line).collect();
    let fields = input.as_object().into_iter().flatten();
    for (name, value) in fields.filter(|(name, _)| *name != PURPOSE) {
        if command.is_none() || name != "command" {
            add_field(&mut lines, name, value);
        }
    }
    lines
}

fn add_field(lines: &mut Vec<String>, name: &str, value: &Value) {
    match value {
        Value::String(text) if text.contains('\n') => {
            lines.push(format!("{}:", line(name)));
            let rows = text.split_terminator('\n').map(|row| line(&row.replace('\t', "    ")));
            lines.extend(rows.map(|row| format!("  {row}")));
        }
        Value::String(text) => lines.push(line(&format!("{name}: {text}"))),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().for_each(|item| add_field(lines, name, item));
        }
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().for_each(|(key, it)| add_field(lines, &format!("{name}.{key}"), it));
        }
        other => lines.push(line(&format!("{name}: {other}"))),
    }
}
