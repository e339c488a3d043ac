//! The output of `run --format json`. It shows a call once that has ended.

use byleave_proto::v1::Usage;
use serde_json::Value;

use super::events::translate;
use crate::{
    Reader, StreamEvent,
    shared::{count, text, tools},
};

pub(super) fn read(line: &Value, reader: &mut Reader) {
    match text(line, "/type") {
        "step_start" => {
            reader.emit(StreamEvent::Conversation(text(line, "/sessionID").to_owned()));
            reader.emit(StreamEvent::Started);
            reader.go_on();
        }
        "text" => reader.emit(StreamEvent::Text(text(line, "/part/text").to_owned())),
        "tool_use" => {
            let input = line.pointer("/part/state/input");
            let call =
                tools::reported(input, |input| translate(text(line, "/part/tool"), input, &[]));
            call.into_iter().for_each(|call| reader.emit(StreamEvent::ToolCall(call)));
            if text(line, "/part/state/status") == "error" {
                reader.emit(StreamEvent::ToolError(text(line, "/part/state/error").to_owned()));
            }
        }
        "step_finish" => {
            reader.turn.usage += line.pointer("/part/tokens").map(usage).unwrap_or_default();
            if text(line, "/part/reason") != "tool-calls" {
                reader.end(None);
            }
        }
        "error" => {
            reader.emit(StreamEvent::Conversation(text(line, "/sessionID").to_owned()));
            let status = line
                .pointer("/error/data/statusCode")
                .map(|code| format!(" {code}"))
                .unwrap_or_default();
            reader.end(Some(&format!(
                "{}{status}: {}",
                text(line, "/error/name"),
                text(line, "/error/data/message")
            )));
        }
        _ => {}
    }
}

pub(super) fn usage(tokens: &Value) -> Usage {
    Usage {
        input_tokens: count(tokens, "/input"),
        output_tokens: count(tokens, "/output").saturating_add(count(tokens, "/reasoning")),
        cache_read_tokens: count(tokens, "/cache/read"),
        cache_creation_tokens: count(tokens, "/cache/write"),
    }
}
