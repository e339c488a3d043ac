//! The output of `--output-format stream-json`, and the transcript.

use std::collections::BTreeMap;

use byleave_proto::v1::{ModelUsage, Usage};
use serde_json::Value;

use super::tools::translate;
use crate::{
    Entry, Reader, StreamEvent, ledger,
    shared::{count, items, text, tools},
};

pub(super) fn read(line: &Value, reader: &mut Reader) {
    match text(line, "/type") {
        "system" if text(line, "/subtype") == "init" => {
            text(line, "/model").clone_into(&mut reader.turn.model);
            reader.emit(StreamEvent::Conversation(text(line, "/session_id").to_owned()));
            reader.emit(StreamEvent::Started);
        }
        kind @ ("assistant" | "user") => {
            let main_agent = kind == "assistant" && text(line, "/parent_tool_use_id").is_empty();
            let events = items(line, "/message/content")
                .iter()
                .filter_map(|block| content(block, main_agent));
            events.for_each(|event| reader.emit(event));
        }
        // Work in the background can wake the agent again, so there may be several.
        "result" => {
            let said = ["/result", "/errors/0", "/subtype"].map(|field| text(line, field));
            text(line, "/result").clone_into(&mut reader.turn.message);
            reader.turn.usage += turn_usage(line);
            reader.end(
                is_error(line)
                    .then(|| said.into_iter().find(|text| !text.is_empty()).unwrap_or_default()),
            );
        }
        _ => {}
    }
}

fn content(block: &Value, main_agent: bool) -> Option<StreamEvent> {
    match text(block, "/type") {
        "text" if main_agent => Some(StreamEvent::Text(text(block, "/text").to_owned())),
        "tool_use" => {
            tools::reported(block.get("input"), |input| translate(text(block, "/name"), input, ""))
                .map(StreamEvent::ToolCall)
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

/// `usage` leaves subagents out and `modelUsage` accumulates, so the increment is preferred.
fn turn_usage(line: &Value) -> Usage {
    let Some(models) = line.get("model_usage_since_last_result").and_then(Value::as_object) else {
        return usage(line);
    };
    models.values().map(model_usage).sum()
}

fn model_usage(model: &Value) -> Usage {
    Usage {
        input_tokens: count(model, "/inputTokens"),
        output_tokens: count(model, "/outputTokens"),
        cache_read_tokens: count(model, "/cacheReadInputTokens"),
        cache_creation_tokens: count(model, "/cacheCreationInputTokens"),
    }
}

fn usage(message: &Value) -> Usage {
    Usage {
        input_tokens: count(message, "/usage/input_tokens"),
        output_tokens: count(message, "/usage/output_tokens"),
        cache_read_tokens: count(message, "/usage/cache_read_input_tokens"),
        cache_creation_tokens: count(message, "/usage/cache_creation_input_tokens"),
    }
}

/// A message has a row for each of its blocks, and each repeats its usage. The host adds a
/// `cost-state` row when it leaves a conversation.
pub(super) fn entry(row: &Value) -> Option<Entry> {
    Some(match text(row, "/type") {
        "assistant" if !["", text(row, "/sessionId")].contains(&text(row, "/requestSessionId")) => {
            Entry::Copied
        }
        "assistant" => Entry::Reply {
            id: text(row, "/message/id").to_owned(),
            model: text(row, "/message/model").to_owned(),
            tokens: usage(row.get("message")?),
            at: None,
        },
        "cost-state" => Entry::Totals(totals(row)?),
        _ => return None,
    })
}

fn totals(row: &Value) -> Option<Vec<ModelUsage>> {
    // The host guesses the price of a model that it does not know.
    let knows_prices = row.get("hasUnknownModelCost") != Some(&Value::Bool(true));
    let mut totals = BTreeMap::<_, ModelUsage>::new();
    for (name, used) in row.get("modelUsage")?.as_object()? {
        // A reply names `claude-opus-5[1m]` without the size of its context.
        let model = name.split('[').next()?;
        let total = totals.entry(model).or_default();
        let usd = used.get("costUSD").and_then(Value::as_f64).filter(|_| knows_prices);
        model.clone_into(&mut total.model);
        *total.tokens.get_or_insert_default() += model_usage(used);
        total.cost_micros = total.cost_micros.saturating_add(usd.map_or(0, ledger::micros));
    }
    Some(totals.into_values().collect())
}

fn is_error(value: &Value) -> bool {
    value.get("is_error") == Some(&Value::Bool(true))
}
