//! The output of `--mode json`. pi exits 0 even when the model fails.

use byleave_proto::v1::Usage;
use serde_json::Value;

use super::events::translate;
use crate::{
    Reader, StreamEvent,
    shared::{count, items, text, tools},
};

pub(super) fn read(line: &Value, reader: &mut Reader) {
    match text(line, "/type") {
        "session" => reader.emit(StreamEvent::Conversation(text(line, "/id").to_owned())),
        "agent_start" => reader.emit(StreamEvent::Started),
        "message_end" if text(line, "/message/role") == "assistant" => {
            let Some(message) = line.get("message") else { return };
            text(message, "/model").clone_into(&mut reader.turn.model);
            reader.turn.usage += usage(message);
            reader.emit(StreamEvent::Text(said(message)));
            match text(message, "/stopReason") {
                "toolUse" => reader.go_on(),
                "error" | "aborted" => reader.end(Some(text(message, "/errorMessage"))),
                _ => reader.end(None),
            }
        }
        "tool_execution_start" => {
            let call = tools::reported(line.get("args"), |input| {
                translate(text(line, "/toolName"), input)
            });
            call.into_iter().for_each(|call| reader.emit(StreamEvent::ToolCall(call)));
        }
        "tool_execution_end" if line.get("isError") == Some(&Value::Bool(true)) => {
            reader.emit(StreamEvent::ToolError(text(line, "/result/content/0/text").to_owned()));
        }
        _ => {}
    }
}

pub(super) fn said(message: &Value) -> String {
    let blocks = items(message, "/content").iter().filter(|block| text(block, "/type") == "text");
    blocks.map(|block| text(block, "/text")).collect::<Vec<_>>().join("\n")
}

pub(super) fn usage(message: &Value) -> Usage {
    Usage {
        input_tokens: count(message, "/usage/input"),
        output_tokens: count(message, "/usage/output"),
        cache_read_tokens: count(message, "/usage/cacheRead"),
        cache_creation_tokens: count(message, "/usage/cacheWrite"),
    }
}
