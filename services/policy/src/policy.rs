//! A compiled policy: the entry point for analysing and judging calls.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::file::{CommandEffect, ShellTool};
use crate::rules::Rules;
use crate::{Analysis, Call, Facts, LimitError, NeedFacts, Place, PolicyFile, Verdict};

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
    pub(crate) yolo: bool,
    pub(crate) shell_tools: BTreeMap<String, ShellTool>,
    pub(crate) command_effects: BTreeMap<String, CommandEffect>,
    authorizer_chain: Vec<String>,
    prompt_timeout: Option<Duration>,
}

impl Policy {
    /// Merges layers, weakest first. With none, every call asks.
    pub fn compile(layers: &[Layer]) -> Self {
        let files = || layers.iter().map(|layer| &layer.file);
        Self {
            rules: Rules::compile(layers),
            yolo: files().rev().find_map(|file| file.yolo).unwrap_or(false),
            shell_tools: files().flat_map(|file| file.shell_tools.clone()).collect(),
            command_effects: files().flat_map(|file| file.command_effects.clone()).collect(),
            authorizer_chain: files()
                .rev()
                .find_map(|file| file.authorizer_chain.clone())
                .unwrap_or_default(),
            prompt_timeout: files().rev().find_map(|file| file.prompt_timeout),
        }
    }

    /// Works out what a call would do. What cannot be read becomes an ask, not an error.
    pub fn analyse(&self, call: Call, place: Place) -> Result<Analysis, LimitError> {
        crate::analysis::analyse(self, call, place)
    }

    /// Gives the verdict, or names the facts to add first.
    ///
    /// One round is enough when every path and glob is answered.
    pub fn judge(&self, analysis: &Analysis, facts: &Facts) -> Result<Verdict, NeedFacts> {
        crate::judge::judge(self, analysis, facts)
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
