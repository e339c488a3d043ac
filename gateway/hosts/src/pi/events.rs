//! The events that the extension passes on. pi's tools are byleave's vocabulary already.

use byleave_proto::v1::Call;
use byleave_tool_call::Tool;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::stream;
use crate::{
    CallRef, DecodeError, EventKind, HostEvent,
    shared::{
        self, module_dialog,
        plugin::Context,
        tools::{self, Fields, Input},
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload<'a> {
    r#type: String,
    #[serde(default)]
    ctx: Context,
    prompt: Option<String>,
    reason: Option<String>,
    tool_name: Option<String>,
    tool_call_id: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    /// The messages since the last turn ended.
    #[serde(default)]
    messages: Vec<Value>,
}

pub(super) fn decode(bytes: &[u8]) -> Result<HostEvent, DecodeError> {
    let payload: Payload<'_> = shared::parse(bytes)?;
    let usage = Some(payload.messages.iter().map(stream::usage).sum());
    let kind = match payload.r#type.as_str() {
        "session_start" => EventKind::SessionStart,
        "before_agent_start" => EventKind::Prompt { text: payload.prompt.unwrap_or_default() },
        "tool_call" => {
            let name = payload.tool_name.ok_or(DecodeError::Missing("toolName"))?;
            EventKind::ToolCall(translate(
                &name,
                payload.input.ok_or(DecodeError::Missing("input"))?,
            )?)
        }
        "agent_before_settle" => EventKind::TurnEnd {
            message: payload.messages.last().map(stream::said).unwrap_or_default(),
            usage,
        },
        "session_shutdown" => {
            EventKind::SessionEnd { reason: payload.reason.unwrap_or_default(), usage }
        }
        _ => module_dialog::event(bytes).unwrap_or(EventKind::Other),
    };
    Ok(payload.ctx.event(kind))
}

pub(super) fn call_ref(payload: &[u8]) -> Option<CallRef> {
    module_dialog::call_ref(&shared::parse::<Payload<'_>>(payload).ok()?.tool_call_id?)
}

pub(super) fn translate(name: &str, raw: &RawValue) -> serde_json::Result<Call> {
    let mut input: Input = serde_json::from_str(raw.get())?;
    if let Some((server, tool)) = tools::split_mcp(name, "") {
        return tools::mcp(server, tool, raw);
    }
    let (tool, fields): (Tool, Fields) = match name {
        "bash" => (Tool::Bash, &[]),
        "powershell" => {
            input.insert("powershell".into(), true.into());
            (Tool::Bash, &[])
        }
        "read" => (Tool::Read, &[("path", "path")]),
        "write" => (Tool::Write, &[("path", "path")]),
        "find" => (Tool::Find, &[("path", "path")]),
        "ls" => (Tool::Ls, &[("path", "path")]),
        "edit" => (Tool::Edit, &[("path", "path"), ("edits", "edits")]),
        "grep" => (Tool::Grep, &[("path", "path"), ("glob", "glob")]),
        _ => return tools::whole(name, &input, raw),
    };
    let is_space =
        |c| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}');
    tools::respell(&mut input, "path", |path| path.replace(is_space, " "));
    Ok(tools::renamed(tool, input, fields))
}
