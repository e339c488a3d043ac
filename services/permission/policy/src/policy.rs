//! A compiled policy. Its methods that act on a call are in `analysis`, `evaluate` and `redact`.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::file::{CommandEffect, ShellTool};
use crate::findings::digest;
use crate::rules::Rules;
use crate::{Action, GrantLimits, Layer, Part, RuleRef};

/// Layers, merged and indexed. It depends on no user or directory, so calls can share it.
#[derive(Debug)]
pub struct Policy {
    pub(crate) rules: Rules,
    /// A digest of what searches look for, under these rules and the managed ones.
    pub(crate) watch_digest: String,
    facts_digest: String,
    pub(crate) yolo: bool,
    pub(crate) shell_tools: BTreeMap<String, ShellTool>,
    pub(crate) command_effects: BTreeMap<String, CommandEffect>,
    pub(crate) managed: Option<Box<Policy>>,
    authorizer_chain: Vec<String>,
    prompt_timeout: Option<Duration>,
    grant_limits: Option<GrantLimits>,
    /// The managed asks that the run's owner cannot allow, as a policy that has only those.
    pub(crate) second_person: Option<Box<Policy>>,
}

impl Policy {
    /// Merges layers, weakest first. With none, every call asks.
    pub fn compile(layers: &[Layer]) -> Self {
        let files = || layers.iter().map(|layer| &layer.file);
        let rules = Rules::compile(layers);
        let shell_tools = files().flat_map(|file| file.shell_tools.clone()).collect();
        Self {
            watch_digest: digest(&rules.watched_reads.patterns),
            facts_digest: digest(&(&rules.watched_tracked.patterns, &shell_tools)),
            rules,
            yolo: files().rev().find_map(|file| file.yolo).unwrap_or(false),
            shell_tools,
            command_effects: files().flat_map(|file| file.command_effects.clone()).collect(),
            managed: None,
            grant_limits: None,
            second_person: None,
            authorizer_chain: files()
                .rev()
                .find_map(|file| file.authorizer_chain.clone())
                .unwrap_or_default(),
            prompt_timeout: files().rev().find_map(|file| file.prompt_timeout),
        }
    }

    /// Adds a layer that is evaluated apart and can only tighten. Where it is silent it allows.
    pub fn with_managed(mut self, layer: &Layer) -> Self {
        let mut managed = Self::compile(std::slice::from_ref(layer));
        managed.rules.unruled = Action::Allow;
        self.yolo &= layer.file.yolo != Some(false);
        self.watch_digest = digest(&(&self.watch_digest, &managed.watch_digest));
        managed.watch_digest.clone_from(&self.watch_digest);
        self.facts_digest = digest(&(&self.facts_digest, &managed.facts_digest));
        self.grant_limits = layer.file.grant_limits;
        self.second_person = managed.only_second_person(layer).map(Box::new);
        self.managed = Some(Box::new(managed));
        self
    }

    /// The same rules, with every ask but those for a second person turned into an allow.
    fn only_second_person(&self, layer: &Layer) -> Option<Self> {
        let mut layer = layer.clone();
        let mut has_any = false;
        for entry in layer.file.surfaces.iter_mut().flat_map(|surface| &mut surface.entries) {
            has_any |= entry.second_person;
            if !entry.second_person {
                (entry.action, entry.condition) = (Action::Allow, None);
            }
        }
        let mut policy = has_any.then(|| Self::compile(&[layer]))?;
        policy.rules.unruled = self.rules.unruled;
        Some(policy)
    }

    /// A digest of what a fact depends on and does not name: the files that are checked for being
    /// tracked, and the tools whose input counts as a command.
    pub fn facts_digest(&self) -> &str {
        &self.facts_digest
    }

    /// The managed policy's `grantLimits`.
    pub fn grant_limits(&self) -> Option<GrantLimits> {
        self.grant_limits
    }

    /// The rules that bear on a part without deciding it: those overridden, and near misses.
    pub fn considered(&self, part: &Part) -> Vec<RuleRef> {
        self.rules.near(part)
    }

    /// The `authorizerChain` setting.
    pub fn authorizer_chain(&self) -> &[String] {
        &self.authorizer_chain
    }

    /// The `promptTimeoutMs` setting.
    pub fn prompt_timeout(&self) -> Option<Duration> {
        self.prompt_timeout
    }
}
