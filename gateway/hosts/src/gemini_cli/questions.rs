//! Gemini CLI's `ask_user` and `exit_plan_mode`.

use std::path::{Path, PathBuf};

use byleave_proto::v1::HostQuestion;
use serde_json::Value;

use crate::{
    Disk, dialog,
    shared::{self, held_questions, text},
};

/// The host's own call of this tool, and not an MCP server's.
fn call_of(tool: &str, payload: &[u8]) -> Option<Value> {
    str::from_utf8(payload).ok().filter(|payload| payload.contains(tool))?;
    let call: Value = shared::parse(payload).ok()?;
    let is_mcp = call.get("mcp_context").is_some_and(Value::is_object);
    (text(&call, "/tool_name") == tool && !is_mcp).then_some(call)
}

pub(super) fn asked(payload: &[u8]) -> Vec<HostQuestion> {
    let call = call_of("ask_user", payload).unwrap_or_default();
    call.get("tool_input").map(held_questions::asked).unwrap_or_default()
}

pub(super) fn plan(payload: &[u8], disk: &dyn Disk) -> Option<HostQuestion> {
    let call = call_of("exit_plan_mode", payload)?;
    let markdown = plan_file(&call).and_then(|file| disk.read(&file).ok().flatten());
    Some(dialog::plan(&markdown.unwrap_or_else(|| {
        let name = text(&call, "/tool_input/plan_filename");
        format!("byleave could not read this plan. Read it before you approve: {name}")
    })))
}

/// Only a file in the conversation's own folder of plans is read, since the agent names it.
fn plan_file(call: &Value) -> Option<PathBuf> {
    let project = Path::new(text(call, "/transcript_path")).parent()?.parent()?;
    let plans = project.join(text(call, "/session_id")).join("plans");
    let file = plans.join(text(call, "/tool_input/plan_filename").trim());
    (file.parent()? == plans && file.file_name().is_some()).then_some(file)
}
