//! Replays captured Claude Code payloads through `byleave hook`.

use std::fs;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::{Execute, Process, Sandbox, tools};

/// A conversation that a person started, as its hooks see it.
pub struct HostSession<'a> {
    sandbox: &'a Sandbox,
    id: String,
    /// Where it runs.
    pub cwd: String,
}

impl<'a> HostSession<'a> {
    /// A new conversation in `cwd`.
    pub fn new(sandbox: &'a Sandbox, cwd: &str) -> Self {
        let id = format!("00000000-0000-4000-8000-{:012x}", rand::random::<u32>());
        Self { sandbox, id, cwd: cwd.to_owned() }
    }

    /// The captured payload of this name, moved to this conversation, with `fields` replaced.
    pub fn payload(&self, name: &str, fields: Value) -> String {
        let file = format!("gateway/hosts/tests/payloads/claude-code/{name}.json");
        let captured = fs::read(tools::repository(&file)).unwrap();
        let mut payload: Value = serde_json::from_slice(&captured).unwrap();
        payload["session_id"] = json!(self.id);
        payload["cwd"] = json!(self.cwd);
        for (field, value) in fields.as_object().unwrap() {
            payload[field] = value.clone();
        }
        payload.to_string()
    }

    /// The payload of a shell call.
    pub fn bash(&self, command: &str) -> String {
        let input = json!({"command": command, "description": "Tidy up"});
        self.payload("PreToolUse-Bash", json!({"tool_input": input}))
    }

    /// The payload of a turn that ends on `message`.
    pub fn stop(&self, message: &str) -> String {
        self.payload("Stop", json!({"last_assistant_message": message}))
    }

    /// The hook's command, for a test to add to.
    pub fn hook(&self) -> Command {
        let mut hook = self.sandbox.byleave(&["hook", "claude-code"]);
        hook.current_dir(&self.cwd);
        hook
    }

    /// Starts a hook that may wait.
    pub fn fire(&self, payload: String) -> Process {
        self.hook().start_with(payload)
    }

    /// What a hook replies.
    pub async fn reply(&self, payload: String) -> Value {
        self.fire(payload).finish().await.json()
    }
}

/// The decision and the reason of a well-formed reply to a tool call.
#[track_caller]
pub fn permission(reply: &Value) -> (&str, &str) {
    let output = &reply["hookSpecificOutput"];
    assert_eq!(output["hookEventName"], "PreToolUse", "{reply}");
    let text = |field: &str| output[field].as_str().unwrap_or_else(|| panic!("{field}: {reply}"));
    (text("permissionDecision"), text("permissionDecisionReason"))
}
