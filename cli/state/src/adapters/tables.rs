//! `[adapter]` and `[adapter.STAGE]`, and what each stage inherits.

use std::{borrow::Cow, collections::BTreeMap, fmt, fs, path::Path};

use anyhow::{Context, Result, bail};
use byleave_proto::v1::Adapter;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};

use crate::parse_toml;

/// The stages that always resolve.
pub const STAGES: [&str; 3] = ["dev", "review", "triage"];

const KEYS: [&str; 5] = ["name", "binary", "model", "account", "extra_args"];

/// One layer of settings. What is unset is inherited.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a stage's table, or one of the keys name, binary, model, account and extra_args"
)]
pub struct Table {
    /// The profile, such as claude or codex.
    pub name: Option<String>,
    /// The executable, in place of the profile's own.
    pub binary: Option<String>,
    /// The model, in place of the host's default.
    pub model: Option<String>,
    /// The account to run under.
    pub account: Option<String>,
    /// Arguments to add to the ones that byleave needs.
    pub extra_args: Option<Vec<String>>,
}

/// An `[adapter]` table and its table for each stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tables {
    /// What holds for every stage.
    pub base: Table,
    /// What one stage overrides, by its name.
    pub stages: BTreeMap<String, Table>,
}

/// The result of applying every layer of settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// The profile, binary and model.
    pub adapter: Adapter,
    /// The account's name.
    pub account: String,
    /// Arguments to add to byleave's own.
    pub extra_args: Vec<String>,
}

impl Default for Choice {
    fn default() -> Self {
        let adapter =
            Adapter { name: byleave_hosts::DEFAULT.about().profile.into(), ..Adapter::default() };
        Self { adapter, account: String::new(), extra_args: Vec::new() }
    }
}

impl Choice {
    /// This with `table` over it. Nothing that was set for one client is used for another.
    pub fn under(mut self, table: &Table) -> Self {
        let given = |value: &Option<String>| value.as_deref().map(|text| text.trim().to_owned());
        if let Some(name) = given(&table.name).filter(|name| !name.is_empty()) {
            let name =
                byleave_hosts::by_name(&name).map_or(name, |host| host.about().profile.into());
            if name != self.adapter.name {
                self = Self { adapter: Adapter { name, ..Adapter::default() }, ..Self::default() };
            }
        }
        // A binary may stand for an account and an account for a binary, so they change together.
        if table.binary.is_some() || table.account.is_some() {
            self.adapter.binary = given(&table.binary).unwrap_or_default();
            self.account = given(&table.account).unwrap_or_default();
        }
        self.adapter.model = given(&table.model).unwrap_or(self.adapter.model);
        self.extra_args = table.extra_args.clone().unwrap_or(self.extra_args);
        self
    }
}

impl Tables {
    /// The adapter tables of any TOML file. Keys that only another tool knows are passed over.
    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let mut file: toml::Table = parse_toml(&fs::read_to_string(path)?)?;
            let Some(mut tables) = file.remove("adapter") else { return Ok(Self::default()) };
            let base = tables.as_table_mut().context("`adapter` must be a table")?;
            if let Some(stage) =
                STAGES.iter().find(|stage| base.contains_key(&format!("model_{stage}")))
            {
                bail!("`model_{stage}` is now `model` in [adapter.{stage}]");
            }
            base.retain(|key, value| KEYS.contains(&key) || value.is_table());
            for stage in base.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
                stage.retain(|key, _| KEYS.contains(&key));
            }
            Ok(tables.try_into()?)
        };
        read().with_context(|| format!("fix {}", path.display()))
    }

    /// `below`, overridden by the base table and then by that of `stage`.
    pub fn choose(&self, below: Choice, stage: &str) -> Choice {
        [&self.base].into_iter().chain(self.stages.get(stage)).fold(below, Choice::under)
    }

    /// Every binary that a table names.
    pub fn binaries(&self) -> impl Iterator<Item = &str> {
        self.stages.values().chain([&self.base]).filter_map(|table| table.binary.as_deref())
    }
}

impl JsonSchema for Tables {
    fn schema_name() -> Cow<'static, str> {
        "Tables".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Table::json_schema(generator);
        schema.insert("additionalProperties".into(), Table::json_schema(generator).into());
        schema
    }
}

impl<'de> Deserialize<'de> for Tables {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// By hand, since a flattened map would lose the line of a mistake.
impl<'de> Visitor<'de> for Tables {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "name" => self.base.name = map.next_value()?,
                "binary" => self.base.binary = map.next_value()?,
                "model" => self.base.model = map.next_value()?,
                "account" => self.base.account = map.next_value()?,
                "extra_args" => self.base.extra_args = map.next_value()?,
                _ => drop(self.stages.insert(key, map.next_value()?)),
            }
        }
        Ok(self)
    }
}
