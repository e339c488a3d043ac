//! A call as an agent submitted it.

use serde_json::{Map, Value};

use crate::{Tool, field, has_too_many_values};

/// How deeply a call's input may nest.
pub const MAX_INPUT_DEPTH: usize = 100;

/// A whole call, whose input is a JSON object of bounded depth.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    name: String,
    input: Value,
}

/// A borrowed call, whole or redacted, for code that only reads it.
#[derive(Debug, Clone, Copy)]
pub struct CallRef<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// Its input.
    pub input: &'a Value,
}

/// A call in either form.
pub trait AsCallRef {
    /// Borrows its name and input.
    fn as_call_ref(&self) -> CallRef<'_>;
}

/// Why some text is not a call's input.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// It does not parse.
    #[error("is not JSON: {0}")]
    NotJson(serde_json::Error),
    /// It is another kind of JSON value.
    #[error("must be a JSON object")]
    NotObject,
    /// It nests deeper than [`MAX_INPUT_DEPTH`].
    #[error("is nested too deeply")]
    TooDeep,
    /// It holds more than [`crate::MAX_INPUT_VALUES`].
    #[error("holds too many values")]
    TooManyValues,
}

impl CallRef<'_> {
    /// The tool, if byleave knows it.
    pub fn known_tool(self) -> Option<Tool> {
        Tool::named(self.tool)
    }
}

/// Parses a tool's name and its input as JSON text. Blank text is an empty input.
impl TryFrom<(String, &str)> for ToolCall {
    type Error = InputError;

    fn try_from((name, json): (String, &str)) -> Result<Self, InputError> {
        if has_too_many_values(json.as_bytes()) {
            return Err(InputError::TooManyValues);
        }
        let input = match serde_json::from_str(if json.trim().is_empty() { "{}" } else { json }) {
            Ok(input) if depth(&input) > MAX_INPUT_DEPTH => Err(InputError::TooDeep),
            Ok(input @ Value::Object(_)) => Ok(input),
            Ok(_) => Err(InputError::NotObject),
            // serde_json's own limit is a little deeper, and has no error code to match on.
            Err(error) if error.to_string().starts_with("recursion limit") => {
                Err(InputError::TooDeep)
            }
            Err(error) => Err(InputError::NotJson(error)),
        }?;
        // MCP arguments may come as JSON in a string, which is decoded later.
        let mut encoded =
            [field::ARGUMENTS, field::ARGS].into_iter().filter_map(|key| input.get(key)?.as_str());
        if encoded.any(|json| has_too_many_values(json.as_bytes())) {
            return Err(InputError::TooManyValues);
        }
        Ok(Self { name, input })
    }
}

impl ToolCall {
    pub(crate) fn new(name: String, input: Value) -> Self {
        Self { name, input }
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tool, if byleave knows it.
    pub fn tool(&self) -> Option<Tool> {
        Tool::named(&self.name)
    }

    /// The input, which is an object.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// The fields of the input, in the order they were sent.
    pub fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.input.as_object().into_iter().flatten()
    }

    /// Takes the input apart.
    pub fn into_fields(self) -> Map<String, Value> {
        match self.input {
            Value::Object(fields) => fields,
            _ => Map::new(),
        }
    }

    /// Adds `fields` to the input, replacing those of the same name.
    pub fn extend(&mut self, fields: Map<String, Value>) {
        if let Some(input) = self.input.as_object_mut() {
            input.extend(fields);
        }
    }

    /// Removes every field that states a purpose, and returns their texts, most specific first.
    pub fn take_purposes(&mut self) -> Vec<String> {
        let take =
            |object: &mut Value, name: &str| match object.as_object_mut()?.shift_remove(name)? {
                Value::String(text) => Some(text),
                _ => None,
            };
        let has_description = self.tool().is_some_and(Tool::description_is_purpose);
        let input = &mut self.input;
        let stated = [
            take(input, field::PURPOSE),
            // An MCP tool's own arguments are one level down.
            input.get_mut(field::ARGUMENTS).and_then(|arguments| take(arguments, field::PURPOSE)),
            has_description.then(|| take(input, field::DESCRIPTION)).flatten(),
        ];
        stated.into_iter().flatten().collect()
    }
}

impl AsCallRef for ToolCall {
    fn as_call_ref(&self) -> CallRef<'_> {
        CallRef { tool: &self.name, input: &self.input }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(tool: &str, json: &str) -> Result<ToolCall, InputError> {
        ToolCall::try_from((tool.to_owned(), json))
    }

    #[test]
    fn input_is_an_object_of_bounded_depth() {
        let nested = |depth| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
        assert!(parse("ls", " ").is_ok() && parse("ls", &nested(MAX_INPUT_DEPTH)).is_ok());
        assert!(matches!(parse("ls", "[]"), Err(InputError::NotObject)));
        assert!(matches!(parse("ls", "{"), Err(InputError::NotJson(_))));
        for depth in [MAX_INPUT_DEPTH + 1, 1000] {
            assert!(matches!(parse("ls", &nested(depth)), Err(InputError::TooDeep)));
        }
    }

    #[test]
    fn a_description_is_a_purpose_only_for_some_tools() {
        let json = r#"{"description": "b", "_permissionPurpose": "a"}"#;
        assert_eq!(parse("bash", json).unwrap().take_purposes(), ["a", "b"]);
        assert_eq!(parse("create_issue", json).unwrap().take_purposes(), ["a"]);
    }
}
