//! Codex's tools in byleave's vocabulary. It reads, searches and lists through the shell.

use byleave_proto::v1::Call;
use byleave_tool_call::Tool;
use serde_json::{Value, value::RawValue};

use crate::shared::{
    patch,
    tools::{self, Input},
};

/// Tools that touch only the host's own state.
const BOOKKEEPING: &str = "update_plan request_user_input tool_search wait wait_agent close_agent list_agents \
    interrupt_agent get_goal create_goal update_goal";
const DELEGATING: &str = "spawn_agent resume_agent send_input send_message followup_task";

pub(super) fn translate(name: &str, raw: &RawValue, mcp_server: &str) -> serde_json::Result<Call> {
    let input: Input = serde_json::from_str(raw.get())?;
    if let Some((server, tool)) = tools::split_mcp(name, mcp_server) {
        return tools::mcp(server, tool, raw);
    }
    // The host joins a namespace and a name with nothing between them.
    let listed =
        |list: &str| list.split(' ').any(|tool| tool == name.trim_start_matches("collaboration"));
    match name {
        "Bash" => Ok(tools::renamed(Tool::Bash, input, &[])),
        "apply_patch" => {
            Ok(patch::call(input.get("command").and_then(Value::as_str).unwrap_or_default()))
        }
        "view_image" => Ok(tools::renamed(Tool::Read, input, &[("path", "path")])),
        _ if listed(DELEGATING) => {
            // An image or a skill among the items is read from the disk for the other agent.
            let items = input.get("items").and_then(Value::as_array).into_iter().flatten();
            let files = items.filter_map(|item| item.get("path").cloned()).collect();
            Ok(tools::opening(Tool::Task.name(), input, files))
        }
        _ if listed(BOOKKEEPING) => tools::whole(Tool::Todo.name(), &input, raw),
        _ => tools::whole(name, &input, raw),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    #[test]
    fn a_file_that_is_handed_to_another_agent_is_a_path() {
        let items =
            json!([{"type": "text", "text": "Look"}, {"type": "local_image", "path": "a.png"}]);
        let call = translate("spawn_agent", &to_raw_value(&json!({"items": items})).unwrap(), "");
        let input: Value = serde_json::from_str(&call.unwrap().input_json).unwrap();
        assert_eq!(input, json!({"items": items, "paths": ["a.png"]}));
    }
}
