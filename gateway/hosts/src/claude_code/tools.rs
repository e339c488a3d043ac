//! Claude Code's tools in byleave's vocabulary.

use byleave_proto::v1::Call;
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

/// The host's name for a field, and ours.
type Fields = &'static [(&'static str, &'static str)];

/// Tools that touch only the host's own state.
const BOOKKEEPING: &[&str] = &[
    "AskUserQuestion",
    "BashOutput",
    "EnterPlanMode",
    "ExitPlanMode",
    "KillShell",
    "ListAgents",
    "ReportFindings",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
];

/// Fields that rules act on. One that the host would ignore must not pass for ours.
const RESERVED: &[&str] = &[
    "cellId",
    "cellType",
    "editMode",
    "edits",
    "name",
    "newSource",
    "newText",
    "oldText",
    "path",
    "replaceAll",
    "workdir",
];

const FILE: Fields = &[("file_path", "path")];
const SEARCH: Fields = &[("path", "path")];
const EDIT: Fields = &[
    ("file_path", "path"),
    ("old_string", "oldText"),
    ("new_string", "newText"),
    ("replace_all", "replaceAll"),
];
const NOTEBOOK: Fields = &[
    ("notebook_path", "path"),
    ("cell_id", "cellId"),
    ("new_source", "newSource"),
    ("cell_type", "cellType"),
    ("edit_mode", "editMode"),
];

#[derive(Serialize)]
struct McpInput<'a> {
    server: &'a str,
    tool: &'a str,
    arguments: &'a RawValue,
}

pub(super) fn translate(
    name: &str,
    raw: &RawValue,
    mcp_server: Option<&str>,
) -> serde_json::Result<Call> {
    let call = |tool: &str, input_json| Call { tool: tool.into(), input_json, ..Call::default() };
    let mut input: Map<String, Value> = serde_json::from_str(raw.get())?;
    if let Some((server, tool)) = split_mcp(name, mcp_server) {
        return Ok(call("mcp", serde_json::to_string(&McpInput { server, tool, arguments: raw })?));
    }
    let (tool, fields): (&str, Fields) = match name {
        "Bash" | "PowerShell" => ("bash", &[]),
        "Monitor" if input.contains_key("command") => ("bash", &[]),
        "Read" => ("read", FILE),
        "Write" => ("write", FILE),
        "Edit" => ("edit", EDIT),
        "NotebookEdit" => ("notebook_edit", NOTEBOOK),
        "Grep" => ("grep", SEARCH),
        "Glob" => ("find", SEARCH),
        "LS" => ("ls", SEARCH),
        "Skill" => ("skill", &[("skill", "name")]),
        "WebFetch" => ("web_fetch", &[]),
        "WebSearch" => ("web_search", &[]),
        "Agent" | "Task" => ("task", &[]),
        _ if BOOKKEEPING.contains(&name) => return Ok(call("todo", raw.get().into())),
        _ => return Ok(call(name, raw.get().into())),
    };
    let purpose = match tool {
        "bash" | "task" => input.shift_remove("description"),
        _ => None,
    };
    let input = input.into_iter().map(|(key, value)| (our_name(key, fields), value)).collect();
    Ok(Call {
        purpose: purpose.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
        ..call(tool, Value::Object(input).to_string())
    })
}

fn our_name(key: String, fields: Fields) -> String {
    match fields.iter().find(|(theirs, _)| *theirs == key) {
        Some((_, ours)) => (*ours).to_owned(),
        None if RESERVED.contains(&key.as_str()) => format!("host_{key}"),
        None => key,
    }
}

/// Splits `mcp__server__tool`. Only the payload's own server name settles one that holds `__`.
fn split_mcp<'a>(name: &'a str, server: Option<&'a str>) -> Option<(&'a str, &'a str)> {
    let rest = name.strip_prefix("mcp__")?;
    server
        .and_then(|server| Some((server, rest.strip_prefix(server)?.strip_prefix("__")?)))
        .or_else(|| rest.split_once("__"))
}
