//! The rules to advise for a call that keeps asking.
//!
//! A wildcard in a rule stands for every form of a command and every file below a directory, and
//! a rule that is added last overrides the denies before it. So advice names commands and paths
//! exactly.

use std::collections::HashMap;

use crate::findings::FileTool;
use crate::findings::Subject;
use crate::grants::{GrantPattern, Grants, OUTSIDE_SANDBOX, commands};
use crate::programs::forms::{Form, words::runs_by_itself};
use crate::{
    Action, Analysis, Cause, Endpoint, Facts, Policy, PolicyFile, RuleRef, paths, wildcard,
};

const FILE_TOOLS: [FileTool; 6] =
    [FileTool::Read, FileTool::Write, FileTool::Edit, FileTool::Grep, FileTool::Find, FileTool::Ls];

impl Policy {
    /// The allow rules that would let just this call through. There are none when it could not be
    /// remembered, is forced or destructive, or is named by a deny. `files` are the policies by scope.
    pub fn advise(
        &self,
        analysis: &Analysis,
        facts: &Facts,
        files: &HashMap<String, PolicyFile>,
    ) -> Vec<GrantPattern> {
        self.advice(analysis, facts, files).unwrap_or_default()
    }

    fn advice(
        &self,
        analysis: &Analysis,
        facts: &Facts,
        files: &HashMap<String, PolicyFile>,
    ) -> Option<Vec<GrantPattern>> {
        let verdict = self.evaluate(analysis, facts).ok()?;
        let offers = self.suggest(analysis, facts, &Grants::default());
        let mut rules = Vec::new();
        // No advice lets a command out of the sandbox. With the rest, it would run inside.
        if offers.iter().any(|offer| offer.surface == OUTSIDE_SANDBOX) {
            return None;
        }
        let asking = verdict.parts.iter().filter(|part| part.action == Action::Ask);
        for part in asking.filter(|part| part.cause != Cause::Sandbox) {
            let rule = |surface: &str, pattern: &str| GrantPattern {
                surface: surface.to_owned(),
                pattern: pattern.to_owned(),
            };
            let value = part.value.as_str();
            let is_exact = !value.contains(['*', '?']);
            let found = match part.surface.as_str() {
                _ if offers.is_empty() || !is_exact => return None,
                _ if part.rule.iter().any(|rule| self.would_be_lost(rule, files)) => return None,
                "bash" => vec![rule("bash", &self.command_rule(analysis, value)?)],
                "mcp" if self.rules.mcp.has_deny(&[value]) => return None,
                "skill" if self.rules.skill.has_deny(&[value]) => return None,
                "network" if self.rules.network.has_deny(&Endpoint::of_url(value)?) => return None,
                surface @ ("mcp" | "skill" | "network") => vec![rule(surface, value)],
                tool if tool == value => vec![rule(tool, "*")],
                _ if runs_by_itself(value) || self.denies_path(analysis, value) => return None,
                // One part stands for both directions, so the offers name the surfaces.
                surface => {
                    let family = surface.trim_end_matches("_read").trim_end_matches("_write");
                    let covers = |offer: &&GrantPattern| {
                        offer.surface.starts_with(family)
                            && [value.to_owned(), format!("{value}/")]
                                .iter()
                                .any(|path| wildcard::matches(&offer.pattern, path))
                    };
                    offers.iter().filter(covers).map(|offer| rule(&offer.surface, value)).collect()
                }
            };
            for rule in found {
                if !rules.contains(&rule) {
                    rules.push(rule);
                }
            }
        }
        Some(rules)
    }

    /// A map of rules replaces a surface that is written as one action, such as `"edit": "ask"`.
    /// That changes nothing else only where the fallback asks in its place.
    fn would_be_lost(&self, rule: &RuleRef, files: &HashMap<String, PolicyFile>) -> bool {
        let has = |file: &PolicyFile, bare| {
            file.surfaces.iter().any(|surface| surface.name == rule.surface && surface.bare == bare)
        };
        let is_bare = rule.surface != "*"
            && rule.scope().and_then(|scope| files.get(scope)).is_some_and(|file| has(file, true));
        let fallback_asks =
            self.rules.action(None) == Action::Ask && !rule.surface.starts_with("path");
        // It may also hide a weaker layer's map, which would come back.
        let hides_map =
            rule.scope() != Some("default") && files.values().any(|file| has(file, false));
        is_bare && (!fallback_asks || hides_map)
    }

    fn command_rule(&self, analysis: &Analysis, text: &str) -> Option<String> {
        let command = analysis.findings.iter().find_map(|finding| match &finding.subject {
            Subject::Command(command) if command.words.join(" ") == text => Some(command),
            _ => None,
        })?;
        let form = Form::of(&command.words);
        let is_safe = !form.is_risky && !self.rules.bash.has_deny(command, &analysis.home);
        commands::written(&command.words, &form).filter(|_| is_safe)
    }

    /// Whether a deny on any surface names the path, even one that a later rule overrides.
    fn denies_path(&self, analysis: &Analysis, path: &str) -> bool {
        let inside = paths::below(&analysis.run_dir, path);
        let spellings = [
            Some(path.to_owned()),
            inside.map(str::to_owned),
            inside.map(|rest| format!("./{rest}")),
            paths::abbreviate_home(path, &analysis.home),
        ];
        let spellings = Vec::from_iter(spellings.into_iter().flatten());
        let tools = FILE_TOOLS.iter().map(|&tool| self.rules.file_tool(tool));
        let mut sets = self.rules.path.iter().chain(&self.rules.external_directory).chain(tools);
        sets.any(|rules| rules.has_deny(&spellings))
    }
}
