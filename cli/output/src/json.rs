//! `--json`: any API message, in a form that is easy on scripts.
//!
//! It differs from canonical protobuf JSON: proto field names, empty fields present, 64-bit
//! numbers as numbers, and enums as short words.

use std::{fmt::Write, sync::LazyLock};

use anyhow::{Context, Result};
use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MapKey, ReflectMessage};
use prost_types::Timestamp;
use serde_json::{Map, Value};

use super::text::is_hazard;

/// Added keys do not change it.
const SCHEMA_VERSION: u32 = 1;

static POOL: LazyLock<Option<DescriptorPool>> =
    LazyLock::new(|| DescriptorPool::decode(byleave_proto::DESCRIPTORS).ok());

/// Prints an object with these fields.
pub fn print<const N: usize>(fields: [(&str, Value); N]) -> Result<()> {
    super::print(&without_hazards(&format!("{:#}", versioned(fields)))?)
}

/// Prints an object with one list, as [`print`] would, without holding the list.
pub struct ListPrinter {
    /// What goes before the next item. Nothing is printed before the first, in case of an error.
    before: String,
    is_empty: bool,
}

impl ListPrinter {
    /// For the list under `key`.
    pub fn new(key: &str) -> Self {
        let before = format!("{{\n  \"schema_version\": {SCHEMA_VERSION},\n  \"{key}\": [");
        Self { before, is_empty: true }
    }

    /// Prints more items.
    pub fn extend<M: Name>(&mut self, messages: &[M]) -> Result<()> {
        let mut text = String::new();
        for message in messages {
            text += &std::mem::replace(&mut self.before, ",".to_owned());
            text += &without_hazards(&format!("\n{:#}", one(message)?))?.replace('\n', "\n    ");
            self.is_empty = false;
        }
        super::write(&text)
    }

    /// Closes the list and the object.
    pub fn finish(self) -> Result<()> {
        super::print(&if self.is_empty { self.before + "]\n}" } else { "\n  ]\n}".to_owned() })
    }
}

/// The same, on one line.
pub fn print_line<const N: usize>(fields: [(&str, Value); N]) -> Result<()> {
    super::print(&without_hazards(&versioned(fields).to_string())?)
}

/// A message as a whole line's object, with the schema's version.
pub fn record<M: Name>(message: &M) -> Result<Value> {
    let mut fields = Map::from_iter([("schema_version".to_owned(), SCHEMA_VERSION.into())]);
    if let Value::Object(own) = one(message)? {
        fields.extend(own);
    }
    Ok(fields.into())
}

/// A value as one line that is safe on a terminal.
pub fn line(value: &Value) -> Result<String> {
    Ok(without_hazards(&value.to_string())? + "\n")
}

fn versioned<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let version = [("schema_version", SCHEMA_VERSION.into())];
    version.into_iter().chain(fields).collect()
}

/// A message as JSON.
pub fn one<M: Name>(message: &M) -> Result<Value> {
    let descriptor = POOL.as_ref().and_then(|pool| pool.get_message_by_name(&M::full_name()));
    let mut dynamic = DynamicMessage::new(descriptor.context("the API has no such message")?);
    dynamic.transcode_from(message)?;
    Ok(object(&dynamic))
}

/// Messages as a JSON array.
pub fn list<M: Name>(messages: &[M]) -> Result<Value> {
    messages.iter().map(one).collect()
}

/// JSON also lands on terminals, and serde leaves C1 controls and direction marks as they are.
fn without_hazards(json: &str) -> Result<String> {
    let mut safe = String::new();
    for c in json.chars() {
        if c != '\n' && is_hazard(c) {
            c.encode_utf16(&mut [0; 2])
                .iter()
                .try_for_each(|unit| write!(safe, "\\u{unit:04x}"))?;
        } else {
            safe.push(c);
        }
    }
    Ok(safe)
}

fn object(message: &DynamicMessage) -> Value {
    let descriptor = message.descriptor();
    if descriptor.full_name() == "google.protobuf.Timestamp" {
        return message.transcode_to::<Timestamp>().ok().map(|time| time.to_string()).into();
    }
    let mut object = Map::new();
    for field in descriptor.fields() {
        let value = if !field.supports_presence() || message.has_field(&field) {
            convert(&message.get_field(&field), &field.kind())
        } else if field.containing_oneof().is_some() {
            continue;
        } else {
            Value::Null
        };
        object.insert(field.name().to_owned(), value);
    }
    object.into()
}

fn convert(value: &prost_reflect::Value, kind: &Kind) -> Value {
    use prost_reflect::Value as Proto;
    match value {
        Proto::Bool(value) => (*value).into(),
        Proto::I32(value) => (*value).into(),
        Proto::I64(value) => (*value).into(),
        Proto::U32(value) => (*value).into(),
        Proto::U64(value) => (*value).into(),
        Proto::F32(value) => (*value).into(),
        Proto::F64(value) => (*value).into(),
        Proto::String(value) => value.as_str().into(),
        Proto::Bytes(value) => data_encoding::BASE64.encode(value).into(),
        Proto::EnumNumber(number) => word(*number, kind).map_or((*number).into(), Value::from),
        Proto::Message(message) => object(message),
        Proto::List(items) => items.iter().map(|item| convert(item, kind)).collect(),
        Proto::Map(entries) => {
            let field = kind.as_message().map(|entry| entry.map_entry_value_field().kind());
            let kind = field.as_ref().unwrap_or(kind);
            let entries = entries.iter().map(|(name, value)| (key(name), convert(value, kind)));
            let mut map: Map<_, _> = entries.collect();
            map.sort_keys();
            map.into()
        }
    }
}

fn key(key: &MapKey) -> String {
    match key {
        MapKey::String(text) => text.clone(),
        other => convert(&other.clone().into(), &Kind::String).to_string(),
    }
}

/// `OUTCOME_KIND_BAD_PATH` is `bad-path`. A value from a newer server has no word.
fn word(number: i32, kind: &Kind) -> Option<String> {
    let values = kind.as_enum()?;
    let (value, zero) = (values.get_value(number)?, values.default_value());
    let short = value.name().strip_prefix(zero.name().strip_suffix("UNSPECIFIED")?)?;
    Some(short.to_lowercase().replace('_', "-"))
}

#[cfg(test)]
mod tests {
    use byleave_proto::v1::{Adapter, Event, Outcome, OutcomeKind, Run, TurnEnd, event};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_has_proto_names_words_numbers_and_its_empty_fields() {
        let kind = OutcomeKind::AlreadyRegisteredAndBound.into();
        let turn =
            TurnEnd { outcome: Some(Outcome { kind, ..Default::default() }), ..Default::default() };
        let event = Event {
            seq: u64::MAX,
            at: Some(Timestamp { seconds: 86_400, nanos: 0 }),
            body: Some(event::Body::TurnEnd(turn)),
            ..Default::default()
        };
        let outcome = json!({
            "kind": "already-registered-and-bound", "message": "", "reprompt": false, "project_id": "",
        });
        let expected = json!({
            "seq": u64::MAX, "at": "1970-01-02T00:00:00Z", "kind": "", "key": "", "session_id": "",
            "text": "", "text_bytes": 0,
            "turn_end": {"usage": null, "gate_id": "", "outcome": outcome, "model": "", "option_ids": []},
        });
        assert_eq!(one(&event).unwrap(), expected);
    }

    #[test]
    fn maps_are_objects_and_empty_lists_are_there() {
        let adapter = Adapter { name: "claude".into(), ..Default::default() };
        let run =
            one(&Run { adapters: [("dev".into(), adapter)].into(), ..Default::default() }).unwrap();
        assert_eq!(run["adapters"], json!({"dev": {"name": "claude", "binary": "", "model": ""}}));
        assert_eq!((&run["adapters_used"], &run["sessions"]), (&json!({}), &json!([])));
    }

    #[test]
    fn hazards_are_escaped_without_changing_the_value() {
        let value = json!("\u{9b}\u{202e}\u{e0041}\n");
        let text = without_hazards(&value.to_string()).unwrap();
        assert!(text.is_ascii());
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
