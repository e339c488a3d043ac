//! JSON with comments and trailing commas, and typed access to it that remembers where each value stands.

use std::collections::HashMap;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::ParseError;

/// JSON with comments and trailing commas, and no other extension.
pub const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: true,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A [`ParseError`] whose place is still a byte offset.
pub struct Fault {
    /// From the start of the file.
    pub offset: usize,
    message: String,
    hint: String,
}

impl Fault {
    /// An error at `offset`, with a hint on how to fix it.
    pub fn new(offset: usize, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { offset, message: message.into(), hint: hint.into() }
    }
}

/// Gives errors their line and column in one pass, so they must come in the file's order.
pub fn locator(bytes: &[u8]) -> impl FnMut(Fault) -> ParseError {
    let bytes = without_mark(bytes);
    let (mut line, mut column, mut passed) = (1, 1, 0);
    move |Fault { offset, message, hint }| {
        for character in String::from_utf8_lossy(bytes.get(passed..offset).unwrap_or(&[])).chars() {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        passed = offset;
        ParseError { line, column, message, hint }
    }
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)
}

/// Parses `bytes` and hands the top value to `interpret`.
pub fn read<T>(
    bytes: &[u8],
    interpret: impl FnOnce(Field) -> Result<T, Fault>,
) -> Result<T, ParseError> {
    parse(without_mark(bytes), interpret).map_err(locator(bytes))
}

fn parse<T>(bytes: &[u8], interpret: impl FnOnce(Field) -> Result<T, Fault>) -> Result<T, Fault> {
    let text = str::from_utf8(bytes).map_err(|error| {
        Fault::new(error.valid_up_to(), "the file is not UTF-8", "save it as UTF-8")
    })?;
    let parsed = parse_to_ast(text, &CollectOptions::default(), &OPTIONS).map_err(|error| {
        let hint = "write JSON, with double quotes; comments and trailing commas are allowed";
        let message = error.kind().to_string().to_lowercase();
        Fault::new(error.range().start, message, hint)
    })?;
    let value =
        parsed.value.ok_or_else(|| Fault::new(0, "the file is empty", "write at least {}"))?;
    interpret(Field { key: "the policy", key_offset: 0, value: &value })
}

/// A value, with the key that names it in messages.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// The key.
    pub key: &'a str,
    /// Where the key starts.
    pub key_offset: usize,
    /// The value.
    pub value: &'a Value<'a>,
}

impl<'a> Field<'a> {
    /// An error at this value.
    pub fn fault(self, message: impl Into<String>, hint: impl Into<String>) -> Fault {
        Fault::new(self.value.range().start, message, hint)
    }

    /// An error that says which type was expected.
    pub fn mistyped(self, expected: &str) -> Fault {
        self.fault(format!("`{}` has the wrong type", self.key), format!("write {expected}"))
    }

    /// The known key that this one may be a misspelling of.
    pub fn near_key<'k>(self, known: &[&'k str]) -> Option<&'k str> {
        let typed = self.key.to_lowercase();
        known.iter().copied().find(|key| {
            let key = key.to_lowercase();
            let cut = key.starts_with(&typed) || typed.starts_with(&key);
            typed.len() > 2 && (cut || strsim::osa_distance(&key, &typed) <= 2)
        })
    }

    /// An error that suggests one of the `known` keys.
    pub fn unknown_key(self, known: &[&str]) -> Fault {
        let hint = match self.near_key(known) {
            Some(key) => format!("did you mean `{key}`?"),
            None => format!("the keys here are {}", known.join(", ")),
        };
        Fault::new(self.key_offset, format!("unknown key `{}`", self.key), hint)
    }

    /// An object's members. A repeated key keeps its first place and its last value.
    pub fn members(self) -> Result<Vec<Field<'a>>, Fault> {
        let Value::Object(object) = self.value else { return Err(self.mistyped("an object")) };
        let mut members: Vec<Field> = Vec::new();
        let mut places = HashMap::new();
        for property in &object.properties {
            let key = property.name.as_str();
            let field = Field { key, key_offset: property.range.start, value: &property.value };
            let place = *places.entry(key).or_insert(members.len());
            match members.get_mut(place) {
                Some(earlier) => *earlier = field,
                None => members.push(field),
            }
        }
        Ok(members)
    }

    /// An array's elements.
    pub fn items(self) -> Result<impl Iterator<Item = Field<'a>>, Fault> {
        let Value::Array(array) = self.value else { return Err(self.mistyped("a list")) };
        Ok(array.elements.iter().map(move |value| Field { value, ..self }))
    }

    /// The value as a string.
    pub fn string(self) -> Result<&'a str, Fault> {
        match self.value {
            Value::StringLit(text) => Ok(&text.value),
            _ => Err(self.mistyped("a string")),
        }
    }

    /// A string that is not empty.
    pub fn name(self) -> Result<String, Fault> {
        match self.string()? {
            "" => Err(self.fault(format!("`{}` has an empty string", self.key), "give a name")),
            name => Ok(name.to_owned()),
        }
    }

    /// An array of strings that are not empty.
    pub fn names(self) -> Result<Vec<String>, Fault> {
        self.items()?.map(Field::name).collect()
    }

    /// A string that is one of `choices`.
    pub fn one_of(self, choices: &[&str]) -> Result<&'a str, Fault> {
        let text = self.string()?;
        if choices.contains(&text) {
            return Ok(text);
        }
        let message = format!("`{}` cannot be \"{text}\"", self.key);
        Err(self.fault(message, format!("write one of {}", choices.join(", "))))
    }

    /// The value as a boolean.
    pub fn boolean(self) -> Result<bool, Fault> {
        match self.value {
            Value::BooleanLit(flag) => Ok(flag.value),
            _ => Err(self.mistyped("true or false")),
        }
    }

    /// The value as an integer above zero.
    pub fn positive_integer(self) -> Result<u64, Fault> {
        // JSON has one number type, so 5.0 and 6e5 are integers too.
        let number = self.value.as_number_lit().and_then(|number| number.value.parse::<f64>().ok());
        match number {
            Some(number) if number >= 1.0 && number.fract() == 0.0 => Ok(number as u64),
            _ => Err(self.mistyped("a positive integer")),
        }
    }
}
