//! The output of `--output-format stream-json`, and the transcript.

use byleave_proto::v1::Usage;
use serde_json::Value;

use super::tools::translate;
use crate::{
    Entry, LastReply, Reader, StreamEvent,
    shared::{count, text, tools},
};

pub(super) fn read(line: &Value, reader: &mut Reader) {
    if text(line, "/role") == "assistant" {
        return reader.draft.push_str(text(line, "/content"));
    }
    if !reader.draft.is_empty() {
        let message = std::mem::take(&mut reader.draft);
        reader.emit(StreamEvent::Text(message));
    }
    let failed = text(line, "/status") == "error";
    match text(line, "/type") {
        "init" => {
            text(line, "/model").clone_into(&mut reader.turn.model);
            reader.emit(StreamEvent::Conversation(text(line, "/session_id").to_owned()));
            reader.emit(StreamEvent::Started);
        }
        "tool_use" => {
            let name = text(line, "/tool_name");
            let call = tools::reported(line.get("parameters"), |input| {
                translate(name, input, &Value::Null)
            });
            call.into_iter().for_each(|call| reader.emit(StreamEvent::ToolCall(call)));
        }
        "tool_result" if failed => {
            reader.emit(StreamEvent::ToolError(text(line, "/error/message").to_owned()))
        }
        "result" => {
            let counts = ["/stats/input_tokens", "/stats/cached", "/stats/total_tokens"];
            reader.turn.usage = usage(counts.map(|field| count(line, field)));
            reader.end(failed.then(|| text(line, "/error/message")));
        }
        _ => {}
    }
}

/// The input includes what was cached, and the total what the model thought.
fn usage([input, cached, total]: [u64; 3]) -> Usage {
    Usage {
        input_tokens: input.saturating_sub(cached),
        output_tokens: total.saturating_sub(input),
        cache_read_tokens: cached,
        cache_creation_tokens: 0,
    }
}

/// A reply is written again each time it changes. `--session-file` copies replies with their times.
pub(super) fn entry(row: &Value) -> Option<Entry> {
    let time = |field| Some(row.get(field)?.as_str()?.to_owned());
    if text(row, "/type") != "gemini" {
        return time("startTime").map(Entry::Began);
    }
    let counts =
        ["/tokens/input", "/tokens/cached", "/tokens/total"].map(|field| count(row, field));
    Some(Entry::Reply {
        id: text(row, "/id").to_owned(),
        model: text(row, "/model").to_owned(),
        tokens: usage(counts),
        at: time("timestamp"),
    })
}

pub(super) fn last_reply(rows: &mut dyn Iterator<Item = Value>) -> Option<LastReply> {
    let row = rows.filter(|row| text(row, "/type") == "gemini").last()?;
    let message = row.get("content").and_then(Value::as_str).map(str::to_owned);
    Some(LastReply { model: text(&row, "/model").to_owned(), message })
}
