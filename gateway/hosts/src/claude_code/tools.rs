//! Claude Code's tools in byleave's vocabulary.

use byleave_proto::v1::Call;
use serde_json::value::RawValue;

use crate::shared::tools::{self, Fields, Input, PURPOSE};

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

const FILE: Fields = &[("file_path", "path")];
const SEARCH: Fields = &[("path", "path"), ("glob", "glob")];
const DESCRIBED: Fields = &[("description", PURPOSE)];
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

pub(super) fn translate(name: &str, raw: &RawValue, mcp_server: &str) -> serde_json::Result<Call> {
    let input: Input = serde_json::from_str(raw.get())?;
    if let Some((server, tool)) = tools::split_mcp(name, mcp_server) {
        return tools::mcp(server, tool, raw);
    }
    let (tool, fields): (&str, Fields) = match name {
        "Bash" | "PowerShell" => ("bash", DESCRIBED),
        "Monitor" if input.contains_key("command") => ("bash", DESCRIBED),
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
        "Agent" | "Task" => ("task", DESCRIBED),
        _ if BOOKKEEPING.contains(&name) => return tools::whole("todo", raw),
        _ => return tools::whole(name, raw),
    };
    Ok(tools::renamed(tool, input, fields))
}
