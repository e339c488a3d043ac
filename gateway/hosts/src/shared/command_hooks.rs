//! The hook events and replies that Claude Code and Codex share.

use byleave_proto::v1::{Call, Subagent};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{DecodeError, EventKind, HostEvent, Reply};

/// Shown beside the host's spinner while a hook runs.
pub const STATUS: &str = "byleave: if this waits, answer with `byleave inbox`";

/// How the prompts begin that a host writes itself, where it does not give their `source`.
const WAKEUPS: [&str; 6] = [
    "<task-notification>",
    "<channel source=",
    "<teammate-message",
    "<agent-message",
    "<cross-session-message",
    "<subagent_notification>",
];

#[derive(Deserialize)]
struct Payload<'a> {
    hook_event_name: String,
    session_id: String,
    transcript_path: Option<String>,
    cwd: Option<String>,
    #[serde(default)]
    model: Value,
    prompt: Option<String>,
    #[serde(default)]
    source: Value,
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

/// `translate` gets a tool's name, its input and its MCP server.
pub fn decode(
    payload: &[u8],
    translate: fn(&str, &RawValue, &str) -> serde_json::Result<Call>,
) -> Result<HostEvent, DecodeError> {
    let payload: Payload<'_> = super::parse(payload)?;
    let cwd = payload.cwd.unwrap_or_default();
    let kind = match payload.hook_event_name.as_str() {
        "SessionStart" => EventKind::SessionStart,
        "UserPromptSubmit" if payload.agent_id.is_none() => {
            let text = payload.prompt.unwrap_or_default();
            let by_host = payload.source.as_str().is_some_and(|by| !matches!(by, "user" | "sdk"))
                || WAKEUPS.iter().any(|start| text.trim_start().starts_with(start));
            if by_host { EventKind::Wakeup { text } } else { EventKind::Prompt { text } }
        }
        "PreToolUse" => {
            let name = payload.tool_name.filter(|name| !name.is_empty());
            let name = name.ok_or(DecodeError::Missing("tool_name"))?;
            let input = payload.tool_input.ok_or(DecodeError::Missing("tool_input"))?;
            let subagent = payload
                .agent_id
                .map(|id| Subagent { id, name: payload.agent_type.unwrap_or_default() });
            EventKind::ToolCall(Call {
                cwd: cwd.clone(),
                lineage: subagent.into_iter().collect(),
                ..translate(&name, input, super::text(&payload.mcp_server, "/name"))?
            })
        }
        "Stop" => EventKind::TurnEnd {
            message: payload.last_assistant_message.unwrap_or_default(),
            usage: None,
        },
        "SessionEnd" => {
            EventKind::SessionEnd { reason: payload.reason.unwrap_or_default(), usage: None }
        }
        _ => EventKind::Other,
    };
    let model = payload.model.as_str().unwrap_or_default().to_owned();
    let transcript = payload.transcript_path.unwrap_or_default();
    Ok(HostEvent { host_session_id: payload.session_id, cwd, model, kind, transcript })
}

pub fn encode(reply: &Reply) -> String {
    let context = |event: &str, text: &str| json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}});
    let decision = |decision: &str, reason: &str| {
        json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }})
    };
    let reply = match reply {
        Reply::Nothing => json!({}),
        Reply::SessionContext(text) => context("SessionStart", text),
        Reply::PromptContext(text) => context("UserPromptSubmit", text),
        Reply::Allow { reason } => decision("allow", reason),
        Reply::Ask { reason } => decision("ask", reason),
        Reply::Deny { reason } => decision("deny", reason),
        Reply::Reprompt(text) => json!({"decision": "block", "reason": text}),
        Reply::Notice(text) => json!({"systemMessage": text}),
    };
    reply.to_string()
}
