//! A file operation, as its fields and then a diff.

use std::time::Duration;

use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

use byleave_tool_call::field;

use crate::{Kind, Line, split};

/// After this a diff gets coarser, never shorter.
const DIFF_TIME: Duration = Duration::from_millis(200);

pub(crate) fn lines(fields: &Map<String, Value>) -> Vec<Line> {
    let text = |name: &str| fields.get(name).and_then(Value::as_str);
    let replacement = text(field::OLD_TEXT).zip(text(field::NEW_TEXT));
    let (mut heading, mut body) = (Vec::new(), Vec::new());
    for (name, value) in fields {
        match (name.as_str(), value) {
            (field::OLD_TEXT | field::NEW_TEXT, _) if replacement.is_some() => {}
            (name, Value::String(text)) if field::is_new_content(name) && !text.is_empty() => {
                body.extend(split(Kind::Added, text))
            }
            (field::PATCH, Value::String(patch)) => {
                body.extend(patch.split_terminator('\n').map(patch_line))
            }
            (field::EDITS, Value::Array(edits)) => {
                for (edit, number) in edits.iter().zip(1..) {
                    body.push(Line::new(
                        Kind::Heading,
                        &format!("replacement {number} of {}", edits.len()),
                    ));
                    body.extend(
                        edit.as_object()
                            .map_or_else(|| split(Kind::Plain, &edit.to_string()), lines),
                    );
                }
            }
            (_, Value::String(text)) if !text.is_empty() => heading.push(format!("{name}: {text}")),
            _ => heading.push(format!("{name}: {value}")),
        }
    }
    let heading = heading.iter().map(|field| Line::new(Kind::Heading, field));
    heading
        .chain(replacement.into_iter().flat_map(|(old, new)| diff(old, new)))
        .chain(body)
        .collect()
}

/// Every line of both texts, marked as kept, removed or added.
pub fn diff(old: &str, new: &str) -> Vec<Line> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
    let line = |change: similar::Change<&str>| {
        let kind = match change.tag() {
            ChangeTag::Equal => Kind::Plain,
            ChangeTag::Delete => Kind::Removed,
            ChangeTag::Insert => Kind::Added,
        };
        Line::new(kind, change.value().strip_suffix('\n').unwrap_or(change.value()))
    };
    diff.iter_all_changes().map(line).collect()
}

fn patch_line(line: &str) -> Line {
    match line.split_at_checked(1) {
        Some(("+", rest)) => Line::new(Kind::Added, rest),
        Some(("-", rest)) => Line::new(Kind::Removed, rest),
        Some((" ", rest)) => Line::new(Kind::Plain, rest),
        _ => Line::new(Kind::Heading, line),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(operation: &Value) -> String {
        let lines = lines(operation.as_object().unwrap());
        lines.iter().map(|line| format!("{}{}\n", line.kind.sign(), line.text)).collect()
    }

    #[test]
    fn an_edit_is_a_diff_and_what_is_not_understood_is_still_shown() {
        let edit = json!({"path": "a", "oldText": "x\ny\n", "newText": "x\nz\n", "replaceAll": true,
            "edits": [{"oldText": "p", "newText": 5}, "odd"]});
        let expected = "@path: a\n@replaceAll: true\n│x\n-y\n+z\n\
            @replacement 1 of 2\n@oldText: p\n@newText: 5\n@replacement 2 of 2\n│\"odd\"\n";
        assert_eq!(shown(&edit), expected);
    }

    #[test]
    fn emptying_a_file_shows() {
        assert_eq!(shown(&json!({"content": ""})), "@content: \"\"\n");
    }
}
