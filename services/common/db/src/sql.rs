//! A statement with its parameters, for either database.

use std::fmt::Write;

use byleave_domain::{
    DecisionId, Error, GateId, GrantId, MachineId, Owner, ProjectId, Result, RunId, SessionId,
    Visibility,
};

/// Builds a [`Sql`] from literal text with a `?` for each parameter.
#[macro_export]
macro_rules! sql {
    ($text:expr $(, $param:expr)* $(,)?) => {
        $crate::Sql::default().push($text, [$($crate::Param::from($param)),*])
    };
}

/// A statement. Its text can only come from literals, so values never become SQL.
#[derive(Debug, Default)]
pub struct Sql {
    text: String,
    params: Vec<Param>,
}

/// A value bound to a statement.
#[derive(Debug)]
#[allow(missing_docs, reason = "named after their column types")]
pub enum Param {
    Text(String),
    BigInt(Option<i64>),
    Bytea(Vec<u8>),
}

impl Sql {
    /// Appends `text`, which has one `?` for each of `params`.
    pub fn push(mut self, text: &'static str, params: impl IntoIterator<Item = Param>) -> Self {
        self.text.push(' ');
        self.text.push_str(text);
        self.params.extend(params);
        self
    }

    /// Appends `AND condition` with `value` for its `?`, unless `value` is empty.
    pub fn filter(self, condition: &'static str, value: &str) -> Self {
        if value.is_empty() { self } else { self.push("AND", []).push(condition, [value.into()]) }
    }

    /// Appends `AND condition` with `value` for its `?`, if there is a value.
    pub fn filter_by(self, condition: &'static str, value: Option<impl Into<Param>>) -> Self {
        match value {
            Some(value) => self.push("AND", []).push(condition, [value.into()]),
            None => self,
        }
    }

    /// Appends that `id`, or its part after a dash, starts with `prefix`, unless that is empty.
    pub fn id_prefix(self, prefix: &str) -> Self {
        if prefix.is_empty() {
            return self;
        }
        let patterns = [format!("{}%", like(prefix)), format!("%-{}%", like(prefix))];
        self.push("AND (id LIKE ? ESCAPE '!' OR id LIKE ? ESCAPE '!')", patterns.map(Param::Text))
    }

    /// Appends the conditions on `owner` and `project_id` that keep a list to what may be seen.
    pub fn seen_by(self, visibility: &Visibility) -> Self {
        let select = self.filter_by("owner = ?", visibility.owner());
        match visibility.projects() {
            Some(projects) => select.push("AND project_id IN", []).list(projects),
            None => select,
        }
    }

    /// Appends `(?, ?, …)`.
    pub fn list(mut self, values: impl IntoIterator<Item: Into<Param>>) -> Self {
        let before = self.params.len();
        self.params.extend(values.into_iter().map(Into::into));
        self.text.push_str(" (");
        self.text.extend(std::iter::repeat_n("?,", self.params.len() - before));
        self.text.truncate(self.text.trim_end_matches(',').len());
        self.text.push(')');
        self
    }

    /// Appends the name of a table or a column that was read from a schema.
    pub(super) fn name(mut self, name: &str) -> Self {
        let _ = write!(self.text, " \"{}\"", name.replace('"', "\"\"").replace('?', ""));
        self
    }

    /// PostgreSQL needs its parameters numbered. SQLite would look each number up by a search.
    pub(super) fn into_parts(self, numbered: bool) -> Result<(String, Vec<Param>)> {
        check(&self.params)?;
        if !numbered {
            return Ok((self.text, self.params));
        }
        let mut pieces = self.text.split('?');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (piece, number) in pieces.zip(1..) {
            let _ = write!(text, "${number}{piece}");
        }
        Ok((text, self.params))
    }
}

/// Only PostgreSQL would refuse a NUL, and the two databases must behave alike.
pub(super) fn check(params: &[Param]) -> Result<()> {
    match params.iter().any(|param| matches!(param, Param::Text(text) if text.contains('\0'))) {
        true => Err(Error::Invalid("a name, id or path holds a NUL character".into())),
        false => Ok(()),
    }
}

/// `text` as a literal within a pattern for `LIKE … ESCAPE '!'`.
pub fn like(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

macro_rules! params {
    ($($source:ty => |$value:ident| $param:expr;)*) => {$(
        impl From<$source> for Param {
            fn from($value: $source) -> Self {
                $param
            }
        }
    )*};
}

params! {
    &str => |text| Self::Text(text.to_owned());
    &String => |text| Self::Text(text.clone());
    &DecisionId => |id| id.as_str().into();
    &GateId => |id| id.as_str().into();
    &GrantId => |id| id.as_str().into();
    &MachineId => |id| id.as_str().into();
    &Owner => |id| id.as_str().into();
    &ProjectId => |id| id.as_str().into();
    &RunId => |id| id.as_str().into();
    &SessionId => |id| id.as_str().into();
    i64 => |number| Self::BigInt(Some(number));
    i32 => |number| Self::BigInt(Some(number.into()));
    u32 => |number| Self::BigInt(Some(number.into()));
    u64 => |number| Self::BigInt(Some(i64::try_from(number).unwrap_or(i64::MAX)));
    Option<i64> => |number| Self::BigInt(number);
    Vec<u8> => |bytes| Self::Bytea(bytes);
}
