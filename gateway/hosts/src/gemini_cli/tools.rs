//! Gemini CLI's tools in byleave's vocabulary.

use byleave_proto::v1::Call;
use byleave_tool_call::Tool;
use percent_encoding::percent_decode_str;
use serde_json::{Value, value::RawValue};

use crate::shared::{
    text,
    tools::{self, Fields, Input, PURPOSE},
};

/// Tools that touch only the host's own state.
const BOOKKEEPING: &str = "write_todos update_topic ask_user enter_plan_mode exit_plan_mode complete_task \
    get_internal_docs list_background_processes read_background_output";

const FILE: Fields = &[("file_path", "path")];
const SEARCH: Fields = &[("dir_path", "path"), ("include_pattern", "glob")];
const EDIT: Fields = &[
    ("file_path", "path"),
    ("instruction", PURPOSE),
    ("old_string", "oldText"),
    ("new_string", "newText"),
    ("allow_multiple", "replaceAll"),
];

pub(super) fn translate(name: &str, raw: &RawValue, mcp: &Value) -> serde_json::Result<Call> {
    let mut input: Input = serde_json::from_str(raw.get())?;
    if mcp.is_object() {
        return tools::mcp(text(mcp, "/server_name"), text(mcp, "/tool_name"), raw);
    }
    let (tool, fields): (Tool, Fields) = match name {
        "run_shell_command" => (Tool::Bash, &[("description", PURPOSE), ("dir_path", "workdir")]),
        "read_file" => (Tool::Read, FILE),
        "write_file" => (Tool::Write, FILE),
        "replace" => (Tool::Edit, EDIT),
        "grep_search" | "search_file_content" => (Tool::Grep, SEARCH),
        "glob" => (Tool::Find, SEARCH),
        "list_directory" => (Tool::Ls, SEARCH),
        "read_many_files" => {
            resolve_paths(&mut input);
            return Ok(tools::renamed(name, input, &[("include", "paths")]));
        }
        "activate_skill" => (Tool::Skill, &[("name", "name")]),
        "google_web_search" => (Tool::WebSearch, &[]),
        "invoke_agent" => (Tool::Task, &[]),
        "web_fetch" => {
            add_urls(&mut input);
            (Tool::WebFetch, &[])
        }
        _ if BOOKKEEPING.split(' ').any(|tool| tool == name) || name.starts_with("tracker_") => {
            return tools::whole(Tool::Todo.name(), &input, raw);
        }
        _ => return tools::whole(name, &input, raw),
    };
    if tool != Tool::Bash {
        resolve_paths(&mut input);
    }
    Ok(tools::renamed(tool, input, fields))
}

fn resolve_paths(input: &mut Input) {
    for field in ["file_path", "dir_path"] {
        tools::respell(input, field, opened);
    }
}

/// The host decodes a path as a URL, and reads `@/x` from the workspace.
fn opened(path: &str) -> String {
    if path.starts_with("file://") {
        return path.to_owned();
    }
    percent_decode_str(path.strip_prefix("@/").unwrap_or(path))
        .decode_utf8_lossy()
        .replace('\0', "")
}

/// The addresses stand within a sentence.
fn add_urls(input: &mut Input) {
    let prompt = input.get("prompt").and_then(Value::as_str).unwrap_or_default();
    let urls: Vec<Value> =
        prompt.split_whitespace().filter(|word| word.contains("://")).map(Value::from).collect();
    if let Some(first) = urls.first() {
        input.insert("url".into(), first.clone());
    }
    if urls.len() > 1 {
        input.insert("urls".into(), urls.into());
    }
}
