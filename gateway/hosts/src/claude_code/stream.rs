//! The output of `--output-format stream-json`.

use byleave_proto::v1::Usage;
use serde_json::{Value, value::to_raw_value};

use super::tools;
use crate::{StreamEvent, TurnResult};

pub(super) fn parse(line: &str) -> Vec<StreamEvent> {
    let Ok(line) = serde_json::from_str::<Value>(line) else { return Vec::new() };
    match text(&line, "type") {
        "system" if text(&line, "subtype") == "init" => {
            vec![
                StreamEvent::Conversation(text(&line, "session_id").to_owned()),
                StreamEvent::Model(text(&line, "model").to_owned()),
            ]
        }
        "assistant" | "user" => {
            let main_agent =
                text(&line, "type") == "assistant" && text(&line, "parent_tool_use_id").is_empty();
            let blocks = line.pointer("/message/content").and_then(Value::as_array);
            blocks.into_iter().flatten().filter_map(|block| content(block, main_agent)).collect()
        }
        "result" => vec![StreamEvent::TurnEnd(result(&line))],
        _ => Vec::new(),
    }
}

fn content(block: &Value, main_agent: bool) -> Option<StreamEvent> {
    match text(block, "type") {
        "text" if main_agent => Some(StreamEvent::Text(text(block, "text").to_owned())),
        "tool_use" => {
            let input = to_raw_value(block.get("input")?).ok()?;
            tools::translate(text(block, "name"), &input, None).ok().map(StreamEvent::ToolCall)
        }
        "tool_result" if is_error(block) => {
            let message = block.pointer("/content/0/text").or(block.get("content"))?.as_str()?;
            // The host puts "PreToolUse:Bash hook error: " before the reason of a deny.
            let denied =
                message.strip_prefix("PreToolUse:").and_then(|m| m.split_once(" hook error: "));
            Some(StreamEvent::ToolError(denied.map_or(message, |(_, reason)| reason).to_owned()))
        }
        _ => None,
    }
}

fn result(line: &Value) -> TurnResult {
    let failed = is_error(line);
    let message = match text(line, "result") {
        "" if failed => {
            line.pointer("/errors/0").and_then(Value::as_str).unwrap_or(text(line, "subtype"))
        }
        message => message,
    };
    TurnResult { message: message.to_owned(), failed, usage: usage(line) }
}

/// `usage` leaves subagents out and `modelUsage` accumulates, so the increment is preferred.
fn usage(line: &Value) -> Usage {
    let by_model = line.get("model_usage_since_last_result").and_then(Value::as_object);
    let count = |per_model: &str, main_agent: &str| match by_model {
        Some(models) => models
            .values()
            .filter_map(|model| model.get(per_model)?.as_u64())
            .fold(0, u64::saturating_add),
        None => line.get("usage").and_then(|usage| usage.get(main_agent)?.as_u64()).unwrap_or(0),
    };
    Usage {
        input_tokens: count("inputTokens", "input_tokens"),
        output_tokens: count("outputTokens", "output_tokens"),
        cache_read_tokens: count("cacheReadInputTokens", "cache_read_input_tokens"),
        cache_creation_tokens: count("cacheCreationInputTokens", "cache_creation_input_tokens"),
    }
}

fn is_error(value: &Value) -> bool {
    value.get("is_error") == Some(&Value::Bool(true))
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value.get(key).and_then(Value::as_str).unwrap_or_default()
}
