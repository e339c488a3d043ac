//! The front matter of an agent's Markdown file.
//!
//! pi reads scalars and nested maps line by line, and so takes what YAML refuses, such as a bare
//! `*` key. This reads the same dialect.

use serde_json::Value;

use byleave_policy::ParseError;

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

/// The lines between the two `---`, without blank ones and comments.
pub(crate) struct FrontMatter<'a>(Vec<Line<'a>>);

impl<'a> FrontMatter<'a> {
    pub fn read(markdown: &'a str) -> Result<Self, ParseError> {
        let lines = markdown.lines().zip(1..).map(|(text, number)| Line {
            number,
            indent: text.chars().take_while(|c| c.is_whitespace()).count(),
            text: text.trim(),
        });
        let mut lines = lines.filter(|line| !line.text.is_empty());
        let mut within = Vec::new();
        let Some(opening) = lines.next().filter(|line| line.text == "---") else {
            return Ok(Self(within));
        };
        for line in lines.filter(|line| !line.text.starts_with('#')) {
            if line.indent == 0 && line.text == "---" {
                return Ok(Self(within));
            }
            within.push(line);
        }
        Err(opening.error("the front matter does not end", "close it with a line of ---"))
    }

    pub fn has(&self, key: &str) -> bool {
        !self.blocks(&[key]).is_empty()
    }

    /// The top-level `keys` as a JSON object, if any is there. Every scalar becomes a string.
    pub fn to_json(&self, keys: &[&str]) -> Result<Option<String>, ParseError> {
        let blocks = self.blocks(keys);
        (!blocks.is_empty()).then(|| to_json(&blocks)).transpose()
    }

    /// Moves an error in the JSON for `keys`, which has a line for each of ours, to its place here.
    pub fn locate(&self, keys: &[&str], error: ParseError) -> ParseError {
        match self.blocks(keys).get(error.line.saturating_sub(1)) {
            Some(line) => line.error(&error.message, &error.hint),
            None => error,
        }
    }

    fn blocks(&self, keys: &[&str]) -> Vec<&Line<'a>> {
        let mut inside = false;
        let wanted = self.0.iter().filter(|line| {
            if line.indent == 0 {
                inside = entry(line.text).is_some_and(|(key, _)| keys.contains(&key.as_str()));
            }
            inside
        });
        wanted.collect()
    }
}

fn to_json(block: &[&Line]) -> Result<String, ParseError> {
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
            _ if value.starts_with('{') => return Err(line.error("inline maps are not read", HINT)),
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
