//! A compiled policy: the entry point for analysing and judging calls.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::analysis::digest;
use crate::file::{CommandEffect, ShellTool};
use crate::rules::Rules;
use crate::{
    Action, Analysis, Call, Facts, GrantLimits, GrantPattern, Grants, LimitError, NeedFacts, Part,
    Place, PolicyFile, RuleRef, Verdict, judge, record,
};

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

/// Layers, merged and indexed. It depends on no user or directory, so calls can share it.
#[derive(Debug)]
pub struct Policy {
    pub(crate) rules: Rules,
    /// A digest of what searches look for, under these rules and the managed ones.
    pub(crate) watch_digest: String,
    pub(crate) yolo: bool,
    pub(crate) shell_tools: BTreeMap<String, ShellTool>,
    pub(crate) command_effects: BTreeMap<String, CommandEffect>,
    pub(crate) managed: Option<Box<Policy>>,
    authorizer_chain: Vec<String>,
    prompt_timeout: Option<Duration>,
    grant_limits: Option<GrantLimits>,
    /// The managed asks that the run's owner cannot allow, as a policy that has only those.
    second_person: Option<Box<Policy>>,
}

impl Policy {
    /// Merges layers, weakest first. With none, every call asks.
    pub fn compile(layers: &[Layer]) -> Self {
        let files = || layers.iter().map(|layer| &layer.file);
        let rules = Rules::compile(layers);
        Self {
            watch_digest: digest(&rules.watched_reads.patterns),
            rules,
            yolo: files().rev().find_map(|file| file.yolo).unwrap_or(false),
            shell_tools: files().flat_map(|file| file.shell_tools.clone()).collect(),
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

    /// Adds a layer that is judged apart and can only tighten. Where it is silent it allows.
    pub fn with_managed(mut self, layer: &Layer) -> Self {
        let mut managed = Self::compile(std::slice::from_ref(layer));
        managed.rules.unruled = Action::Allow;
        self.yolo &= layer.file.yolo != Some(false);
        self.watch_digest = digest(&(&self.watch_digest, &managed.watch_digest));
        managed.watch_digest.clone_from(&self.watch_digest);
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
                entry.action = Action::Allow;
            }
        }
        let mut policy = has_any.then(|| Self::compile(&[layer]))?;
        policy.rules.unruled = self.rules.unruled;
        Some(policy)
    }

    /// Whether a managed rule keeps the run's owner from allowing this call.
    pub fn needs_second_person(&self, analysis: &Analysis, facts: &Facts) -> bool {
        let readings = [analysis].into_iter().chain(analysis.managed.as_deref());
        self.second_person.as_deref().is_some_and(|policy| {
            readings.into_iter().any(|reading| judge::any_rule_asks(policy, reading, facts))
        })
    }

    /// The managed policy's `grantLimits`.
    pub fn grant_limits(&self) -> Option<GrantLimits> {
        self.grant_limits
    }

    /// Works out what a call would do. What cannot be read becomes an ask, not an error.
    pub fn analyse(&self, call: Call, place: Place) -> Result<Analysis, LimitError> {
        let mut analysis = crate::analysis::analyse(self, call, place)?;
        if let Some(managed) = &self.managed {
            analysis.managed = Some(Box::new(managed.analyse(call, place)?));
        }
        Ok(analysis)
    }

    /// Gives the verdict, or names the facts to add first.
    ///
    /// One round is enough when every path and glob is answered.
    pub fn judge(&self, analysis: &Analysis, facts: &Facts) -> Result<Verdict, NeedFacts> {
        judge::judge(self, analysis, facts, None)
    }

    /// The same, with the asks that `grants` cover turned into allows.
    pub fn judge_with(
        &self,
        analysis: &Analysis,
        facts: &Facts,
        grants: &Grants,
    ) -> Result<Verdict, NeedFacts> {
        judge::judge(self, analysis, facts, Some(grants))
    }

    /// The further grants that would let this call, and ones like it, through. There are none
    /// when a person would have to see it again all the same.
    pub fn suggest(
        &self,
        analysis: &Analysis,
        facts: &Facts,
        grants: &Grants,
    ) -> Vec<GrantPattern> {
        judge::suggest(self, analysis, facts, grants).unwrap_or_default()
    }

    /// The rules that bear on a part without deciding it: those overridden, and near misses.
    pub fn considered(&self, part: &Part) -> Vec<RuleRef> {
        self.rules.near(part)
    }

    /// The rule that denies reading the file at this resolved path, tracked or not.
    pub fn denying_read(&self, path: &str, place: Place) -> Option<RuleRef> {
        judge::denying_read(self, path, place)
    }

    /// A call's input with only what a verdict depends on, so without contents or prose.
    pub fn judged_fields(&self, call: Call) -> Value {
        record::judged_fields(self, call)
    }

    /// A call's input with `REDACTED` for whatever looks like a secret, if anything does. Contents
    /// stay, so a log must give it the [`Self::judged_fields`].
    pub fn masked(&self, call: Call) -> Option<Value> {
        record::masked(self, call)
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
