//! The events that the plugin passes on, and OpenCode's tools in byleave's vocabulary.

use byleave_proto::v1::{Call, Subagent};
use byleave_tool_call::Tool;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{questions, stream};
use crate::{
    CallRef, DecodeError, EventKind, HostEvent,
    shared::{
        self, items, module_dialog, patch,
        plugin::Context,
        text,
        tools::{self, Fields, Input, PURPOSE},
    },
};

/// A plugin hook's two arguments, with its name as `type`, or an event of the host's bus.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload<'a> {
    r#type: Option<String>,
    #[serde(default)]
    ctx: Context,
    #[serde(default)]
    input: Value,
    #[serde(borrow, default)]
    output: Output<'a>,
    /// The sessions from the person's down to the one that makes the call, without the first.
    #[serde(default)]
    lineage: Vec<Value>,
    #[serde(default)]
    mcp_servers: Vec<String>,
    /// The `tokens` of each reply since the last turn ended.
    #[serde(default)]
    tokens: Vec<Value>,
}

#[derive(Default, Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    text: Option<String>,
    #[serde(default)]
    parts: Value,
}

pub(super) fn decode(payload: &[u8]) -> Result<HostEvent, DecodeError> {
    let Payload { r#type, mut ctx, input, output, lineage, mcp_servers, tokens } =
        shared::parse(payload)?;
    let kind = match (r#type.as_deref(), output.args) {
        (_, Some(args)) => {
            let name = Some(text(&input, "/tool")).filter(|name| !name.is_empty());
            let subagent = |agent| Subagent {
                id: text(agent, "/id").into(),
                name: text(agent, "/name").into(),
            };
            let call =
                translate(name.ok_or(DecodeError::Missing("input.tool"))?, args, &mcp_servers)?;
            EventKind::ToolCall(Call { lineage: lineage.iter().map(subagent).collect(), ..call })
        }
        (Some("tool.execute.before"), None) => return Err(DecodeError::Missing("output.args")),
        (Some("session.created"), _) => EventKind::SessionStart,
        (Some("chat.message"), _) => EventKind::Prompt {
            text: items(&output.parts, "").iter().map(|part| text(part, "/text")).collect(),
        },
        (Some("session.idle"), _) => EventKind::TurnEnd {
            message: output.text.unwrap_or_default(),
            usage: Some(tokens.iter().map(stream::usage).sum()),
        },
        (Some("dispose"), _) => EventKind::SessionEnd { reason: String::new(), usage: None },
        (None, _) if input.is_null() => return Err(DecodeError::Missing("type")),
        _ => questions::answered(payload)
            .or_else(|| module_dialog::event(payload))
            .unwrap_or(EventKind::Other),
    };
    if ctx.session_id.is_empty() {
        text(&input, "/sessionID").clone_into(&mut ctx.session_id);
    }
    Ok(ctx.event(kind))
}

pub(super) fn call_ref(payload: &[u8]) -> Option<CallRef> {
    module_dialog::call_ref(text(&shared::parse::<Payload<'_>>(payload).ok()?.input, "/callID"))
}

const FILE: Fields = &[("filePath", "path")];
const SEARCH: Fields = &[("path", "path"), ("include", "glob")];
const EDIT: Fields = &[
    ("filePath", "path"),
    ("oldString", "oldText"),
    ("newString", "newText"),
    ("replaceAll", "replaceAll"),
];

pub(super) fn translate(
    name: &str,
    raw: &RawValue,
    mcp_servers: &[String],
) -> serde_json::Result<Call> {
    let input: Input = serde_json::from_str(raw.get())?;
    let (tool, fields): (Tool, Fields) = match name {
        "bash" => (Tool::Bash, &[("workdir", "workdir"), ("description", PURPOSE)]),
        "read" => (Tool::Read, FILE),
        "write" => (Tool::Write, FILE),
        "edit" => (Tool::Edit, EDIT),
        "grep" => (Tool::Grep, SEARCH),
        "glob" => (Tool::Find, SEARCH),
        "skill" => (Tool::Skill, &[("name", "name")]),
        "webfetch" => (Tool::WebFetch, &[]),
        "websearch" => (Tool::WebSearch, &[]),
        "task" => (Tool::Task, &[("description", PURPOSE)]),
        "apply_patch" => {
            return Ok(patch::call(
                input.get("patchText").and_then(Value::as_str).unwrap_or_default(),
            ));
        }
        "todowrite" | "todoread" | "question" | "plan_enter" | "plan_exit" | "invalid" => {
            return tools::whole(Tool::Todo.name(), &input, raw);
        }
        _ => {
            // An MCP tool is `server_tool`, with `_` for what a name may not hold.
            let split = |server: &'_ String| {
                let prefix =
                    server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + "_";
                Some((server.clone(), name.strip_prefix(&prefix)?))
            };
            return match mcp_servers.iter().filter_map(split).max_by_key(|(server, _)| server.len())
            {
                Some((server, tool)) => tools::mcp(&server, tool, raw),
                None => tools::whole(name, &input, raw),
            };
        }
    };
    Ok(tools::renamed(tool, input, fields))
}
