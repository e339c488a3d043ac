//! The `permission:` block in the front matter of a pi agent's Markdown file.
//!
//! pi reads scalars and nested maps line by line, and so takes what YAML refuses, such as a bare
//! `*` key. This reads the same dialect.

use serde_json::Value;

use crate::{ParseError, PolicyFile};

const HINT: &str = "write one `key: value` or `key:` a line, indented under its parent";

struct Line<'a> {
    number: usize,
    indent: usize,
    text: &'a str,
}

impl Line<'_> {
    fn error(&self, message: &str, hint: &str) -> ParseError {
        let (message, hint) = (message.to_owned(), hint.to_owned());
        ParseError { line: self.number, column: self.indent + 1, message, hint }
    }
}

/// The agent's rules as a policy file, if it has any. A bad entry refuses the file, where pi would
/// drop it in silence.
pub fn pi_agent(markdown: &str) -> Result<Option<String>, ParseError> {
    let block = permission_block(markdown)?;
    let Some(first) = block.first() else { return Ok(None) };
    // One line of JSON for each of the block's, so that the reader's errors can be traced back.
    let json = to_json(&block)?;
    PolicyFile::parse(json.as_bytes()).map_err(|error| {
        block.get(error.line.saturating_sub(1)).unwrap_or(first).error(&error.message, &error.hint)
    })?;
    let value: Value =
        serde_json::from_str(&json).map_err(|error| first.error(&error.to_string(), HINT))?;
    Ok(Some(format!("{value:#}\n")))
}

fn permission_block(markdown: &str) -> Result<Vec<Line<'_>>, ParseError> {
    let lines =
        markdown.trim_start_matches('\u{feff}').lines().zip(1..).map(|(text, number)| Line {
            number,
            indent: text.chars().take_while(|c| c.is_whitespace()).count(),
            text: text.trim(),
        });
    let mut lines = lines.filter(|line| !line.text.is_empty());
    let Some(opening) = lines.next().filter(|line| line.text == "---") else {
        return Ok(Vec::new());
    };
    let (mut block, mut inside) = (Vec::new(), false);
    for line in lines.filter(|line| !line.text.starts_with('#')) {
        if line.indent == 0 {
            if line.text == "---" {
                return Ok(block);
            }
            inside = entry(line.text).is_some_and(|(key, _)| key == "permission");
        }
        if inside {
            block.push(line);
        }
    }
    Err(opening.error("the front matter does not end", "close it with a line of ---"))
}

fn to_json(block: &[Line]) -> Result<String, ParseError> {
    let mut json = String::from("{");
    // The indent of the keys in each open map.
    let mut open = vec![0];
    for (index, line) in block.iter().enumerate() {
        if open.last() != Some(&line.indent) {
            return Err(line.error("this line is not indented like the keys beside it", HINT));
        }
        let (key, value) = entry(line.text).ok_or_else(|| line.error("this is no entry", HINT))?;
        let next = block.get(index + 1).map(|next| next.indent);
        json.push_str(&format!("{}:", Value::from(key)));
        match (value.as_str(), next) {
            ("", Some(deeper)) if deeper > line.indent => {
                open.push(deeper);
                json.push_str("{\n");
                continue;
            }
            ("" | "{}", _) => json.push_str("{}"),
            _ if value.starts_with('{') => return Err(line.error("pi reads no inline maps", HINT)),
            _ => json.push_str(&Value::from(value).to_string()),
        }
        while open.pop_if(|indent| next.is_none_or(|next| next < *indent)).is_some() {
            json.push('}');
        }
        json.push_str(if next.is_some() { ",\n" } else { "\n" });
    }
    Ok(json)
}

fn entry(text: &str) -> Option<(String, String)> {
    let (key, rest) = match quoted(text) {
        Some((key, rest)) => (key, rest.trim_start().strip_prefix(':')?),
        None => {
            let spaced = text.split_once(": ").or_else(|| text.split_once(":\t"));
            let (key, rest) = spaced.or_else(|| text.rsplit_once(':'))?;
            (key.trim().to_owned(), rest)
        }
    };
    let rest = rest.trim();
    let value = match quoted(rest) {
        Some((value, after)) if after.is_empty() || after.trim().starts_with('#') => value,
        _ if rest.starts_with('#') => String::new(),
        _ => rest.split(" #").next()?.trim().to_owned(),
    };
    Some((key, value))
}

/// A leading quoted scalar, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut rest = text.chars();
    let quote = rest.next().filter(|first| matches!(first, '"' | '\''))?;
    let escape = if quote == '"' { '\\' } else { '\'' };
    let mut scalar = String::new();
    loop {
        match rest.next()? {
            next if next == escape && rest.as_str().starts_with([quote, escape]) => {
                scalar.extend(rest.next());
            }
            next if next == quote => return Some((scalar, rest.as_str())),
            next => scalar.push(next),
        }
    }
}
