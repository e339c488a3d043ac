//! The part of Starlark that rule files are written in: calls and assignments, whose values are
//! strings, lists, variables and `+`. Anything that would have to be run is refused.

use std::collections::HashMap;

use byleave_policy::MAX_NESTING;
use byleave_policy::syntax::json::Fault;

const HINT: &str = "write each rule as a call with plain values, such as \
    prefix_rule(pattern = [\"git\", \"status\"]); loops and functions are not run";
/// Variables can double a value on each line, so the copies that they make are counted.
const MAX_COPIED_BYTES: usize = 16 << 20;

#[derive(Debug, Clone)]
pub(super) enum Value {
    Text(String),
    List(Vec<Value>),
}

impl Value {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::List(_) => None,
        }
    }

    pub fn list(&self) -> Option<&[Self]> {
        match self {
            Self::Text(_) => None,
            Self::List(items) => Some(items),
        }
    }

    /// Roughly the bytes that it takes, and how deeply it is nested.
    fn measure(&self) -> (usize, usize) {
        let own = (size_of::<Self>() + self.text().map_or(0, str::len), 0);
        let items = self.list().unwrap_or_default().iter().map(Self::measure);
        items.fold(own, |(bytes, depth), item| (bytes + item.0, depth.max(item.1 + 1)))
    }
}

pub(super) struct Call {
    pub function: String,
    offset: usize,
    arguments: Vec<(Option<String>, Value)>,
}

impl Call {
    pub fn fault(&self, message: impl Into<String>, hint: &str) -> Fault {
        Fault::new(self.offset, message, hint)
    }

    /// The argument for each of `parameters`, given by name or by position.
    pub fn arguments<const N: usize>(
        &self,
        parameters: [&str; N],
    ) -> Result<[Option<&Value>; N], Fault> {
        let mut values = [None; N];
        for (position, (name, value)) in self.arguments.iter().enumerate() {
            let place = match name {
                Some(name) => parameters.iter().position(|parameter| parameter == name),
                None => Some(position),
            };
            let slot = place.and_then(|place| values.get_mut(place)).filter(|slot| slot.is_none());
            *slot.ok_or_else(|| {
                let name =
                    name.as_ref().map_or("an argument".to_owned(), |name| format!("`{name}`"));
                let hint = format!("{} takes {}", self.function, parameters.join(", "));
                self.fault(format!("{name} is unknown or repeated"), &hint)
            })? = Some(value);
        }
        Ok(values)
    }

    pub fn text<'a>(&self, value: Option<&'a Value>) -> Result<Option<&'a str>, Fault> {
        let mistyped = || self.fault("a list stands where a string belongs", "write a string");
        value.map(|value| value.text().ok_or_else(mistyped)).transpose()
    }
}

pub(super) fn calls(text: &str) -> Result<Vec<Call>, Fault> {
    let mut parser =
        Parser { length: text.len(), rest: text, variables: HashMap::new(), copied: 0 };
    let mut calls = Vec::new();
    loop {
        parser.skip_blanks();
        let offset = parser.offset();
        if parser.rest.is_empty() {
            return Ok(calls);
        } else if parser.rest.starts_with(['"', '\'']) {
            parser.string()?;
        } else if !parser.take(";") {
            let name = parser.name();
            if !name.is_empty() && parser.take("=") {
                let value = parser.value(0)?;
                parser.variables.insert(name, value);
            } else if !name.is_empty() && !matches!(name, "if" | "for") && parser.take("(") {
                let arguments = parser.separated(")", Parser::argument)?;
                calls.push(Call { function: name.to_owned(), offset, arguments });
            } else {
                return Err(Fault::new(offset, "this is not a rule", HINT));
            }
        }
    }
}

struct Parser<'a> {
    length: usize,
    rest: &'a str,
    variables: HashMap<&'a str, Value>,
    copied: usize,
}

impl<'a> Parser<'a> {
    fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    fn fault(&self, message: &str) -> Fault {
        Fault::new(self.offset(), message, HINT)
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest =
                self.rest.split_once(['\n', '\r']).map_or("", |(_, rest)| rest).trim_start();
        }
    }

    fn take(&mut self, mark: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn name(&mut self) -> &'a str {
        self.skip_blanks();
        let end = self.rest.find(|next: char| !next.is_alphanumeric() && next != '_');
        let (name, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        name
    }

    fn separated<T>(
        &mut self,
        close: &str,
        item: impl Fn(&mut Self) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") && !self.rest.starts_with(close) {
                return Err(self.fault(&format!("a comma or `{close}` is missing")));
            }
        }
        Ok(items)
    }

    fn argument(&mut self) -> Result<(Option<String>, Value), Fault> {
        let start = self.rest;
        let name = Some(self.name().to_owned()).filter(|name| !name.is_empty() && self.take("="));
        if name.is_none() {
            self.rest = start;
        }
        Ok((name, self.value(0)?))
    }

    fn value(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut sum = self.term(depth)?;
        while self.take("+") {
            match (&mut sum, self.term(depth)?) {
                (Value::Text(text), Value::Text(more)) => text.push_str(&more),
                (Value::List(items), Value::List(more)) => items.extend(more),
                _ => return Err(self.fault("a string and a list cannot be added")),
            }
        }
        Ok(sum)
    }

    fn term(&mut self, depth: usize) -> Result<Value, Fault> {
        if depth > MAX_NESTING {
            return Err(self.fault("the lists are nested too deeply"));
        } else if self.take("[") {
            return self.separated("]", |parser| parser.value(depth + 1)).map(Value::List);
        } else if self.rest.trim_start_matches('r').starts_with(['"', '\'']) {
            return self.string().map(Value::Text);
        }
        let unreadable = self.fault("this is not a string, a list or a variable set above");
        let name = self.name();
        let value = self.variables.get(name).cloned().ok_or(unreadable)?;
        let (bytes, nesting) = value.measure();
        self.copied += bytes;
        match self.copied > MAX_COPIED_BYTES || depth + nesting > MAX_NESTING {
            true => Err(self.fault("the variables grow too large")),
            false => Ok(value),
        }
    }

    fn string(&mut self) -> Result<String, Fault> {
        let unclosed = || Fault::new(self.offset(), "the string does not end", "close its quotes");
        let (is_raw, rest) =
            self.rest.strip_prefix('r').map_or((false, self.rest), |rest| (true, rest));
        let quotes = ["\"\"\"", "'''", "\"", "'"].into_iter();
        let mut opened = quotes.filter_map(|quote| Some((quote, rest.strip_prefix(quote)?)));
        let (quote, rest) = opened.next().ok_or_else(unclosed)?;
        let (mut text, mut rest) = (String::new(), rest.chars());
        loop {
            if let Some(after) = rest.as_str().strip_prefix(quote) {
                self.rest = after;
                return Ok(text);
            }
            match rest
                .next()
                .filter(|next| *next != '\n' || quote.len() > 1)
                .ok_or_else(unclosed)?
            {
                '\r' => {}
                '\\' => unescape(&mut rest, &mut text, is_raw).ok_or_else(unclosed)?,
                next => text.push(next),
            }
        }
    }
}

/// Reads what follows a backslash.
fn unescape(rest: &mut std::str::Chars, text: &mut String, is_raw: bool) -> Option<()> {
    let next = rest.next()?;
    let mut code = |digits| {
        char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?)
    };
    match next {
        '"' | '\'' => text.push(next),
        _ if is_raw => text.extend(['\\', next]),
        '\n' => {}
        '\\' => text.push(next),
        'n' => text.push('\n'),
        'r' => text.push('\r'),
        't' => text.push('\t'),
        'x' => text.push(code(2)?),
        'u' => text.push(code(4)?),
        'U' => text.push(code(8)?),
        _ => text.extend(['\\', next]),
    }
    Some(())
}
