//! Hook payloads and replies.

use byleave_proto::v1::Call;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::tools;
use crate::{DecodeError, EventKind, HostEvent, Reply, shared};

/// The host reports our own re-prompt as a prompt, which would reset the count of rounds.
const REPROMPT: &str = "[byleave] ";

#[derive(Deserialize)]
struct Payload<'a> {
    hook_event_name: String,
    session_id: String,
    transcript_path: Option<String>,
    cwd: Option<String>,
    prompt: Option<String>,
    prompt_response: Option<String>,
    reason: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    #[serde(default)]
    mcp_context: Value,
}

pub(super) fn decode(payload: &[u8]) -> Result<HostEvent, DecodeError> {
    let payload: Payload<'_> = shared::parse(payload)?;
    let (cwd, prompt) = (payload.cwd.unwrap_or_default(), payload.prompt.unwrap_or_default());
    let kind = match payload.hook_event_name.as_str() {
        "SessionStart" => EventKind::SessionStart,
        "BeforeAgent" if !prompt.starts_with(REPROMPT) => {
            let typed = prompt
                .strip_prefix("<hook_context>")
                .and_then(|rest| rest.split_once("</hook_context>"));
            EventKind::Prompt {
                text: typed.map_or(prompt.as_str(), |(_, typed)| typed.trim_start()).to_owned(),
            }
        }
        "BeforeTool" => {
            let name = payload.tool_name.filter(|name| !name.is_empty());
            let name = name.ok_or(DecodeError::Missing("tool_name"))?;
            let input = payload.tool_input.ok_or(DecodeError::Missing("tool_input"))?;
            EventKind::ToolCall(Call {
                cwd: cwd.clone(),
                ..tools::translate(&name, input, &payload.mcp_context)?
            })
        }
        "AfterAgent" => {
            let message = unanswered(&payload.prompt_response.unwrap_or_default()).to_owned();
            EventKind::TurnEnd { message, usage: None }
        }
        "SessionEnd" => {
            EventKind::SessionEnd { reason: payload.reason.unwrap_or_default(), usage: None }
        }
        _ => EventKind::Other,
    };
    let transcript = payload.transcript_path.unwrap_or_default();
    Ok(HostEvent {
        host_session_id: payload.session_id,
        cwd,
        model: String::new(),
        kind,
        transcript,
    })
}

/// `prompt_response` holds all that was said since the person's prompt, answered blocks too. The
/// transcript has the last message alone; without it, a block counts only if nothing follows it.
fn unanswered(response: &str) -> &str {
    match response.rsplit_once("\n```") {
        Some((_, after)) if !after.trim_start_matches('`').trim().is_empty() => after.trim(),
        _ => response,
    }
}

/// Where `replace` finds no file at a relative path, it edits any file whose path ends that way.
/// So an allow hands it the absolute path that was evaluated.
pub(super) fn pin_edit(payload: &[u8], reply: &str) -> Option<String> {
    let mut reply: Value = serde_json::from_str(reply).ok()?;
    if shared::text(&reply, "/decision") != "allow" {
        return None;
    }
    let payload: Payload<'_> = shared::parse(payload).ok()?;
    if payload.tool_name? != "replace" || payload.mcp_context.is_object() {
        return None;
    }
    let mut input: Value = serde_json::from_str(payload.tool_input?.get()).ok()?;
    let path = input.get_mut("file_path")?;
    let relative = path.as_str().filter(|path| !path.starts_with('/'))?;
    *path = format!("{}/{}", payload.cwd?, relative.strip_prefix("@/").unwrap_or(relative)).into();
    let output = json!({"hookEventName": "BeforeTool", "tool_input": input});
    reply.as_object_mut()?.insert("hookSpecificOutput".into(), output);
    Some(reply.to_string())
}

pub(super) fn encode(reply: &Reply) -> Value {
    let context = |event: &str, text: &str| json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}});
    match reply {
        Reply::Nothing => json!({}),
        Reply::SessionContext(text) => context("SessionStart", text),
        Reply::PromptContext(text) => context("BeforeAgent", text),
        Reply::Allow { .. } => json!({"decision": "allow"}),
        Reply::Ask { reason } | Reply::Deny { reason } => {
            json!({"decision": "deny", "reason": reason})
        }
        Reply::Reprompt(text) => json!({"decision": "deny", "reason": format!("{REPROMPT}{text}")}),
        Reply::Notice(text) => json!({"systemMessage": text}),
    }
}
