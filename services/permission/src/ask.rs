//! The gate that asks a person about a call, with its evidence and its purpose kept apart.

use serde_json::{Map, Value};

use byleave_domain::prelude::*;
use byleave_domain::{ASK, Error, Result};
use byleave_proto::v1::{Annotation, Ask, Evidence, Gate, GateOption, GrantPattern};
use byleave_tool_call::label::{FILE_OPERATION, FULL_COMMAND, INPUT};
use byleave_tool_call::{RedactedCall, Tool, ToolCall, field};

use crate::call::{self, LiveCall, Purpose};

/// The gate for `ask`, with the purpose beside it.
pub fn gate(ask: Ask, purpose: Option<Purpose>, grant_patterns: Vec<GrantPattern>) -> Gate {
    let annotation =
        purpose.map(|Purpose(text)| Annotation { source: "operation-purpose".into(), text });
    let decision = ask.decision.clone().unwrap_or_default();
    Gate {
        kind: ASK.to_owned(),
        title: decision.headline(),
        options: vec![GateOption::new("allow", "Allow"), GateOption::new("deny", "Deny")],
        id: decision.gate_id,
        stamp: decision.stamp,
        path: decision.place.as_ref().map(|place| place.registers.clone()).unwrap_or_default(),
        machine: decision.place.and_then(|place| place.machine).unwrap_or_default().id,
        lineage: decision.lineage,
        grant_patterns,
        ask: Some(Ask { annotations: Vec::from_iter(annotation), ..ask }),
        ..Gate::default()
    }
}

/// What the agent submitted, whole. It depends on neither the purpose nor the rule that asked.
pub fn evidence(call: &ToolCall) -> Vec<Evidence> {
    let entry = |label: &str, text: String| Evidence { label: label.to_owned(), text };
    let copy = |(name, value): (&String, &Value)| (name.clone(), value.clone());
    if let Some(shown) = call.tool().and_then(Tool::shown_fields) {
        let mut operation = Map::from_iter([(field::TOOL.to_owned(), Value::from(call.name()))]);
        operation.extend(
            shown.iter().filter_map(|name| Some(((*name).into(), call.input().get(name)?.clone()))),
        );
        return vec![entry(FILE_OPERATION, Value::Object(operation).to_string())];
    }
    match (call.tool(), call.input().get(field::COMMAND)) {
        (Some(Tool::Bash | Tool::Network), Some(Value::String(command))) => {
            let rest: Map<_, _> =
                call.fields().filter(|(name, _)| *name != field::COMMAND).map(copy).collect();
            let rest = (!rest.is_empty()).then(|| entry(INPUT, Value::Object(rest).to_string()));
            std::iter::once(entry(FULL_COMMAND, command.clone())).chain(rest).collect()
        }
        _ => vec![entry(INPUT, call.input().to_string())],
    }
}

/// An ask's `input_json`: the `redacted` input, with the fields that the evidence leaves out whole.
pub fn input_json(call: &ToolCall, redacted: &RedactedCall) -> String {
    let mut input = redacted.input().clone();
    if let Some((shown, kept)) = call.tool().and_then(Tool::shown_fields).zip(input.as_object_mut())
    {
        let others = call.fields().filter(|(name, _)| !shown.contains(&name.as_str()));
        kept.extend(others.map(|(name, value)| (name.clone(), value.clone())));
    }
    input.to_string()
}

/// The call behind an ask as it was submitted, rebuilt from its `input_json` and its evidence.
pub fn submitted(ask: &Ask) -> Result<LiveCall> {
    let decision = ask.decision.as_ref().ok_or_else(|| Error::missing("ask.decision"))?;
    let parse = |json| call::parse::<ToolCall>(decision.tool.clone(), json);
    let mut call = parse(&ask.input_json)?;
    for Evidence { label, text } in &ask.evidence {
        let mut fields = match label.as_str() {
            FULL_COMMAND => Map::from_iter([(field::COMMAND.to_owned(), text.as_str().into())]),
            _ => parse(text)?.into_fields(),
        };
        if label == FILE_OPERATION {
            fields.shift_remove(field::TOOL);
        }
        call.extend(fields);
    }
    Ok(LiveCall::of_decision(decision, call))
}

#[cfg(test)]
mod tests {
    use byleave_proto::v1::Decision;
    use byleave_tool_call::AsCallRef;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_whole_call_can_be_rebuilt_from_an_ask() {
        let policy = byleave_policy::Policy::compile(&[]);
        for (tool, input) in [
            ("bash", json!({"command": "make --token=abc", "workdir": "a", "env": {"A": "b"}})),
            ("write", json!({"path": "a", "content": "text", "tool": "other", "mode": "0755"})),
            ("network", json!({"host": "docs.rs", "port": 443, "command": "cargo doc"})),
            ("mcp", json!({"tool": "files:read", "arguments": {"any": ["config/prod.yaml"]}})),
        ] {
            let call: ToolCall = call::parse(tool.to_owned(), &input.to_string()).unwrap();
            let ask = Ask {
                decision: Some(Decision { tool: tool.to_owned(), ..Decision::default() }),
                evidence: evidence(&call),
                input_json: input_json(&call, &policy.without_contents(call.as_call_ref())),
                ..Ask::default()
            };
            assert_eq!(submitted(&ask).unwrap().tool_call, call);
        }
    }
}
