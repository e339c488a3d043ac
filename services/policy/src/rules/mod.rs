//! Rules, merged from layers and indexed by surface.

mod command;
pub(crate) mod index;
mod merge;
pub(crate) mod wildcard;

use std::sync::Arc;

pub(crate) use command::CommandRules;
pub(crate) use index::Index;

use crate::{Action, Layer, Part, RuleRef, paths};

/// Read-only tools may read these outside the project, like `piInfrastructureReadPaths`.
const HOST_READ_PATHS: &[&str] = &["~/.pi/agent/skills"];

#[derive(Debug)]
pub(crate) struct Rule {
    /// Its place among all rules; the last match wins.
    pub order: usize,
    pub action: Action,
    pub reason: Option<String>,
    pub source: RuleRef,
}

impl Rule {
    pub fn is_catch_all(&self) -> bool {
        wildcard::is_catch_all(&self.source.pattern)
    }

    pub fn is_targeted_deny(&self) -> bool {
        self.action == Action::Deny && !self.is_catch_all()
    }
}

/// The rules of one surface.
#[derive(Debug)]
pub(crate) struct RuleSet {
    pub surface: &'static str,
    index: Index<Arc<Rule>>,
}

impl RuleSet {
    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// Whether a deny names one of the spellings, even if a later rule overrides it.
    pub fn has_deny(&self, spellings: &[impl AsRef<str>]) -> bool {
        spellings.iter().any(|spelling| {
            self.index.matching(spelling.as_ref()).any(|rule| rule.is_targeted_deny())
        })
    }

    /// The last rule that matches any of the spellings.
    pub fn last<S: AsRef<str>>(&self, spellings: &[S]) -> Option<&Rule> {
        let matches = spellings.iter().filter_map(|spelling| self.index.last(spelling.as_ref()));
        matches.max_by_key(|rule| rule.order).map(Arc::as_ref)
    }
}

/// The tools whose rules match a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FileTool {
    Read,
    Write,
    Edit,
    Grep,
    Find,
    Ls,
}

#[derive(Debug)]
pub(crate) struct Rules {
    /// `permission["*"]`.
    pub fallback: Option<Arc<Rule>>,
    /// What applies when there is no fallback either.
    pub unruled: Action,
    pub bash: CommandRules,
    pub mcp: RuleSet,
    /// The first `mcp` rule that allows anything, which also allows discovery.
    pub mcp_baseline: Option<Arc<Rule>>,
    pub skill: RuleSet,
    /// The rules for reading, then for writing.
    pub path: [RuleSet; 2],
    pub external_directory: [RuleSet; 2],
    pub infrastructure: Index<()>,
    /// Whether a path pattern starts with `./` or `../`, without which no path is spelt so.
    pub dotted: bool,
    file_tools: [RuleSet; 6],
    /// By surface name, since other tools have no value to match.
    other_tools: Index<Arc<Rule>>,
    /// Every rule with its surface, for explanations.
    all: Vec<(String, Arc<Rule>)>,
}

impl Rules {
    pub fn compile(layers: &[Layer]) -> Self {
        let mut fallback = None;
        let mut all = Vec::new();
        for surface in merge::merge(layers) {
            for merge::Sourced { entry, surface: written, layer } in surface.entries {
                let source = RuleRef {
                    surface: written.to_owned(),
                    pattern: entry.pattern.clone(),
                    scope: layer.scope.clone(),
                    version: layer.version,
                };
                let reason = entry.reason.clone();
                let rule =
                    Arc::new(Rule { order: all.len(), action: entry.action, reason, source });
                if surface.name == "*" && rule.is_catch_all() {
                    fallback = Some(rule);
                } else {
                    all.push((surface.name.clone(), rule));
                }
            }
        }
        let on = |surface: &'static str| {
            all.iter()
                .filter(move |(name, _)| wildcard::matches(name, surface))
                .map(|(_, rule)| rule)
        };
        let set = |surface, spell: fn(&str) -> String| RuleSet {
            surface,
            index: on(surface).map(|rule| (spell(&rule.source.pattern), rule.clone())).collect(),
        };
        let path_set = |surface| set(surface, path_pattern);
        let covers_tool =
            |(_, rule): &&(String, Arc<Rule>)| wildcard::matches(&rule.source.pattern, "*");
        Self {
            fallback,
            unruled: Action::Ask,
            bash: CommandRules::compile(on("bash")),
            mcp: set("mcp", str::to_owned),
            mcp_baseline: on("mcp").find(|rule| rule.action == Action::Allow).cloned(),
            skill: set("skill", str::to_owned),
            path: ["path_read", "path_write"].map(path_set),
            external_directory: ["external_directory_read", "external_directory_write"]
                .map(path_set),
            infrastructure: infrastructure(layers),
            dotted: all.iter().any(|(surface, rule)| {
                surface != "bash"
                    && ["./", "../"].iter().any(|dots| rule.source.pattern.starts_with(dots))
            }),
            file_tools: ["read", "write", "edit", "grep", "find", "ls"].map(path_set),
            other_tools: all.iter().filter(covers_tool).cloned().collect(),
            all,
        }
    }

    pub fn file_tool(&self, tool: FileTool) -> &RuleSet {
        let [read, write, edit, grep, find, ls] = &self.file_tools;
        match tool {
            FileTool::Read => read,
            FileTool::Write => write,
            FileTool::Edit => edit,
            FileTool::Grep => grep,
            FileTool::Find => find,
            FileTool::Ls => ls,
        }
    }

    pub fn other_tool(&self, name: &str) -> Option<&Rule> {
        self.other_tools.last(name).map(Arc::as_ref)
    }

    /// A rule's action, or the fallback's.
    pub fn action(&self, rule: Option<&Rule>) -> Action {
        rule.or(self.fallback.as_deref()).map_or(self.unruled, |rule| rule.action)
    }

    /// The other rules of a part's surface that match it, or that start as it does, last first.
    pub fn near(&self, part: &Part) -> Vec<RuleRef> {
        const SHOWN: usize = 10;
        let start = |text: &str| text.split([' ', '*', ':']).next().map(str::to_owned);
        let bears = |pattern: &str| {
            let below = || {
                wildcard::matches(&format!("*/{}", pattern.trim_start_matches("~/")), &part.value)
            };
            wildcard::matches(pattern, &part.value)
                || start(pattern) == start(&part.value)
                || (part.surface != "bash" && below())
        };
        let on_surface =
            self.all.iter().rev().filter(|(name, _)| wildcard::matches(name, &part.surface));
        let sources = on_surface.map(|(_, rule)| &rule.source);
        let others =
            sources.filter(|source| part.rule.as_ref() != Some(source) && bears(&source.pattern));
        others.take(SHOWN).cloned().collect()
    }
}

/// Homes differ by call, so patterns keep `~` and values are abbreviated to meet them.
fn path_pattern(pattern: &str) -> String {
    paths::expand_home(pattern, "")
}

fn infrastructure(layers: &[Layer]) -> Index<()> {
    let configured =
        layers.iter().rev().find_map(|layer| layer.file.infrastructure_read_paths.as_ref());
    let configured = configured.into_iter().flatten().map(String::as_str);
    configured
        .chain(HOST_READ_PATHS.iter().copied())
        .map(|directory| path_pattern(directory.trim_end_matches('/')))
        .flat_map(|directory| [(format!("{directory}/*"), ()), (directory, ())])
        .collect()
}
