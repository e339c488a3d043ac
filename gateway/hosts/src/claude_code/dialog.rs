//! Claude Code's dialog. `PermissionRequest` runs while it shows, and its reply closes it. What the
//! person chose there comes later, with the call's result.

use byleave_proto::v1::HostQuestion;
use serde_json::{Value, json};

use super::questions;
use crate::{
    CallRef, Choice, DialogAnswer, EventKind, dialog,
    shared::{self, items, text},
};

/// The events that an installed hook needs for this.
pub(super) const EVENTS: [&str; 4] =
    ["PermissionRequest", "PostToolUse", "PostToolUseFailure", "PostToolBatch"];

const QUESTION_TOOL: &str = "AskUserQuestion";
const PLAN_TOOL: &str = "ExitPlanMode";

/// Parts of the result that the model gets for a call that the person has refused or interrupted.
const REFUSED: &str = "The user doesn't want to proceed with this tool use.";
const FEEDBACK: &str = "the user said:\n";
const HAD_STARTED: &str = "this call was stopped while running";

/// What one of [`EVENTS`] says.
pub(super) fn decode(payload: &[u8]) -> Option<EventKind> {
    let event: Value = shared::parse(payload).ok()?;
    let answer = |call: &Value, choice| DialogAnswer {
        call_id: text(call, "/tool_use_id").to_owned(),
        choice,
        acted: true,
    };
    Some(match text(&event, "/hook_event_name") {
        "PermissionRequest" => EventKind::DialogOpen(CallRef { id: String::new(), ..of(&event) }),
        "PostToolUse" | "PostToolUseFailure" => {
            let answers = event.get("tool_input").filter(|_| is_tool(&event, QUESTION_TOOL));
            let choice = answers.map_or(Choice::ALLOW, questions::answered);
            EventKind::DialogAnswered(vec![answer(&event, choice)])
        }
        // Each call that ran has had its own event before this one.
        "PostToolBatch" => {
            let ended = |call| {
                answer(call, refusal(text(call, "/tool_response")).unwrap_or(Choice::Closed))
            };
            EventKind::DialogAnswered(items(&event, "/tool_calls").iter().map(ended).collect())
        }
        _ => return None,
    })
}

pub(super) fn call_ref(payload: &[u8]) -> Option<CallRef> {
    Some(of(&shared::parse(payload).ok()?)).filter(|call| !call.id.is_empty())
}

/// `PermissionRequest` has no id, so it is known by its agent, tool and input.
fn of(event: &Value) -> CallRef {
    let mut content = json!(["agent_id", "tool_name", "tool_input"].map(|field| event.get(field)));
    content.sort_all_objects();
    CallRef { id: text(event, "/tool_use_id").to_owned(), content: content.to_string() }
}

fn is_tool(event: &Value, name: &str) -> bool {
    text(event, "/tool_name") == name
}

/// What a result says of a call that the person has refused or interrupted.
fn refusal(result: &str) -> Option<Choice> {
    let rest = result.strip_prefix(REFUSED)?;
    let (hosts_words, feedback) = rest.split_once(FEEDBACK).unwrap_or((rest, ""));
    Some(match hosts_words.contains(HAD_STARTED) {
        true => Choice::ALLOW,
        false => Choice::Deny { reason: feedback.trim().to_owned() },
    })
}

/// A plain No and an interruption fire no event, and show only in the transcript.
pub(super) fn recorded(call_id: &str, rows: &mut dyn Iterator<Item = Value>) -> Option<Choice> {
    let choice = |row: Value| {
        let blocks = items(&row, "/message/content");
        let result = blocks.iter().find(|block| text(block, "/tool_use_id") == call_id)?;
        if text(&row, "/permissionDecision/decision") == "accept" {
            let answers = row.get("toolUseResult").filter(|it| it.get("answers").is_some());
            return Some(answers.map_or(Choice::ALLOW, questions::answered));
        }
        let has_flag = |flag: &str| row.get(flag) == Some(&Value::Bool(true));
        let never_ran = has_flag("toolDenialBeforeRun")
            || has_flag("toolDenialByPerson")
            || text(&row, "/permissionDecision/decision") == "reject";
        // The host words an interruption like a refusal, so the words alone prove no denial.
        refusal(text(result, "/content")).filter(|choice| never_ran || *choice == Choice::ALLOW)
    };
    rows.filter_map(choice).next()
}

pub(super) fn questions(payload: &[u8]) -> Vec<HostQuestion> {
    // Every tool call passes here, and few need a second parse.
    let may_ask = |text: &&str| text.contains(QUESTION_TOOL) || text.contains(PLAN_TOOL);
    let event = str::from_utf8(payload).ok().filter(may_ask);
    let event: Value = event.and_then(|_| shared::parse(payload).ok()).unwrap_or_default();
    match (text(&event, "/tool_name"), event.get("tool_input")) {
        (QUESTION_TOOL, Some(input)) => questions::asked(input),
        (PLAN_TOOL, Some(input)) => vec![dialog::plan(text(input, "/plan"))],
        _ => Vec::new(),
    }
}

pub(super) fn close(payload: &[u8], choice: &Choice) -> String {
    let event: Value = shared::parse(payload).unwrap_or_default();
    let input = || event.get("tool_input").cloned().unwrap_or_default();
    // For a question or a plan, the host ignores an allow that comes without the input.
    let (behavior, reason, input) = match choice {
        Choice::Allow { note, .. } => {
            ("allow", note.as_str(), is_tool(&event, PLAN_TOOL).then(input))
        }
        Choice::Answers(picked) => ("allow", "", Some(questions::with_answers(input(), picked))),
        Choice::Deny { reason } => ("deny", reason.as_str(), None),
        Choice::Closed => return json!({}).to_string(),
    };
    let object = |fields: Vec<(&str, Value)>| -> Value {
        let updated = input.map(|input| ("updatedInput", input));
        fields.into_iter().chain(updated).collect()
    };
    let output = match text(&event, "/hook_event_name") {
        "PreToolUse" => {
            let mut fields = vec![
                ("hookEventName", "PreToolUse".into()),
                ("permissionDecision", behavior.into()),
                ("permissionDecisionReason", reason.into()),
            ];
            // The model reads the reason of a deny alone.
            if behavior == "allow" && !reason.is_empty() {
                fields.push(("additionalContext", reason.into()));
            }
            object(fields)
        }
        _ => {
            let mut fields = vec![("behavior", behavior.into())];
            fields.extend((behavior == "deny").then(|| ("message", reason.into())));
            json!({"hookEventName": "PermissionRequest", "decision": object(fields)})
        }
    };
    json!({"hookSpecificOutput": output}).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcript_gives_a_denial_only_for_a_call_that_never_ran() {
        let choice = |result: String, fields: Value| {
            let mut row = fields;
            row["message"] = json!({"content": [{"tool_use_id": "one", "content": result}]});
            assert_eq!(recorded("two", &mut [row.clone()].into_iter()), None);
            recorded("one", &mut [row].into_iter())
        };
        let denied = |reason: &str| Some(Choice::Deny { reason: reason.into() });
        let rejected = json!({"permissionDecision": {"decision": "reject"}});
        assert_eq!(choice(REFUSED.into(), json!({"toolDenialBeforeRun": true})), denied(""));
        assert_eq!(
            choice(format!("{REFUSED} {FEEDBACK}{HAD_STARTED}"), rejected),
            denied(HAD_STARTED)
        );
        assert_eq!(choice(format!("{REFUSED} {HAD_STARTED}"), json!({})), Some(Choice::ALLOW));
        assert_eq!(choice(REFUSED.into(), json!({})), None);
        // A tool's own output can hold any words.
        let accepted = json!({"permissionDecision": {"decision": "accept"}});
        assert_eq!(choice(REFUSED.into(), accepted), Some(Choice::ALLOW));
    }
}
