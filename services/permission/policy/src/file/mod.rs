//! The policy file: JSON with comments, in pi-permission-system's format.

mod abridge;
pub mod json;
mod permission;
mod settings;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Action, Condition};

pub use abridge::without_named_commands;

/// The name of the surface that lists secret files and variables.
pub const SECRETS: &str = "secrets";

/// One version of one scope's policy.
#[derive(Debug, Clone)]
pub struct Layer {
    /// The scope's name, which verdicts repeat.
    pub scope: String,
    /// The version, which verdicts repeat.
    pub version: u64,
    /// The rules.
    pub file: PolicyFile,
}

/// A policy file that was read without error.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PolicyFile {
    /// The keys of `permission`, in order.
    pub surfaces: Vec<Surface>,
    /// Its `yoloMode`.
    pub yolo: Option<bool>,
    pub(crate) infrastructure_read_paths: Option<Vec<String>>,
    pub(crate) shell_tools: BTreeMap<String, ShellTool>,
    pub(crate) command_effects: BTreeMap<String, CommandEffect>,
    pub(crate) authorizer_chain: Option<Vec<String>>,
    pub(crate) prompt_timeout: Option<Duration>,
    pub(crate) grant_limits: Option<GrantLimits>,
}

/// The `grantLimits` of a managed policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GrantLimits {
    /// The widest that a grant may reach.
    pub reach: GrantReach,
    /// The longest that one lasts.
    pub max_age: Option<Duration>,
    /// Whether a person may write patterns other than those offered.
    pub custom_patterns: bool,
}

/// How far a grant reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GrantReach {
    /// No further than its own call.
    None,
    /// One run.
    Run,
    /// A person's runs in one project.
    Project,
}

impl PolicyFile {
    /// Reads a file. One error rejects the whole file, so that a broken deny is never silently dropped.
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        json::read(bytes, settings::read)
    }

    /// Each rule's surface, pattern and action, in the file's order.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &str, Action)> + Send {
        let mut rules = Vec::with_capacity(self.rule_count());
        for Surface { name, entries, .. } in &self.surfaces {
            rules.extend(entries.iter().map(|entry| (&**name, &*entry.pattern, entry.action)));
        }
        rules.into_iter()
    }

    /// Each rule's condition, if it has one, in the same order.
    pub fn conditions(&self) -> impl Iterator<Item = Option<Condition>> + Send {
        let entries = self.surfaces.iter().flat_map(|surface| &surface.entries);
        Vec::from_iter(entries.map(|entry| entry.condition)).into_iter()
    }

    /// What it says of a call that no rule names, if anything.
    pub fn fallback(&self) -> Option<Action> {
        let surface = self.surfaces.iter().rfind(|surface| surface.name == "*")?;
        surface.entries.iter().rfind(|entry| entry.pattern == "*").map(|entry| entry.action)
    }

    /// A key in it that means something only in the managed policy.
    pub fn managed_key(&self) -> Option<&'static str> {
        let mut entries = self.surfaces.iter().flat_map(|surface| &surface.entries);
        let second_person = entries.any(|entry| entry.second_person).then_some("secondPerson");
        second_person.or(self.grant_limits.map(|_| "grantLimits"))
    }

    /// The settings beside `permission` that it sets, for any scope.
    pub fn settings(&self) -> impl Iterator<Item = &'static str> {
        let set = [
            ("yoloMode", self.yolo.is_some()),
            ("shellTools", !self.shell_tools.is_empty()),
            ("commandEffects", !self.command_effects.is_empty()),
            ("piInfrastructureReadPaths", self.infrastructure_read_paths.is_some()),
            ("authorizerChain", self.authorizer_chain.is_some()),
            ("promptTimeoutMs", self.prompt_timeout.is_some()),
        ];
        set.into_iter().filter_map(|(key, is_set)| is_set.then_some(key))
    }

    /// How many rules the file holds.
    pub fn rule_count(&self) -> usize {
        self.surfaces.iter().map(|surface| surface.entries.len()).sum()
    }
}

/// Why a policy file was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}; {hint}")]
pub struct ParseError {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

/// One key of `permission`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Surface {
    /// The key.
    pub name: String,
    /// Written as one action, which replaces weaker layers' rules instead of merging with them.
    pub bare: bool,
    /// Its rules, in order.
    pub entries: Vec<Entry>,
}

/// One rule, as written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// What it matches.
    pub pattern: String,
    /// What it decides.
    pub action: Action,
    /// What a denied agent is told.
    pub reason: Option<String>,
    /// Under `secrets`: a file that git tracks asks, and a search may skip it.
    pub unless_tracked: bool,
    /// Of a managed ask: the run's owner cannot allow it.
    pub second_person: bool,
    /// What turns its ask into an allow.
    pub condition: Option<Condition>,
    /// `"sandbox": false`: the command that it allows runs outside the sandbox.
    pub outside: bool,
    /// `readSecrets`: patterns of the secrets that its command may read.
    pub reads_secrets: Vec<String>,
}

/// A tool that is evaluated as `bash`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ShellTool {
    pub command_argument: String,
    pub workdir_argument: Option<String>,
}

/// What a file declares that a command does with its operands.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct CommandEffect {
    pub effects: Option<Effects>,
    pub unless_option: Vec<String>,
    pub subcommands: BTreeMap<String, CommandEffect>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Effects {
    pub read: bool,
    pub write: bool,
}
