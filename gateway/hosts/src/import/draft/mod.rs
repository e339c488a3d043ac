//! The rules that a conversion builds up: for each surface a list in which the last match wins.

pub(crate) mod commands;
pub(crate) mod patterns;
mod strictest;

use serde_json::{Map, Value, json};

pub(crate) use strictest::strictest;

pub(crate) use byleave_policy::syntax::SECRETS;
use byleave_policy::syntax::{NETWORK, wildcard};
use byleave_policy::{Action, CAREFUL, Condition, PolicyFile};

/// The surface that holds the fallback.
pub(crate) const FALLBACK: &str = "*";
/// The tools that every host's calls are translated to.
pub(crate) const TOOLS: &[&str] = &[
    "bash",
    "read",
    "write",
    "edit",
    "grep",
    "find",
    "ls",
    "mcp",
    "skill",
    "web_fetch",
    "web_search",
    "task",
    "todo",
];
pub(crate) const PATHS: &[&str] = &["path_read", "path_write"];
pub(crate) const OUTSIDE: &[&str] = &["external_directory_read", "external_directory_write"];
const MAX_REASON_CHARS: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Rule {
    pub pattern: String,
    pub action: Action,
    pub reason: Option<String>,
    pub unless_tracked: bool,
    /// The host has it built in, so nobody wrote it.
    pub is_implied: bool,
    /// In a policy: its ask has a condition that turns it into an allow.
    pub is_conditional: bool,
    /// In a policy: it says how its command runs, beyond its action.
    pub has_options: bool,
}

impl Rule {
    pub fn new(pattern: impl Into<String>, action: Action) -> Self {
        Self {
            pattern: pattern.into(),
            action,
            reason: None,
            unless_tracked: false,
            is_implied: false,
            is_conditional: false,
            has_options: false,
        }
    }

    /// An ask that the host has built in.
    pub fn implied(pattern: impl Into<String>) -> Self {
        Self { is_implied: true, ..Self::new(pattern, Action::Ask) }
    }

    pub fn because(self, reason: Option<&str>) -> Self {
        let reason = reason.map(|text| text.trim().chars().take(MAX_REASON_CHARS).collect());
        Self { reason, ..self }
    }

    pub fn on(&self, pattern: impl Into<String>) -> Self {
        Self { pattern: pattern.into(), ..self.clone() }
    }

    pub fn is_catch_all(&self) -> bool {
        wildcard::is_catch_all(&self.pattern)
    }

    /// Its value in a policy file.
    pub fn to_json(&self) -> Value {
        let mut object = Map::from_iter([("action".to_owned(), json!(self.action.as_str()))]);
        object.extend(self.reason.as_ref().map(|reason| ("reason".to_owned(), json!(reason))));
        object.extend(self.unless_tracked.then(|| ("unlessTracked".to_owned(), json!(true))));
        match self.action == Action::Deny && object.len() > 1 {
            true => Value::Object(object),
            false => self.action.as_str().into(),
        }
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        self.action == other.action && patterns::same(&self.pattern, &other.pattern)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Draft {
    surfaces: Vec<(String, Vec<Rule>)>,
    /// A rule that was written for every tool, so also for those that have no surface here.
    every_tool: Option<Rule>,
}

/// Whether a surface of this name, which may have wildcards, would reach one of the policy's own.
pub(crate) fn is_reserved(name: &str) -> bool {
    let others = &[SECRETS, NETWORK, "path", "external_directory"];
    [TOOLS, PATHS, OUTSIDE, others].concat().iter().any(|own| wildcard::matches(name, own))
}

/// Whether the fallback decides what no rule of this surface matches.
pub(crate) fn has_fallback(surface: &str) -> bool {
    !PATHS.contains(&surface) && surface != SECRETS
}

impl Draft {
    /// A policy's rules, with `path`, `external_directory` and wildcard surfaces spelt out.
    pub fn of_policy(file: &PolicyFile) -> Self {
        let mut draft = Self::default();
        // The rules for one direction follow those for both, wherever they are written.
        let (both, others): (Vec<_>, Vec<_>) = (file.surfaces.iter())
            .partition(|surface| matches!(surface.name.as_str(), "path" | "external_directory"));
        for surface in both.into_iter().chain(others) {
            for entry in &surface.entries {
                let rule = Rule::new(&entry.pattern, entry.action).because(entry.reason.as_deref());
                let rule = Rule {
                    unless_tracked: entry.unless_tracked,
                    is_conditional: entry.condition.is_some(),
                    has_options: entry.condition.is_some()
                        || entry.outside
                        || !entry.reads_secrets.is_empty(),
                    ..rule
                };
                let name = surface.name.as_str();
                let names = match name {
                    "path" => PATHS.to_vec(),
                    "external_directory" => OUTSIDE.to_vec(),
                    FALLBACK if rule.is_catch_all() => vec![FALLBACK],
                    _ if name.contains(['*', '?']) && is_reserved(name) => {
                        let all = [TOOLS, PATHS, OUTSIDE].concat().into_iter();
                        all.filter(|own| wildcard::matches(name, own)).collect()
                    }
                    _ => vec![name],
                };
                if entry.condition == Some(Condition::Undoable) && entry.pattern == "*" {
                    draft.put_first(name, rule);
                    continue;
                }
                names.into_iter().for_each(|name| draft.push(name, rule.clone()));
            }
        }
        draft
    }

    /// The catch-all on undoable edits lifts nothing that `path` says, as in the engine.
    fn put_first(&mut self, surface: &str, rule: Rule) {
        if self.catch_all(surface).is_none_or(|action| action == Action::Allow) {
            let named = self.get(surface).iter().filter(|rule| !rule.is_catch_all()).cloned();
            self.set(surface, [rule].into_iter().chain(named).collect());
        }
    }

    pub fn starter() -> Self {
        PolicyFile::parse(CAREFUL.as_bytes()).map(|file| Self::of_policy(&file)).unwrap_or_default()
    }

    /// The defaults of a host that reads freely in the project, runs the starter policy's forms of
    /// the commands in `read_only` (separated by commas), and asks for the rest.
    pub fn cautious(free_tools: &[&str], read_only: &str) -> Self {
        let mut draft = Self::default();
        draft.add(&[&[FALLBACK, "path_write"], OUTSIDE].concat(), &["*"], Action::Ask);
        draft.add(&["read", "grep", "find", "ls", "todo"], &["*"], Action::Allow);
        draft.add(free_tools, &["*"], Action::Allow);
        let commands: Vec<_> = read_only.split(", ").map(|name| format!("{name} *")).collect();
        for rule in Self::starter().get("bash") {
            if commands.iter().any(|command| wildcard::matches(command, &rule.pattern)) {
                draft.push("bash", rule.clone());
            }
        }
        draft
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[Rule])> {
        self.surfaces.iter().map(|(name, rules)| (name.as_str(), rules.as_slice()))
    }

    pub fn names(&self) -> Vec<String> {
        self.surfaces.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn get(&self, surface: &str) -> &[Rule] {
        self.iter().find(|(name, _)| *name == surface).map_or(&[], |(_, rules)| rules)
    }

    /// A surface's rules, or else the rule for every tool.
    pub fn effective(&self, surface: &str) -> &[Rule] {
        match self.get(surface) {
            [] if !is_reserved(surface) => self.every_tool.as_slice(),
            rules => rules,
        }
    }

    pub fn fallback(&self) -> Option<Action> {
        self.get(FALLBACK).last().map(|rule| rule.action)
    }

    pub fn allows_any(&self, surface: &str) -> bool {
        self.get(surface).iter().any(|rule| rule.action == Action::Allow)
    }

    pub fn catch_all(&self, surface: &str) -> Option<Action> {
        self.get(surface).iter().rfind(|rule| rule.is_catch_all()).map(|rule| rule.action)
    }

    pub fn set(&mut self, surface: &str, rules: Vec<Rule>) {
        match self.surfaces.iter_mut().find(|(name, _)| name == surface) {
            Some((_, old)) => *old = rules,
            None => self.surfaces.push((surface.to_owned(), rules)),
        }
        self.surfaces.retain(|(_, rules)| !rules.is_empty());
    }

    /// Puts a rule last, where it overrides the others.
    pub fn push(&mut self, surface: &str, rule: Rule) {
        // Among other tools' surfaces, which may have wildcards, the last one wins too.
        if !is_reserved(surface) && rule.is_catch_all() {
            self.set(surface, Vec::new());
        }
        match self.surfaces.iter_mut().find(|(name, _)| name == surface) {
            Some((_, rules)) => push(rules, rule),
            None => self.surfaces.push((surface.to_owned(), vec![rule])),
        }
    }

    /// Puts each pattern last on each surface.
    pub fn add(&mut self, surfaces: &[&str], patterns: &[impl AsRef<str>], action: Action) {
        for surface in surfaces {
            for pattern in patterns {
                self.push(surface, Rule::new(pattern.as_ref(), action));
            }
        }
    }

    /// Puts asks last that only bound an earlier allow.
    pub fn bound(&mut self, surfaces: &[&str], patterns: &[impl AsRef<str>]) {
        for surface in surfaces {
            patterns.iter().for_each(|pattern| self.push(surface, Rule::implied(pattern.as_ref())));
        }
    }

    /// Adds a deny or ask that is wider than its source, and so must not lower an earlier deny.
    pub fn tighten(&mut self, surface: &str, rule: Rule) {
        let rules = self.effective(surface);
        if rules.iter().all(|earlier| earlier.action <= rule.action) {
            return self.push(surface, rule);
        }
        let (rules, _) = strictest(surface, &[rules, &[rule]]);
        self.set(surface, rules);
    }

    /// Adds a catch-all rule for every tool, known or not.
    pub fn push_everywhere(&mut self, rule: &Rule) {
        self.surfaces.retain(|(name, _)| is_reserved(name));
        [FALLBACK].iter().chain(TOOLS).for_each(|surface| self.push(surface, rule.clone()));
        self.every_tool = Some(rule.clone());
    }

    /// Adds rules for the MCP tools that a host names `server_tool`. Any `_` may end the server.
    pub fn push_mcp(&mut self, name: &str, rule: &Rule) {
        let joints = name
            .match_indices('_')
            .filter_map(|(at, _)| Some(format!("{}:{}", name.get(..at)?, name.get(at + 1..)?)));
        let within_stars = name
            .match_indices('*')
            .filter_map(|(at, _)| Some(format!("{}*:{}", name.get(..at)?, name.get(at..)?)));
        joints.chain(within_stars).for_each(|pattern| self.push("mcp", rule.on(pattern)));
    }

    pub fn append(&mut self, later: &Self) {
        for (surface, rules) in later.iter() {
            rules.iter().for_each(|rule| self.push(surface, rule.clone()));
        }
    }

    /// For a host that refuses whatever it would ask about.
    pub fn deny_instead_of_asking(&mut self) {
        let rules = self.surfaces.iter_mut().flat_map(|(_, rules)| rules);
        for rule in rules.chain(&mut self.every_tool).filter(|rule| rule.action == Action::Ask) {
            rule.action = Action::Deny;
        }
    }

    /// The value of a policy's `permission` key.
    pub fn to_json(&self) -> Value {
        let mut permission = Map::new();
        permission.extend(self.fallback().map(|action| (FALLBACK.into(), action.as_str().into())));
        // Always a map: one action would erase the rules of wider scopes.
        for (surface, rules) in self.iter().filter(|(name, _)| *name != FALLBACK) {
            let rules = rules.iter().map(|rule| (rule.pattern.clone(), rule.to_json()));
            permission.insert(surface.to_owned(), Value::Object(rules.collect()));
        }
        permission.into()
    }
}

/// Puts a rule last, and drops those that it plainly replaces.
fn push(rules: &mut Vec<Rule>, rule: Rule) {
    let replaces_all = rule.is_catch_all();
    rules.retain(|earlier| !replaces_all && earlier.pattern != rule.pattern);
    rules.push(rule);
}
