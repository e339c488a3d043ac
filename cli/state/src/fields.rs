//! Every setting as its schema describes it, and editing one without touching the rest of the file.

use anyhow::{Context, Result, anyhow};
use schemars::generate::SchemaSettings;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Settings;

/// Stands in a path for a name of the person's choice.
pub const ANY_NAME: &str = "<name>";

/// One setting.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its tables and key.
    pub path: Vec<String>,
    /// Its description.
    pub help: String,
    /// Its JSON type, such as "string" or "boolean".
    pub kind: String,
    /// Its value when it is not set.
    pub default: Value,
}

/// The fields of the schema, in its order.
pub fn all() -> Vec<Field> {
    let generator = SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut fields = Vec::new();
    collect(generator.into_root_schema_for::<Settings>().as_value(), Vec::new(), "", &mut fields);
    fields
}

fn collect(schema: &Value, path: Vec<String>, outer_help: &str, fields: &mut Vec<Field>) {
    let help = schema.get("description").and_then(Value::as_str).unwrap_or(outer_help);
    let shape = schema.pointer("/anyOf/0").or(schema.pointer("/oneOf/0")).unwrap_or(schema);
    let kind =
        shape.pointer("/type/0").or(shape.get("type")).and_then(Value::as_str).unwrap_or("string");
    if kind != "object" {
        let default = schema.get("default").cloned().unwrap_or_default();
        return fields.push(Field {
            path,
            help: help.replace('\n', " "),
            kind: kind.into(),
            default,
        });
    }
    let named = shape
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .map(|(name, inner)| (name.as_str(), inner, ""));
    let free = shape
        .get("additionalProperties")
        .filter(|inner| inner.is_object())
        .map(|inner| (ANY_NAME, inner, help));
    for (name, inner, help) in named.chain(free) {
        collect(inner, [path.clone(), vec![name.to_owned()]].concat(), help, fields);
    }
}

/// The text of `config.toml`, with its comments and its order.
pub struct Document(pub DocumentMut);

impl Document {
    fn item(&self, path: &[String]) -> Option<&Item> {
        path.iter().try_fold(self.0.as_item(), |item, key| item.get(key))
    }

    /// The value of a field as a person would type it, if it is set.
    pub fn get(&self, field: &Field) -> Option<String> {
        let value = self.item(&field.path)?.as_value()?;
        Some(
            value
                .as_str()
                .map_or_else(|| value.clone().decorated("", "").to_string(), str::to_owned),
        )
    }

    /// `field` for each name that the file has in place of [`ANY_NAME`].
    pub fn instances(&self, field: &Field) -> Vec<Field> {
        let Some(free) = field.path.iter().position(|key| key == ANY_NAME) else {
            return vec![field.clone()];
        };
        let (before, after) = field.path.split_at(free);
        let entries =
            self.item(before).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
        let fitting = entries
            .filter(|(name, item)| *name != ANY_NAME && item.is_table_like() == (after.len() > 1));
        fitting.flat_map(|(name, _)| self.instances(&field.named(name))).collect()
    }

    /// Sets a field to what was typed. Nothing unsets it.
    pub fn set(&mut self, field: &Field, typed: &str) -> Result<()> {
        let value = match (typed.trim(), field.kind.as_str()) {
            ("", _) => None,
            (text, "string") => Some(text.into()),
            (text, kind) => Some(text.parse().map_err(|_| anyhow!("that is not a TOML {kind}"))?),
        };
        if value.is_none() {
            return self.unset(&field.path);
        }
        set(self.0.as_table_mut(), &field.path, value)
            .context("the file has a value where a table belongs")
    }

    /// A key takes the comments above it along, so they are put back where it stood.
    fn unset(&mut self, path: &[String]) -> Result<()> {
        let comments = path.split_last().and_then(|(key, table)| {
            self.item(table)?
                .as_table_like()?
                .key(key)?
                .leaf_decor()
                .prefix()?
                .as_str()
                .filter(|prefix| prefix.contains('#'))
                .map(str::to_owned)
        });
        let before = self.0.to_string();
        set(self.0.as_table_mut(), path, None)
            .context("the file has a value where a table belongs")?;
        if let Some(comments) = comments {
            let after = self.0.to_string();
            let same = before
                .split_inclusive('\n')
                .zip(after.split_inclusive('\n'))
                .take_while(|(old, new)| old == new);
            let (head, tail) = after.split_at(same.map(|(line, _)| line.len()).sum());
            self.0 = format!("{head}{}{tail}", comments.trim_end_matches([' ', '\t'])).parse()?;
        }
        Ok(())
    }
}

impl Field {
    /// The same field, with `name` for its first [`ANY_NAME`].
    pub fn named(&self, name: &str) -> Self {
        let mut field = self.clone();
        field
            .path
            .iter_mut()
            .find(|key| *key == ANY_NAME)
            .into_iter()
            .for_each(|key| name.clone_into(key));
        field
    }

    /// Whether to hide its value on screen.
    pub fn is_secret(&self) -> bool {
        self.path.last().is_some_and(|key| key.ends_with("secret"))
    }

    /// Whether its path still has [`ANY_NAME`] in it.
    pub fn needs_name(&self) -> bool {
        self.path.iter().any(|key| key == ANY_NAME)
    }
}

fn set(table: &mut dyn TableLike, path: &[String], value: Option<toml_edit::Value>) -> Option<()> {
    match (path, value) {
        ([key], None) => drop(table.remove(key)),
        ([key], Some(mut value)) => match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                value.decor_mut().clone_from(old.decor());
                *old = value;
            }
            None => drop(table.insert(key, value.into())),
        },
        (path, value) => {
            let (key, rest) = path.split_first()?;
            let mut new = Table::new();
            new.set_implicit(true);
            let inner = table.entry(key).or_insert(new.into()).as_table_like_mut()?;
            set(inner, rest, value)?;
            if inner.is_empty() {
                table.remove(key);
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The keys that the parser takes in a table, from its own complaint about one that it does not.
    fn accepted(table: &[String]) -> Vec<String> {
        let dotted: String = table.iter().map(|key| format!("{key:?}.")).collect();
        let error =
            crate::parse_toml::<Settings>(&format!("{dotted}zzz = 0")).unwrap_err().to_string();
        let listed = error
            .split_once("unknown field")
            .map_or("", |(_, rest)| rest.split(" (at").next().unwrap());
        listed
            .split('`')
            .skip(3)
            .step_by(2)
            .filter(|key| *key != "dir")
            .map(str::to_owned)
            .collect()
    }

    #[test]
    fn every_field_that_the_parser_takes_has_exactly_one_entry() {
        let fields = all();
        let paths: BTreeSet<_> = fields.iter().map(|field| field.path.clone()).collect();
        assert_eq!(paths.len(), fields.len());
        let tables: BTreeSet<_> =
            paths.iter().flat_map(|path| (0..path.len()).map(|end| path.split_at(end).0)).collect();
        let keys: Vec<_> = tables
            .iter()
            .flat_map(|table| {
                accepted(table).into_iter().map(|key| [table.to_vec(), vec![key]].concat())
            })
            .collect();
        assert!(keys.len() > 40, "{keys:?}");
        for key in keys {
            assert!(paths.contains(&key) != tables.contains(key.as_slice()), "{key:?}");
        }
        for field in fields {
            assert!(!field.help.is_empty(), "{field:?}");
        }
    }

    #[test]
    fn an_edit_keeps_comments_and_order_and_drops_an_emptied_table() {
        let field =
            |dotted: &str| all().into_iter().find(|field| field.path.join(".") == dotted).unwrap();
        let text =
            "# mine\nmax_rounds = 3 # few\nlisten = 'a:1'\n\n[adapter.review]\nname = 'pi'\n";
        let mut document = Document(text.parse().unwrap());
        let [review] = document.instances(&field("adapter.<name>.name")).try_into().unwrap();
        document.set(&review, "").unwrap();
        document.set(&field("max_rounds"), "7").unwrap();
        assert_eq!(document.0.to_string(), "# mine\nmax_rounds = 7 # few\nlisten = 'a:1'\n");
        assert!(document.set(&field("max_rounds"), "many").is_err());
    }
}
