//! One reply, as the server-sent events of each provider.

use serde_json::{Value, json};

use super::{Model, Step};

const INPUT: u64 = Model::INPUT_TOKENS;
const OUTPUT: u64 = Model::OUTPUT_TOKENS;
const CACHED: u64 = Model::CACHED_TOKENS;

/// The message, or else the call.
fn split(step: Step) -> Result<String, (&'static str, Value)> {
    match step {
        Step::Say(text) => Ok(text),
        Step::Call(name, input) => Err((name, input)),
        Step::Limit => unreachable!("a limit is no reply"),
    }
}

pub fn anthropic(step: Step, id: &str, model: &Value) -> Vec<Value> {
    let (block, delta, stop_reason) = match split(step) {
        Ok(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Err((name, input)) => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [],
        "usage": {"input_tokens": INPUT, "cache_read_input_tokens": CACHED, "output_tokens": 0},
    });
    let stop = json!({"stop_reason": stop_reason});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}}),
        json!({"type": "message_stop"}),
    ]
}

/// An input that is a string calls a free-form tool.
pub fn responses(step: Step, id: &str) -> Vec<Value> {
    let item = match split(step) {
        Ok(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Err((name, Value::String(input))) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Err((name, input)) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    };
    let usage = json!({
        "input_tokens": INPUT + CACHED, "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT, "total_tokens": INPUT + CACHED + OUTPUT,
    });
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

pub fn chat(step: Step, id: &str, model: &Value) -> Vec<Value> {
    let (delta, reason) = match split(step) {
        Ok(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Err((name, input)) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": format!("call_{id}"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
    };
    let usage = json!({
        "prompt_tokens": INPUT + CACHED, "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT, "total_tokens": INPUT + CACHED + OUTPUT,
    });
    vec![
        json!({"id": id, "model": model, "choices": [{"index": 0, "delta": delta}]}),
        json!({"id": id, "model": model, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}),
    ]
}

pub fn gemini(step: Step) -> Vec<Value> {
    let part = match split(step) {
        Ok(text) => json!({"text": text}),
        Err((name, args)) => json!({"functionCall": {"name": name, "args": args}}),
    };
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT + CACHED, "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + CACHED + OUTPUT,
        },
    })]
}
