//! The gate that puts a call to a person, with its evidence and its purpose kept apart.

use serde_json::{Map, Value};

use byleave_domain::ASK;
use byleave_domain::Result;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Annotation, Ask, Evidence, Gate, GateOption, GrantPattern};

use crate::call::{self, Purpose, Submitted};

const FULL_COMMAND: &str = "full command";
const FILE_OPERATION: &str = "file operation";

/// For each file tool, the fields that say what it would do.
const FILE_OPERATIONS: [(&str, &[&str]); 10] = [
    ("read", &["path", "offset", "limit"]),
    ("write", &["path", "content"]),
    ("edit", &["path", "oldText", "newText", "replaceAll", "edits"]),
    ("delete", &["path"]),
    ("rename", &["path", "to"]),
    ("patch", &["files", "patch"]),
    ("notebook_edit", &["path", "cellId", "cellType", "editMode", "newSource"]),
    ("grep", &["path", "pattern", "glob"]),
    ("find", &["path", "pattern"]),
    ("ls", &["path"]),
];

/// The gate for `ask`, with the purpose beside it.
pub fn gate(ask: Ask, purpose: Purpose, grant_patterns: Vec<GrantPattern>) -> Gate {
    let annotation = purpose.0.map(|text| Annotation { source: "operation-purpose".into(), text });
    let decision = ask.decision.clone().unwrap_or_default();
    Gate {
        kind: ASK.to_owned(),
        title: decision.headline(),
        options: vec![GateOption::new("allow", "Allow"), GateOption::new("deny", "Deny")],
        id: decision.gate_id,
        stamp: decision.stamp,
        machine: decision.place.and_then(|place| place.machine).unwrap_or_default().id,
        lineage: decision.lineage,
        grant_patterns,
        ask: Some(Ask { annotations: Vec::from_iter(annotation), ..ask }),
        ..Gate::default()
    }
}

/// What the agent submitted, whole. It depends on neither the purpose nor the rule that asked.
pub fn evidence(call: &Submitted) -> Vec<Evidence> {
    let entry = |label: &str, text: String| Evidence { label: label.to_owned(), text };
    if let Some(fields) = shown_fields(&call.tool) {
        let mut operation = Map::from_iter([("tool".to_owned(), Value::from(&*call.tool))]);
        operation.extend(
            fields
                .iter()
                .filter_map(|field| Some(((*field).into(), call.input.get(field)?.clone()))),
        );
        return vec![entry(FILE_OPERATION, Value::Object(operation).to_string())];
    }
    let mut rest = call.input.as_object().cloned().unwrap_or_default();
    match rest.get("command").filter(|_| call.tool == "bash").cloned() {
        Some(Value::String(command)) => {
            rest.shift_remove("command");
            let rest = (!rest.is_empty()).then(|| entry("input", Value::Object(rest).to_string()));
            std::iter::once(entry(FULL_COMMAND, command)).chain(rest).collect()
        }
        _ => vec![entry("input", call.input.to_string())],
    }
}

/// An ask's `input_json`: the `judged` fields, and whole those that the evidence leaves out.
pub fn input_json(call: &Submitted, mut judged: Value) -> String {
    if let Some((shown, kept)) = shown_fields(&call.tool).zip(judged.as_object_mut()) {
        let fields = call.input.as_object().into_iter().flatten();
        let others = fields.filter(|(name, _)| !shown.contains(&name.as_str()));
        kept.extend(others.map(|(name, value)| (name.clone(), value.clone())));
    }
    judged.to_string()
}

/// The call behind an ask, as it was submitted. Its `input_json` alone must never be judged,
/// since text is taken out of that, and a path may go with it.
pub fn submitted(ask: &Ask) -> Result<Submitted> {
    let mut call = Submitted::recorded(&ask.decision.clone().unwrap_or_default(), &ask.input_json)?;
    let Some(input) = call.input.as_object_mut() else { return Ok(call) };
    for Evidence { label, text } in &ask.evidence {
        if label == FULL_COMMAND {
            input.insert("command".to_owned(), text.as_str().into());
        } else if let Value::Object(mut fields) = call::parse(text)? {
            if label == FILE_OPERATION {
                fields.shift_remove("tool");
            }
            input.extend(fields);
        }
    }
    Ok(call)
}

fn shown_fields(tool: &str) -> Option<&'static [&'static str]> {
    FILE_OPERATIONS.iter().find(|(name, _)| *name == tool).map(|(_, fields)| *fields)
}

#[cfg(test)]
mod tests {
    use byleave_proto::v1::{Call, Decision};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_ask_gives_back_the_whole_call() {
        let policy = byleave_policy::Policy::compile(&[]);
        for (tool, input) in [
            ("bash", json!({"command": "make --token=abc", "workdir": "a", "env": {"A": "b"}})),
            ("write", json!({"path": "a", "content": "text", "tool": "other", "mode": "0755"})),
            ("mcp", json!({"tool": "files:read", "arguments": {"any": ["config/prod.yaml"]}})),
        ] {
            let (tool, cwd) = (tool.to_owned(), "/srv".to_owned());
            let sent = Call { tool, cwd, input_json: input.to_string(), ..Call::default() };
            let (call, _) = call::read(sent).unwrap();
            let ask = Ask {
                decision: Some(Decision { tool: call.tool.clone(), ..Decision::default() }),
                evidence: evidence(&call),
                input_json: input_json(&call, policy.judged_fields(call.as_policy_call(&input))),
                ..Ask::default()
            };
            assert_eq!(submitted(&ask).unwrap().input, input);
        }
    }
}
