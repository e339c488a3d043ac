//! Claude Code's tools in byleave's vocabulary.

use byleave_proto::v1::Call;
use byleave_tool_call::Tool;
use serde::de::Error;
use serde_json::{Value, value::RawValue};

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

/// Tools that keep their own name, each with the field that names the files it opens.
const OPENING: &[(&str, &str)] = &[
    ("LSP", "filePath"),
    ("SendFile", "files"),
    ("SendUserFile", "files"),
    ("SendUserMessage", "attachments"),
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
    let mut input: Input = serde_json::from_str(raw.get())?;
    if let Some((server, tool)) = tools::split_mcp(name, mcp_server) {
        return tools::mcp(server, tool, raw);
    }
    if let Some((_, field)) = OPENING.iter().find(|(tool, _)| *tool == name) {
        let files = match input.get(*field) {
            Some(Value::Array(files)) => files.clone(),
            one => one.into_iter().cloned().collect(),
        };
        return Ok(tools::opening(name, input, files));
    }
    let has = |field| input.get(field).is_some_and(|value| !value.is_null() && value != "");
    let (tool, fields): (Tool, Fields) = match name {
        "Bash" => (Tool::Bash, DESCRIBED),
        "PowerShell" => {
            input.insert("powershell".into(), true.into());
            (Tool::Bash, DESCRIBED)
        }
        "Monitor" if has("command") && has("ws") => {
            return Err(Error::custom("Monitor takes either `command` or `ws`"));
        }
        "Monitor" if has("command") => (Tool::Bash, DESCRIBED),
        // The host names its own plan, which is Markdown. Any other file is not its own state.
        "ExitPlanMode" if has("planFilePath") => {
            let plan = input.get("planFilePath").cloned();
            let other =
                plan.filter(|plan| !plan.as_str().is_some_and(|plan| plan.ends_with(".md")));
            return Ok(tools::opening(Tool::Todo.name(), input, other.into_iter().collect()));
        }
        "Read" => (Tool::Read, FILE),
        "Write" => (Tool::Write, FILE),
        "Edit" => (Tool::Edit, EDIT),
        "NotebookEdit" => (Tool::NotebookEdit, NOTEBOOK),
        "Grep" => (Tool::Grep, SEARCH),
        "Glob" => (Tool::Find, SEARCH),
        "LS" => (Tool::Ls, SEARCH),
        "Skill" => (Tool::Skill, &[("skill", "name")]),
        "WebFetch" => (Tool::WebFetch, &[]),
        "WebSearch" => (Tool::WebSearch, &[]),
        "Agent" | "Task" => (Tool::Task, DESCRIBED),
        _ if BOOKKEEPING.contains(&name) => return tools::whole(Tool::Todo.name(), &input, raw),
        _ => return tools::whole(name, &input, raw),
    };
    Ok(tools::renamed(tool, input, fields))
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    fn ours(name: &str, input: &Value, server: &str) -> (String, Value) {
        let call = translate(name, &to_raw_value(input).unwrap(), server).unwrap();
        (call.tool, serde_json::from_str(&call.input_json).unwrap())
    }

    #[test]
    fn a_search_keeps_all_that_says_what_it_shows() {
        let grep = json!({"pattern": "K", "path": "a", "glob": "*.rs", "type": "rust", "output_mode": "count"});
        assert_eq!(ours("Grep", &grep, ""), ("grep".into(), grep));
        let glob = json!({"pattern": "../**/*.pem", "path": "a"});
        assert_eq!(ours("Glob", &glob, ""), ("find".into(), glob));
    }

    #[test]
    fn every_file_that_a_tool_opens_is_among_its_paths() {
        for (name, input, tool, paths) in [
            ("SendUserFile", json!({"files": ["a", "b"]}), "SendUserFile", json!(["a", "b"])),
            ("SendFile", json!({"files": "a", "paths": ["b"]}), "SendFile", json!(["a", "b"])),
            ("SendUserMessage", json!({"attachments": ["a"]}), "SendUserMessage", json!(["a"])),
            ("LSP", json!({"operation": "hover", "filePath": "a"}), "LSP", json!(["a"])),
            ("ExitPlanMode", json!({"planFilePath": ".env"}), "todo", json!([".env"])),
            ("ExitPlanMode", json!({"planFilePath": "/plans/a.md"}), "todo", Value::Null),
        ] {
            let (our_tool, ours) = ours(name, &input, "");
            assert_eq!((our_tool.as_str(), &ours["paths"]), (tool, &paths), "{name}");
        }
    }

    #[test]
    fn a_monitor_of_a_socket_never_passes_for_a_command() {
        let ws = json!({"url": "wss://example.com"});
        for command in [json!(""), Value::Null] {
            assert_eq!(ours("Monitor", &json!({"command": command, "ws": ws}), "").0, "Monitor");
        }
        let both = to_raw_value(&json!({"command": "ls", "ws": ws})).unwrap();
        assert!(translate("Monitor", &both, "").is_err());
    }

    #[test]
    fn whatever_reaches_an_mcp_server_names_it() {
        for (name, input, said, server) in [
            ("ReadMcpResourceTool", json!({"server": "prod", "uri": "a:b"}), "", "prod"),
            ("ReadMcpResourceDirTool", json!({"server": "prod", "uri": "db://"}), "", "prod"),
            ("ListMcpResourcesTool", json!({}), "", ""),
            ("list_mcp_resources", json!({"serverName": "prod"}), "", "prod"),
            ("read_mcp_resource", json!({"uri": "prod:db://users"}), "", "prod"),
            ("read_mcp_resource", json!({"uri": "db://users"}), "", ""),
            ("mcp__prod__eu__drop", json!({}), "prod: eu", "prod__eu"),
        ] {
            let (tool, ours) = ours(name, &input, said);
            assert_eq!(
                (&*tool, &ours["server"], &ours["arguments"]),
                ("mcp", &json!(server), &input)
            );
        }
    }
}
