//! Hook payloads and replies.

use byleave_proto::v1::{Call, Subagent};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::tools;
use crate::{DecodeError, EventKind, HostEvent, Reply};

#[derive(Deserialize)]
struct Payload<'a> {
    hook_event_name: String,
    session_id: String,
    cwd: Option<String>,
    #[serde(default)]
    model: Value,
    prompt: Option<String>,
    last_assistant_message: Option<String>,
    reason: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    #[serde(default)]
    mcp_server: Value,
    agent_id: Option<String>,
    agent_type: Option<String>,
}

pub(super) fn decode(payload: &[u8]) -> Result<HostEvent, DecodeError> {
    let payload = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload);
    let payload: Payload<'_> = serde_json::from_slice(payload)?;
    if payload.session_id.is_empty() {
        return Err(DecodeError::Missing("session_id"));
    }
    let cwd = payload.cwd.unwrap_or_default();
    let kind = match payload.hook_event_name.as_str() {
        "SessionStart" => EventKind::SessionStart,
        "UserPromptSubmit" => EventKind::Prompt { text: payload.prompt.unwrap_or_default() },
        "PreToolUse" => {
            let name = payload.tool_name.filter(|name| !name.is_empty());
            let name = name.ok_or(DecodeError::Missing("tool_name"))?;
            let input = payload.tool_input.ok_or(DecodeError::Missing("tool_input"))?;
            let server = payload.mcp_server.get("name").and_then(Value::as_str);
            let subagent = payload
                .agent_id
                .map(|id| Subagent { id, name: payload.agent_type.unwrap_or_default() });
            EventKind::ToolCall(Call {
                cwd: cwd.clone(),
                lineage: subagent.into_iter().collect(),
                ..tools::translate(&name, input, server)?
            })
        }
        "Stop" => {
            EventKind::TurnEnd { message: payload.last_assistant_message.unwrap_or_default() }
        }
        "SessionEnd" => EventKind::SessionEnd { reason: payload.reason.unwrap_or_default() },
        _ => EventKind::Other,
    };
    let model = payload.model.as_str().unwrap_or_default().to_owned();
    Ok(HostEvent { host_session_id: payload.session_id, cwd, model, kind })
}

pub(super) fn encode(reply: &Reply) -> Value {
    let context = |event: &str, text: &str| json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}});
    let decision = |decision: &str, reason: &str| {
        json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }})
    };
    match reply {
        Reply::Nothing => json!({}),
        Reply::SessionContext(text) => context("SessionStart", text),
        Reply::PromptContext(text) => context("UserPromptSubmit", text),
        Reply::Allow { reason } => decision("allow", reason),
        Reply::Deny { reason } => decision("deny", reason),
        Reply::Reprompt(text) => json!({"decision": "block", "reason": text}),
        Reply::Notice(text) => json!({"systemMessage": text}),
    }
}
