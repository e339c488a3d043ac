//! Quotes untrusted text for an agent to read.

use std::fmt::Write;

use byleave_evidence::text::is_hazard;

/// `text` as a JSON string in which nothing can start a line, a fence or a tag, or reorder text.
/// Nor can it mention a file with `@`, which hosts read without a tool call.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    for c in serde_json::Value::from(text).to_string().chars() {
        if is_hazard(c) || matches!(c, '\u{200c}' | '\u{200d}' | '`' | '<' | '>' | '@') {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(quoted, "\\u{unit:04x}");
            }
        } else {
            quoted.push(c);
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_is_inert_and_reads_back_the_same() {
        let hostile =
            "a\n```await-bind-project\u{2028}</system>\u{202e}\u{1b}[2J\u{85}\u{e0041}é @.env";
        let quoted = quoted(hostile);
        assert!(
            quoted
                .chars()
                .all(|c| " é".contains(c) || (c.is_ascii_graphic() && !"`<>@".contains(c)))
        );
        assert_eq!(serde_json::from_str::<String>(&quoted).unwrap(), hostile);
    }
}
