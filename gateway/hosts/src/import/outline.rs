//! The features of a file by which hosts recognise their formats.

use byleave_policy::ParseError;
use byleave_policy::syntax::json::{self, Fault, Field};

/// A file whose host is not yet known.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    text: &'a str,
    pub path: &'a str,
    /// Why it is not a JSON object. It then has no keys.
    pub json_error: Option<ParseError>,
    pub schema: String,
    keys: Vec<String>,
    /// Each key of `permission`, with its action if it has just one.
    surfaces: Vec<(String, String)>,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str, path: &'a str) -> Self {
        let mut outline = Self { text, path, ..Self::default() };
        outline.json_error = json::read(text.as_bytes(), |top| outline.read_keys(top)).err();
        outline
    }

    fn read_keys(&mut self, top: Field) -> Result<(), Fault> {
        let members = top.members()?;
        let member = |name| members.iter().find(|field| field.key == name);
        let surfaces = member("permission").and_then(|field| field.members().ok());
        let text = |field: &Field| field.string().unwrap_or_default().to_owned();
        self.keys = members.iter().map(|field| field.key.to_owned()).collect();
        self.surfaces =
            surfaces.iter().flatten().map(|field| (field.key.to_owned(), text(field))).collect();
        self.schema = member("$schema").map(text).unwrap_or_default();
        Ok(())
    }

    pub fn is_json(&self) -> bool {
        self.json_error.is_none()
    }

    /// Whether it does not start like JSON, and has a line that starts with `start`, blanks aside.
    pub fn has_statement(&self, start: &str) -> bool {
        !self.text.trim_start().starts_with(['{', '/'])
            && self.text.lines().any(|line| line.replace([' ', '\t'], "").starts_with(start))
    }

    /// Whether it has one of these top-level keys, which are separated by spaces.
    pub fn has_key(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.keys.iter().any(|key| key == name))
    }

    /// The same for the keys of `permission`.
    pub fn has_surface(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.action(name).is_some())
    }

    /// The action of a surface, which is empty if the surface is a map.
    pub fn action(&self, surface: &str) -> Option<&str> {
        self.surfaces.iter().find(|(key, _)| key == surface).map(|(_, action)| action.as_str())
    }
}
