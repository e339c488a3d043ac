//! The output of `exec --json`, and the transcript. The output shows no denied call.

use byleave_proto::v1::{Call, Usage};
use serde_json::{Value, json};

use crate::{
    Entry, Reader, StreamEvent,
    shared::{count, items, text},
};

pub(super) fn read(line: &Value, reader: &mut Reader) {
    let call = |tool: &str, field: &str, pointer: &str| {
        let input_json = json!({field: text(line, pointer)}).to_string();
        StreamEvent::ToolCall(Call { tool: tool.into(), input_json, ..Call::default() })
    };
    let event = match (text(line, "/type"), text(line, "/item/type")) {
        ("thread.started", _) => {
            return reader.emit(StreamEvent::Conversation(text(line, "/thread_id").to_owned()));
        }
        ("turn.failed", _) => return reader.end(Some(text(line, "/error/message"))),
        ("turn.completed", _) => {
            reader.turn.usage = line.get("usage").map(usage).unwrap_or_default();
            reader.turn.accumulates = true;
            reader.end(None);
            None
        }
        ("item.completed", "agent_message") => {
            Some(StreamEvent::Text(text(line, "/item/text").to_owned()))
        }
        ("item.started", "command_execution") => Some(call("bash", "command", "/item/command")),
        ("item.started", "mcp_tool_call") => Some(call("mcp", "tool", "/item/tool")),
        ("item.completed", "file_change") => Some(call("patch", "path", "/item/changes/0/path")),
        _ => return,
    };
    [StreamEvent::Started].into_iter().chain(event).for_each(|event| reader.emit(event));
}

/// Codex counts cached tokens among the input.
fn usage(counts: &Value) -> Usage {
    let (read, written) =
        (count(counts, "/cached_input_tokens"), count(counts, "/cache_write_input_tokens"));
    Usage {
        input_tokens: count(counts, "/input_tokens").saturating_sub(read).saturating_sub(written),
        output_tokens: count(counts, "/output_tokens"),
        cache_read_tokens: read,
        cache_creation_tokens: written,
    }
}

/// A response's own `usage` counts, since a fork's `thread_token_usage` includes its parent's.
pub(super) fn entry(row: &Value) -> Option<Entry> {
    if text(row, "/type") == "token_usage_record" {
        return Some(Entry::Reply {
            // Some providers give every response the same id.
            id: [text(row, "/payload/response_id"), text(row, "/timestamp")].concat(),
            model: text(row, "/payload/model").to_owned(),
            tokens: usage(row.pointer("/payload/usage")?),
            at: None,
        });
    }
    let ids = items(row, "/payload/item/receiver_thread_ids").iter().filter_map(Value::as_str);
    let ids = Vec::from_iter(ids.map(str::to_owned));
    // Transcripts are kept as `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`.
    let day = text(row, "/timestamp").split('T').next()?.replace('-', "/");
    (!ids.is_empty()).then(|| Entry::Subagents { ids, dir: format!("../../../{day}") })
}
