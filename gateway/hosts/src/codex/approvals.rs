//! Codex's own approvals. `exec` refuses them unless a `PermissionRequest` hook gives them, and in a
//! person's session that hook keeps Codex from asking about what they have just allowed.

use byleave_tool_call::LEAVE_SANDBOX;
use serde_json::{Value, json};

use crate::{
    CallRef, Choice,
    shared::{self, text},
};

pub(super) const EVENT: &str = "PermissionRequest";

pub(super) fn reply(decision: Value) -> String {
    json!({"hookSpecificOutput": {"hookEventName": EVENT, "decision": decision}}).to_string()
}

pub(super) fn request(payload: &[u8]) -> Option<Value> {
    // Every event passes here, and few need a second parse.
    str::from_utf8(payload).ok().filter(|payload| payload.contains(EVENT))?;
    shared::parse(payload).ok().filter(|event| text(event, "/hook_event_name") == EVENT)
}

/// The request as a tool call of its own, since allowing a command does not let it out.
pub(super) fn as_tool_call(payload: &[u8]) -> Option<Vec<u8>> {
    let mut event = request(payload)?;
    let mut input = event.get("tool_input")?.as_object()?.clone();
    if let Some(purpose) = input.remove("description") {
        input.insert("_permissionPurpose".into(), purpose);
    }
    event.as_object_mut()?.extend([
        ("hook_event_name".into(), "PreToolUse".into()),
        ("tool_name".into(), LEAVE_SANDBOX.into()),
        ("tool_input".into(), input.into()),
    ]);
    Some(event.to_string().into_bytes())
}

/// The reply to that tool call, as a reply to the request.
pub(super) fn answer(to_call: &str) -> String {
    let to_call: Value = serde_json::from_str(to_call).unwrap_or_default();
    reply(match to_call == json!({}) {
        true => json!({"behavior": "allow"}),
        false => {
            let reason = text(&to_call, "/hookSpecificOutput/permissionDecisionReason");
            json!({"behavior": "deny", "message": reason})
        }
    })
}

/// What ties a request to its tool call. A request has no id, and may add a `description`.
pub(super) fn call_ref(event: &Value) -> CallRef {
    let content = match text(event, "/tool_name") {
        "Bash" | "apply_patch" | LEAVE_SANDBOX => text(event, "/tool_input/command").to_owned(),
        tool => json!([tool, event.get("tool_input")]).to_string(),
    };
    CallRef { id: text(event, "/tool_use_id").to_owned(), content }
}

/// The reply to a request about a call that was answered in the inbox.
pub(super) fn repeat(choice: &Choice) -> String {
    match choice {
        Choice::Allow { .. } => reply(json!({"behavior": "allow"})),
        Choice::Deny { reason } => reply(json!({"behavior": "deny", "message": reason})),
        Choice::Answers(_) | Choice::Closed => json!({}).to_string(),
    }
}
