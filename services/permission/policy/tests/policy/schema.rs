//! The published JSON Schema and the reader accept the same files.

use std::{fs, path::Path};

use byleave_policy::{PolicyFile, SCHEMA, STARTER};
use jsonc_parser::ParseOptions;
use serde_json::{Value, json};

use crate::files::EVERY_KEY;

fn validator() -> impl Fn(&Value) -> bool {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:policy", serde_json::from_str(SCHEMA).unwrap()).unwrap();
    let index = compiler.compile("urn:policy", &mut schemas).unwrap();
    move |value| schemas.validate(value, index).is_ok()
}

fn value(text: &str) -> Option<Value> {
    let options = ParseOptions { allow_trailing_commas: false, ..ParseOptions::default() };
    jsonc_parser::parse_to_serde_value(text, &options).ok()
}

#[test]
fn schema_and_parser_agree_on_every_case_file() {
    let valid = validator();
    assert!(valid(&value(STARTER).unwrap()) && valid(&value(EVERY_KEY).unwrap()));
    for (folder, expected) in [("policies", true), ("invalid", false)] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(folder);
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let text = fs::read_to_string(&path).unwrap();
            assert_eq!(PolicyFile::parse(text.as_bytes()).is_ok(), expected, "{path:?}");
            assert_eq!(value(&text).is_some_and(|value| valid(&value)), expected, "{path:?}");
        }
    }
}

#[test]
fn schema_and_parser_agree_when_any_one_value_or_key_changes() {
    let valid = validator();
    let mut whole = value(EVERY_KEY).unwrap();
    whole["permission"] = json!({"*": "ask", "edit": {"a": {"action": "allow", "ifUndoable": true}},
        "bash": {"a": "confine", "b": {"action": "deny", "reason": "r"},
            "c": {"action": "allow", "sandbox": false, "ifReadOnly": true, "readSecrets": ["a"]},
            "d": {"action": "confine", "unlessRisky": true}}});
    whole["shellTools"]["run"]["workdirArgument"] = json!("d");
    whole["grantLimits"] = json!({"scope": "run", "maxSeconds": 60, "customPatterns": false});
    whole["commandEffects"]["x"]["unlessOption"] = json!(["-o"]);
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    assert!(schema["properties"].as_object().unwrap().keys().all(|key| whole.get(key).is_some()));

    let changed = changes(&whole);
    assert!(changed.len() > 1000);
    for file in changed {
        assert_eq!(PolicyFile::parse(file.to_string().as_bytes()).is_ok(), valid(&file), "{file}");
    }
}

fn changes(value: &Value) -> Vec<Value> {
    let others = json!([null, true, 0, -1, 1, 1.5, 5.0, "", "é", "allow", "deny", "confine", "read", "bell",
        "é".repeat(500), "é".repeat(501), [], [""], ["write"], [1], {}, {"action": "allow"}]);
    let mut changed = others.as_array().unwrap().clone();
    if let Value::Array(items) = value {
        changed.extend(items.iter().flat_map(changes).map(|item| json!([item])));
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        let mut without = value.clone();
        without.as_object_mut().unwrap().remove(key);
        let with = |key: &str, inner| {
            let mut object = without.clone();
            object[key] = inner;
            object
        };
        changed.extend(changes(inner).into_iter().map(|inner| with(key, inner)));
        let keys = ["", "other", "path_read", "path_exec", "external_directory_"];
        changed.extend(keys.map(|key| with(key, inner.clone())));
        changed.push(without);
    }
    changed
}
