//! Adds one rule to a policy's text, where it does what it says. Comments and layout stay.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::json;

use crate::file::{Entry, json::OPTIONS};
use crate::wildcard::includes;
use crate::{Action, ParseError, PolicyFile, lint, paths};

/// A rule to add.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewRule {
    /// Its key under `permission`.
    pub surface: String,
    /// What it matches.
    pub pattern: String,
    /// What it decides.
    pub action: Action,
}

/// Why no rule was added.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// The policy cannot be read, before the change or after it.
    #[error("the policy is not valid: {0}")]
    Invalid(#[from] ParseError),
    /// The rule would not do what it seems to.
    #[error("{}; {}", .0.message, .0.hint)]
    Misleading(ParseError),
    /// A map in place of one action would bring a weaker scope's rules back.
    #[error("this scope gives all of `{0}` one action; change it with `byleave policy edit`")]
    ReplacesInherited(String),
}

/// A policy's text, and the rules that were added to it.
#[derive(Debug, Clone, Default)]
pub struct Edited {
    /// The text as it now stands.
    pub text: String,
    /// The rules, in the order in which they were added.
    pub added: Vec<NewRule>,
}

/// `text` with one rule more, on just that surface.
pub fn with_rule(
    text: &str,
    surface: &str,
    pattern: &str,
    action: Action,
) -> Result<String, EditError> {
    let rule = NewRule { surface: surface.to_owned(), pattern: pattern.to_owned(), action };
    rule.check()?;
    rule.insert(text, &PolicyFile::default())
}

impl NewRule {
    /// Adds the rule as a person means it, to a scope's `text` over the weaker scope `inherited`.
    ///
    /// `edit` and `write` stand for any change to a file, and `read` for any reading of it, by a
    /// tool or by a command. So one rule may be written on several surfaces.
    pub fn add_to(&self, text: &str, inherited: &PolicyFile) -> Result<Edited, EditError> {
        let rule = self.normalised();
        rule.check()?;
        let own = PolicyFile::parse(text.as_bytes())?;
        let (always, related) = rule.surfaces();
        let disagrees = |surface: &&str| {
            let mut entries = entries(inherited, surface).iter().chain(entries(&own, surface));
            entries.rfind(|old| rule.is_within(old)).is_some_and(|old| old.action != rule.action)
        };
        let mut edited = Edited { text: text.to_owned(), added: Vec::new() };
        for surface in always.into_iter().chain(related.iter().copied().filter(disagrees)) {
            let rule = Self { surface: surface.to_owned(), ..rule.clone() };
            edited.text = rule.insert(&edited.text, inherited)?;
            edited.added.push(rule);
        }
        Ok(edited)
    }

    /// The rules of `file` that are narrower and stricter than this one, on its surface.
    pub fn stricter_within<'a>(&self, file: &'a PolicyFile) -> Vec<(&'a str, Action)> {
        let is_within = |old: &&Entry| {
            old.action > self.action
                && old.condition.is_none()
                && old.pattern != self.pattern
                && includes(&spelt(&self.pattern), &spelt(&old.pattern))
        };
        let found = entries(file, &self.surface).iter().filter(is_within);
        found.map(|old| (old.pattern.as_str(), old.action)).collect()
    }

    /// Whether its pattern is a path.
    pub fn is_of_paths(&self) -> bool {
        lint::OF_PATHS.contains(&self.surface.as_str())
    }

    fn normalised(&self) -> Self {
        let mut rule = self.clone();
        if rule.is_of_paths() {
            let pattern = self.pattern.strip_prefix("./").unwrap_or(&self.pattern);
            let dir = pattern.strip_suffix("/**").or_else(|| pattern.strip_suffix('/'));
            rule.pattern = match pattern {
                "" | "." if !self.pattern.is_empty() => "*".to_owned(),
                _ => dir.map_or_else(|| pattern.to_owned(), |dir| format!("{dir}/*")),
            };
        } else if rule.surface == "web_fetch" && rule.pattern != "*" {
            rule.surface = "network".to_owned();
        }
        rule
    }

    /// The surfaces that get the rule, and those that get it where they say otherwise.
    fn surfaces(&self) -> (Vec<&str>, &'static [&'static str]) {
        let is_outside = self.pattern.starts_with(['/', '~', '$']) || paths::climbs(&self.pattern);
        match (self.surface.as_str(), self.action) {
            ("edit" | "write", Action::Allow) => {
                let outside = is_outside.then_some("external_directory_write");
                (["edit", "write"].into_iter().chain(outside).collect(), &["path_write"])
            }
            ("edit" | "write", _) => (vec!["path_write"], &["edit", "write"]),
            ("read", Action::Allow) => {
                let outside = is_outside.then_some("external_directory_read");
                (["read"].into_iter().chain(outside).collect(), &["path_read", "grep"])
            }
            ("read", _) => (vec!["path_read"], &["read"]),
            ("path", _) => (vec!["path"], &["path_read", "path_write"]),
            ("external_directory", _) => (
                vec!["external_directory"],
                &["external_directory_read", "external_directory_write"],
            ),
            (other, _) => (vec![other], &[]),
        }
    }

    /// Refuses a misspelt surface, and a pattern that can never match.
    fn check(&self) -> Result<(), EditError> {
        let alone = json!({"permission": {&self.surface: {&self.pattern: self.action.as_str()}}});
        let problem = lint::lint(alone.to_string().as_bytes()).map_or_else(Some, |mut it| it.pop());
        problem.map_or(Ok(()), |problem| Err(EditError::Misleading(problem)))
    }

    fn insert(&self, text: &str, inherited: &PolicyFile) -> Result<String, EditError> {
        let file = PolicyFile::parse(text.as_bytes())?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let root = CstRootNode::parse(text, &OPTIONS).map_err(|error| ParseError {
            line: error.line_display(),
            column: error.column_display(),
            message: error.kind().to_string(),
            hint: "mend it with `byleave policy edit`".to_owned(),
        })?;
        let map = self.map_in(&root, &file, inherited)?;
        let named = |pattern: &str| {
            let rules = map.properties().into_iter();
            Vec::from_iter(rules.filter(|it| it.decoded_name().as_deref() == Some(pattern)))
        };
        let own = entries(&file, &self.surface);
        let before = self.first_exception(own).and_then(|it| named(&it.pattern).into_iter().next());
        let same = named(&self.pattern);
        let action = self.action.as_str().into();
        match (same.as_slice(), before) {
            // In its old place it keeps its comment, and the exceptions that follow it.
            ([old], _) if self.decides_in_place(own) => old.set_value(action),
            (_, before) => {
                let index = before.map_or(map.properties().len(), |it| it.property_index());
                map.insert(index, &self.pattern, action);
                same.into_iter().for_each(|old| old.remove());
            }
        }
        // A direction's rules follow those for both, so these would be overridden.
        let family = self.surface.strip_suffix("_read").or(self.surface.strip_suffix("_write"));
        for rule in family.iter().flat_map(|family| entries(&file, family)) {
            if self.yields_to(rule) && named(&rule.pattern).is_empty() {
                map.append(&rule.pattern, restated(rule));
            }
        }
        let edited = root.to_string();
        PolicyFile::parse(edited.as_bytes())?;
        Ok(edited)
    }

    /// The surface's map. One action for the whole surface becomes its catch-all.
    fn map_in(
        &self,
        root: &CstRootNode,
        file: &PolicyFile,
        inherited: &PolicyFile,
    ) -> Result<CstObject, EditError> {
        let permission = last_object(&root.object_value_or_set(), "permission");
        let is_bare = |file: &PolicyFile| {
            file.surfaces.iter().find(|it| it.name == self.surface).map(|it| it.bare)
        };
        let whole = match (is_bare(file), is_bare(inherited)) {
            (Some(true), Some(false)) => {
                return Err(EditError::ReplacesInherited(self.surface.clone()));
            }
            (Some(true), _) => entries(file, &self.surface).first(),
            (None, Some(true)) => entries(inherited, &self.surface).first(),
            _ => None,
        };
        let map = last_object(&permission, &self.surface);
        if let Some(whole) = whole {
            let word = if whole.condition.is_some() { "confine" } else { whole.action.as_str() };
            map.append("*", word.into());
        }
        Ok(map)
    }

    /// The first stricter rule that must go on holding, so that the new one goes before it.
    fn first_exception<'a>(&self, rules: &'a [Entry]) -> Option<&'a Entry> {
        let last_wider = rules.iter().rposition(|old| self.is_within(old));
        rules.iter().skip(last_wider.map_or(0, |at| at + 1)).find(|old| self.yields_to(old))
    }

    /// Whether no rule after the one with this pattern would undo it.
    fn decides_in_place(&self, rules: &[Entry]) -> bool {
        let mut later = rules.iter().skip_while(|old| old.pattern != self.pattern).skip(1);
        !later.any(|old| self.is_within(old) || (old.action < self.action && self.may_meet(old)))
    }

    /// A rule overrides a stricter one only by naming a part of what that one matches.
    fn yields_to(&self, old: &Entry) -> bool {
        old.action > self.action
            && !self.is_within(old)
            // A deny also catches other spellings of a command, which no pattern shows.
            && (self.action == Action::Allow || self.may_meet(old))
    }

    fn is_within(&self, old: &Entry) -> bool {
        includes(&spelt(&old.pattern), &spelt(&self.pattern))
    }

    /// False only if no value matches both.
    fn may_meet(&self, old: &Entry) -> bool {
        let start = |pattern: &str| {
            let literal = pattern.split(['*', '?']).next().unwrap_or_default();
            spelt(literal.trim_end())
        };
        let (new, old) = (start(&self.pattern), start(&old.pattern));
        // A file has a relative spelling and absolute ones.
        let is_relative = |start: &str| !start.starts_with(['/', '~']);
        new.starts_with(&old)
            || old.starts_with(&new)
            || (self.is_of_paths() && is_relative(&new) != is_relative(&old))
    }
}

fn entries<'a>(file: &'a PolicyFile, surface: &str) -> &'a [Entry] {
    file.surfaces.iter().find(|it| it.name == surface).map_or(&[], |it| &it.entries)
}

fn spelt(pattern: &str) -> String {
    paths::expand_home(pattern.strip_prefix("./").unwrap_or(pattern), "")
}

/// Of a repeated key, the last value counts.
fn last_object(parent: &CstObject, key: &str) -> CstObject {
    let found =
        parent.properties().into_iter().rfind(|it| it.decoded_name().as_deref() == Some(key));
    found.map_or_else(|| parent.object_value_or_set(key), |it| it.object_value_or_set())
}

fn restated(rule: &Entry) -> CstInputValue {
    let action = CstInputValue::from(rule.action.as_str());
    match &rule.reason {
        Some(reason) => CstInputValue::Object(vec![
            ("action".into(), action),
            ("reason".into(), reason.as_str().into()),
        ]),
        None => action,
    }
}
