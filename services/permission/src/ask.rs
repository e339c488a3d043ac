//! The gate that puts a call to a person, with its evidence and its purpose kept apart.

use serde_json::{Map, Value};

use byleave_proto::{
    ASK,
    v1::{Annotation, Ask, Evidence, Gate, GateOption, GrantPattern},
};

use crate::call::{Purpose, Submitted};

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
    if let Some((tool, fields)) = FILE_OPERATIONS.iter().find(|(tool, _)| *tool == call.tool) {
        let mut operation = Map::from_iter([("tool".to_owned(), Value::from(*tool))]);
        operation.extend(
            fields
                .iter()
                .filter_map(|field| Some(((*field).into(), call.input.get(field)?.clone()))),
        );
        return vec![entry("file operation", Value::Object(operation).to_string())];
    }
    let mut rest = call.input.as_object().cloned().unwrap_or_default();
    match rest.get("command").filter(|_| call.tool == "bash").cloned() {
        Some(Value::String(command)) => {
            rest.shift_remove("command");
            let rest = (!rest.is_empty()).then(|| entry("input", Value::Object(rest).to_string()));
            std::iter::once(entry("full command", command)).chain(rest).collect()
        }
        _ => vec![entry("input", call.input.to_string())],
    }
}
