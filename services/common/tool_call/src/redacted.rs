//! A call as the decision log keeps it.

use std::borrow::Cow;

use serde_json::Value;

use crate::{AsCallRef, CallRef, InputError, Tool, ToolCall, field};

/// What the log has in place of a secret.
pub const MASK: &str = "REDACTED";

/// A call without its contents, and perhaps with secrets masked.
///
/// A path may have gone with the text that was removed, so a verdict on it is good for reports and
/// must never allow anything.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RedactedCall {
    name: String,
    input: Value,
}

/// Parses a tool's name and the input that the log has for it.
impl TryFrom<(String, &str)> for RedactedCall {
    type Error = InputError;

    fn try_from(logged: (String, &str)) -> Result<Self, InputError> {
        let call = ToolCall::try_from(logged)?;
        Ok(Self { name: call.name().to_owned(), input: call.into_fields().into() })
    }
}

impl RedactedCall {
    /// A call to `tool`, of whose input only `kept` is left.
    pub fn new(tool: &str, kept: Value) -> Self {
        Self { name: tool.to_owned(), input: kept }
    }

    /// What is left of the input.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// Whether a secret may have been masked in it.
    pub fn is_masked(&self) -> bool {
        contains_mask(&self.input)
    }

    /// The command, path or name that the call is about.
    pub fn subject(&self) -> Option<Cow<'_, str>> {
        if let Some(connection) = self.connection() {
            return Some(connection.into());
        }
        let names = [field::COMMAND, field::PATH, field::URL, field::TOOL, field::NAME];
        let named = names.into_iter().filter_map(|name| self.input.get(name));
        let first_file =
            self.input.get(field::FILES).and_then(|files| files.get(0)?.get(field::PATH));
        let any = self.input.as_object().into_iter().flat_map(|fields| fields.values());
        named.chain(first_file).chain(any).find_map(Value::as_str).map(Cow::from)
    }

    /// Where a `network` call connects to, and for which command.
    fn connection(&self) -> Option<String> {
        let text = |name| self.input.get(name).and_then(Value::as_str);
        let host = text(field::HOST).filter(|_| self.name == Tool::Network.name())?;
        let place = format!("{host}:{}", self.input.get(field::PORT)?);
        Some(text(field::COMMAND).map(|command| format!("{place} for {command}")).unwrap_or(place))
    }

    /// The call itself, in the one case where redaction loses nothing that a rule evaluates: a
    /// shell command with nothing masked.
    pub fn into_lossless(self) -> Option<ToolCall> {
        (self.name == Tool::Bash.name() && !self.is_masked())
            .then(|| ToolCall::new(self.name, self.input))
    }
}

impl AsCallRef for RedactedCall {
    fn as_call_ref(&self) -> CallRef<'_> {
        CallRef { tool: &self.name, input: &self.input }
    }
}

fn contains_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK),
        Value::Array(items) => items.iter().any(contains_mask),
        Value::Object(fields) => {
            fields.iter().any(|(name, value)| name.contains(MASK) || contains_mask(value))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_unmasked_command_is_lossless() {
        let is_lossless = |tool, kept| RedactedCall::new(tool, kept).into_lossless().is_some();
        assert!(is_lossless("bash", json!({"command": "make"})));
        assert!(!is_lossless("bash", json!({"command": "KEY=REDACTED make"})));
        assert!(!is_lossless("mcp", json!({"tool": "read", "arguments": {"any": ""}})));
    }
}
