//! Edits a policy's text in place, so that its comments and settings stay.

use jsonc_parser::cst::{CstObject, CstRootNode};
use serde_json::Value;

use crate::import::Error;
use crate::import::draft::{Draft, Rule};
use crate::import::importer::without_bom;
use crate::import::scope::wider::{family, is_bare, place_last};
use crate::shared::hook_settings::input;
use byleave_policy::syntax::json::OPTIONS;
use byleave_policy::{Action, PolicyFile};

const EMPTY: &str = "{\n  \"permission\": {\n  }\n}\n";

/// One scope's policy, above those of its wider scopes.
pub(super) struct Document {
    root: CstRootNode,
    /// The wider policies and then its own, before any edit.
    pub layers: Vec<PolicyFile>,
    /// The same, as JSON.
    written: Vec<Value>,
}

impl Document {
    pub fn parse(policy: Option<&str>, wider: &[&str]) -> Result<Self, Error> {
        let own = policy.unwrap_or(EMPTY);
        let (mut layers, mut written) = (Vec::new(), Vec::new());
        for text in wider.iter().chain([&own]) {
            layers.push(PolicyFile::parse(text.as_bytes())?);
            let json = jsonc_parser::parse_to_serde_value(without_bom(text), &OPTIONS);
            written.push(json.unwrap_or_default());
        }
        let root = CstRootNode::parse(without_bom(own), &OPTIONS)
            .map_err(|_| Error::Unsupported("the policy in force cannot be edited"))?;
        Ok(Self { root, layers, written })
    }

    pub fn text(&self) -> String {
        self.root.to_string()
    }

    /// Makes the rule `*` ask, where it stands.
    pub fn ask_by_default(&self, surface: &str) {
        let (rules, ask) = (self.surface(surface), input(&Action::Ask.as_str().into()));
        match rules.get("*") {
            Some(default) => default.set_value(ask),
            None => drop(rules.insert(0, "*", ask)),
        }
    }

    pub fn remove(&self, surface: &str, pattern: &str) {
        let rules = self.surface(surface);
        while let Some(rule) = rules.get(pattern) {
            rule.remove();
        }
    }

    /// Puts `rules` after all others. Those that are among `old` keep their options.
    pub fn append(&self, surface: &str, mut rules: Vec<Rule>, old: &[Rule]) {
        let Some((own, wider)) = self.layers.split_last() else { return };
        // As a map it no longer replaces the inherited rules, so it has to follow them.
        if !wider.is_empty() && is_bare(&[own], surface) && !rules.iter().any(Rule::is_catch_all) {
            rules.splice(..0, old.iter().filter(|rule| rule.is_catch_all()).cloned());
        }
        let values = Vec::from_iter(rules.iter().map(|rule| {
            let written = old.contains(rule).then(|| self.as_written(surface, &rule.pattern));
            written.flatten().unwrap_or_else(|| rule.to_json())
        }));
        let mut draft = Draft::default();
        draft.set(surface, rules);
        place_last(&mut draft, wider);
        let map = self.surface(surface);
        let mut placed = draft.get(surface);
        // The default that a wider scope wrote as one action, and that this map would erase.
        if let Some((default, rest)) = placed.split_first().filter(|_| placed.len() > values.len())
        {
            if map.get(&default.pattern).is_none() {
                map.insert(0, &default.pattern, input(&default.to_json()));
            }
            placed = rest;
        }
        for (rule, value) in placed.iter().zip(values) {
            self.remove(surface, &rule.pattern);
            map.append(&rule.pattern, input(&value));
        }
    }

    /// The value of a rule, in the strongest layer that has it.
    fn as_written(&self, surface: &str, pattern: &str) -> Option<Value> {
        let surfaces = self.written.iter().rev().flat_map(|layer| {
            [surface, family(surface)].map(|name| layer.get("permission")?.get(name))
        });
        let mut rules = surfaces.flatten().filter_map(|rules| match rules {
            Value::String(_) => Some(rules).filter(|_| pattern == "*"),
            rules => rules.get(pattern),
        });
        rules.next().cloned()
    }

    /// A surface as a map. Of two with one name, the last counts.
    fn surface(&self, name: &str) -> CstObject {
        let last = |object: &CstObject, name: &str| {
            let mut keys = object.properties().into_iter();
            keys.rfind(|key| key.decoded_name().as_deref() == Some(name))
        };
        let top = self.root.object_value_or_set();
        let permission = last(&top, "permission").and_then(|key| key.object_value());
        let permission = permission.unwrap_or_else(|| top.object_value_or_set("permission"));
        let Some(key) = last(&permission, name) else {
            return permission.object_value_or_set(name);
        };
        if let Some(action @ Value::String(_)) = key.value().and_then(|it| it.to_serde_value()) {
            key.set_value(input(&Value::from_iter([("*", action)])));
        }
        key.object_value_or_set()
    }
}
