//! Bounds what a call costs once parsed. A JSON value of two bytes takes a hundred in memory.

/// How many values a call's input may hold.
pub const MAX_INPUT_VALUES: usize = 200_000;

/// Whether JSON text holds more than [`MAX_INPUT_VALUES`], found without parsing it.
pub fn has_too_many_values(json: &[u8]) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    let starts_value = |byte: &&u8| {
        let was_escaped = std::mem::take(&mut is_escaped);
        match byte {
            _ if was_escaped => {}
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' => return !in_string,
            _ => {}
        }
        false
    };
    json.len() > MAX_INPUT_VALUES && json.iter().filter(starts_value).count() > MAX_INPUT_VALUES
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{InputError, ToolCall};

    #[test]
    fn values_count_also_in_encoded_mcp_arguments_and_text_does_not() {
        let is_refused = |tool: &str, input: Value| {
            let parsed = ToolCall::try_from((tool.to_owned(), input.to_string().as_str()));
            matches!(parsed, Err(InputError::TooManyValues))
        };
        let rows = |count| json!({"quote": "\"\\", "rows": vec![0; count]});
        assert!(!is_refused("import", rows(MAX_INPUT_VALUES - 2)));
        assert!(is_refused("import", rows(MAX_INPUT_VALUES)));
        let text = rows(MAX_INPUT_VALUES).to_string();
        assert!(!is_refused("write", json!({"content": text})));
        assert!(is_refused("mcp", json!({"arguments": text})));
    }
}
