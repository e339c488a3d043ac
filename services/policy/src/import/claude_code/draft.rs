//! The policy file that a conversion builds up.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::{Action, PolicyFile};

const HEADER: &str =
    "// Converted from Claude Code's settings. The last match wins, so denies come last.";

pub(super) struct Draft {
    pub never_asks: bool,
    surfaces: Map<String, Value>,
}

impl Draft {
    pub fn new(never_asks: bool) -> Self {
        Self { never_asks, surfaces: Map::new() }
    }

    pub fn surfaces(&self) -> impl Iterator<Item = &String> {
        self.surfaces.keys()
    }

    pub fn allows_any(&self, surface: &str) -> bool {
        let rules = self.surfaces.get(surface).and_then(Value::as_object);
        rules.is_some_and(|rules| rules.values().any(|action| action == "allow"))
    }

    pub fn restricts_all(&self, surface: &str) -> bool {
        let catch_all = self.surfaces.get(surface).and_then(|rules| rules.get("*"));
        catch_all.is_some_and(|action| action != "allow")
    }

    /// Puts each pattern last on each surface.
    pub fn add(&mut self, surfaces: &[&str], patterns: &[impl AsRef<str>], action: Action) {
        let action = if self.never_asks && action == Action::Ask { Action::Deny } else { action };
        for surface in surfaces {
            // Always a map: one action would erase a weaker scope's denies.
            let rules = self.surfaces.entry(*surface).or_insert_with(|| json!({}));
            let Some(rules) = rules.as_object_mut() else { continue };
            for pattern in patterns.iter().map(AsRef::as_ref) {
                if pattern == "*" {
                    rules.clear();
                }
                rules.shift_remove(pattern);
                rules.insert(pattern.to_owned(), action.as_str().into());
            }
        }
    }

    pub fn finish(mut self, weaker: &[PolicyFile]) -> String {
        let inherited = weaker.iter().flat_map(|file| &file.surfaces).flat_map(|surface| {
            surface.entries.iter().map(|entry| (family(&surface.name), entry.pattern.as_str()))
        });
        let inherited: HashSet<_> = inherited.collect();
        for (surface, rules) in &mut self.surfaces {
            if surface == "*" {
                *rules = rules.get("*").cloned().unwrap_or_default();
            } else if let Some(rules) = rules.as_object_mut() {
                *rules = respelt(surface, rules, &inherited);
            }
        }
        format!("{HEADER}\n{:#}\n", json!({"permission": self.surfaces}))
    }
}

fn family(surface: &str) -> &str {
    surface.trim_end_matches("_read").trim_end_matches("_write")
}

/// A key that a weaker scope has too would keep its place there, ahead of this file's allows. So a
/// deny or ask is spelt another way that matches the same.
fn respelt(
    surface: &str,
    rules: &Map<String, Value>,
    inherited: &HashSet<(&str, &str)>,
) -> Map<String, Value> {
    let respell = |(pattern, action): (&String, &Value)| {
        let mut key = pattern.clone();
        while action != "allow"
            && (inherited.contains(&(family(surface), key.as_str()))
                || (key != *pattern && rules.contains_key(&key)))
        {
            key = match surface {
                "bash" => key + " ",
                _ if key.contains('*') && !key.ends_with(" *") => key.replacen('*', "**", 1),
                _ => key + " *",
            };
        }
        (key, action.clone())
    };
    rules.iter().map(respell).collect()
}
