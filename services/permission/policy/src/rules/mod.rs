//! Rules, merged from layers and indexed by surface.

mod command;
pub(crate) mod index;
pub(crate) mod lookalikes;
mod merge;
pub(crate) mod network;
mod respelled;
pub(crate) mod secrets;
mod watch;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use command::CommandRules;
pub(crate) use index::Index;
pub(crate) use watch::Watch;

use crate::access::Access;
use crate::file::SECRETS;
use crate::findings::{FileTool, SearchUse};
use crate::{Action, Condition, Layer, Part, RuleOrigin, RuleRef, paths, wildcard};
use network::{NETWORK, NetworkRules};
use secrets::{SecretRule, Secrets};

/// Read-only tools may read these outside the project, like `piInfrastructureReadPaths`.
const HOST_READ_PATHS: &[&str] = &["~/.pi/agent/skills"];

#[derive(Debug)]
pub(crate) struct Rule {
    /// Its place among all rules; the last match wins.
    pub order: usize,
    pub action: Action,
    pub reason: Option<String>,
    pub source: RuleRef,
    /// What turns its ask into an allow.
    pub condition: Option<Condition>,
    /// Whether the command that it allows runs outside the sandbox.
    pub outside: bool,
    pub reads_secrets: Vec<String>,
}

/// Orders rules as their actions do, with an ask that has a condition below one that has none.
pub(crate) type Strictness = (Action, bool);

impl Rule {
    /// A rule with no options.
    pub fn plain(order: usize, action: Action, source: RuleRef) -> Self {
        let (reason, condition, reads_secrets) = (None, None, Vec::new());
        Self { order, action, reason, source, condition, outside: false, reads_secrets }
    }

    pub fn strictness(&self) -> Strictness {
        (self.action, self.condition.is_none())
    }

    pub fn is_catch_all(&self) -> bool {
        wildcard::is_catch_all(&self.source.pattern)
    }

    pub fn is_targeted_deny(&self) -> bool {
        self.action == Action::Deny && !self.is_catch_all()
    }

    /// Its pattern, and for a deny or ask also that pattern without look-alike characters.
    fn patterns(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let written = self.source.pattern.as_str();
        let typed = Some(lookalikes::as_typed(written))
            .filter(|typed| self.action != Action::Allow && typed != written);
        [written.into()].into_iter().chain(typed)
    }
}

/// The rules of one surface.
#[derive(Debug)]
pub(crate) struct RuleSet {
    pub surface: &'static str,
    index: Index<Arc<Rule>>,
    /// The same rules in lower case, if any of them is a deny or ask that case could evade.
    folded: Option<Index<Arc<Rule>>>,
}

impl RuleSet {
    fn new(surface: &'static str, entries: Vec<(String, Arc<Rule>)>) -> Self {
        let restricts = |rule: &Rule| rule.action != Action::Allow && !rule.is_catch_all();
        let fold = |(pattern, rule): &(String, Arc<Rule>)| {
            (lookalikes::fold(pattern).into_owned(), rule.clone())
        };
        let folded = entries.iter().any(|(_, rule)| restricts(rule));
        let folded = folded.then(|| entries.iter().map(fold).collect());
        Self { surface, index: Index::from_iter(entries), folded }
    }

    /// The last rule that matches any of the spellings when case is ignored.
    pub fn last_in_any_case(&self, spellings: &[impl AsRef<str>]) -> Option<&Rule> {
        let folded = self.folded.as_ref()?;
        let matches = spellings.iter().filter_map(|it| folded.last(&lookalikes::fold(it.as_ref())));
        matches.max_by_key(|rule| rule.order).map(Arc::as_ref)
    }

    /// The last rule that matches one of the spellings and names `secret`.
    pub fn last_naming(&self, spellings: &[impl AsRef<str>], secret: &Rule) -> Option<&Rule> {
        let matches = spellings.iter().flat_map(|spelling| self.index.matching(spelling.as_ref()));
        let naming = matches
            .filter(|rule| secrets::names_secret(&rule.source.pattern, &secret.source.pattern));
        naming.max_by_key(|rule| rule.order).map(Arc::as_ref)
    }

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
    /// The `mcp` rules, then surfaces such as `mcp__server__*`, as hosts may spell their names.
    pub mcp_respelled: [respelled::Respelled; 2],
    pub skill: RuleSet,
    pub network: NetworkRules,
    /// The rules for reading, then for writing.
    pub path: [RuleSet; 2],
    pub external_directory: [RuleSet; 2],
    pub secrets: Secrets,
    /// Whether some file may not be read, so that what a call shows needs a bound.
    pub guards_reads: bool,
    /// The files that may not be read unasked.
    pub watched_reads: Watch,
    /// The files that may not be written unasked.
    pub watched_writes: Watch,
    /// The secrets that are treated more mildly when git tracks them.
    pub watched_tracked: Watch,
    pub infrastructure: Index<()>,
    /// Whether a path pattern starts with `./` or `../`, without which no path is spelled so.
    pub dotted: bool,
    /// Whether any rule says `"sandbox": false`.
    pub lets_out: bool,
    file_tools: [RuleSet; 6],
    /// By surface name, since other tools have no value to match.
    other_tools: Index<Arc<Rule>>,
    /// Every rule with its surface, for explanations.
    all: Vec<(String, Arc<Rule>)>,
    /// Weakest first.
    scopes: Vec<String>,
}

impl Rules {
    pub fn compile(layers: &[Layer]) -> Self {
        let mut fallback = None;
        let (mut all, mut secrets) = (Vec::new(), Vec::new());
        for surface in merge::merge(layers) {
            for merge::Sourced { entry, surface: written, layer } in surface.entries {
                let source = RuleRef {
                    surface: written.to_owned(),
                    pattern: entry.pattern.clone(),
                    origin: RuleOrigin::Policy {
                        scope: layer.scope.clone(),
                        version: layer.version,
                    },
                };
                let rule = Arc::new(Rule {
                    reason: entry.reason.clone(),
                    condition: entry.condition,
                    outside: entry.outside,
                    reads_secrets: entry.reads_secrets.clone(),
                    ..Rule::plain(all.len(), entry.action, source)
                });
                if surface.name == SECRETS {
                    let unless_tracked = entry.unless_tracked;
                    secrets.push(SecretRule { rule: rule.clone(), unless_tracked });
                }
                if surface.name == "*" && rule.is_catch_all() {
                    fallback = Some(rule);
                } else {
                    all.push((lookalikes::as_typed(&surface.name).into_owned(), rule));
                }
            }
        }
        let on = |surface: &'static str| {
            all.iter()
                .filter(move |(name, _)| wildcard::matches(name, surface))
                .map(|(_, rule)| rule)
        };
        let set = |surface, spell: fn(&str) -> String| {
            let entries = on(surface)
                .flat_map(|rule| rule.patterns().map(|pattern| (spell(&pattern), rule.clone())));
            RuleSet::new(surface, entries.collect())
        };
        let secret_files = || {
            let is_file = |rule: &Rule| secrets::variable_pattern(&rule.source.pattern).is_none();
            secrets.iter().filter(move |secret| is_file(&secret.rule))
        };
        let of_files = |surfaces: &'static [&'static str]| {
            let rules = surfaces.iter().flat_map(|surface| on(surface));
            rules.chain(secret_files().map(|secret| &secret.rule)).map(Arc::as_ref)
        };
        let of_reads = || of_files(&["path_read", "external_directory_read", "read", "grep"]);
        let path_set = |surface| set(surface, path_pattern);
        let covers_tool =
            |(_, rule): &&(String, Arc<Rule>)| wildcard::matches(&rule.source.pattern, "*");
        // Not `on`: a surface with wildcards was written for tools, and limits no network.
        let network = all.iter().filter(|(name, _)| name == NETWORK).map(|(_, rule)| rule.clone());
        let mut network = NetworkRules::compile(network);
        // An open network is for commands that someone allowed, and `confine` lets any run.
        let confines = |rule: &Arc<Rule>| rule.condition.is_some_and(Condition::confines);
        network.is_written |= on("bash").any(confines) || fallback.iter().any(confines);
        Self {
            fallback,
            unruled: Action::Ask,
            bash: CommandRules::compile(on("bash")),
            mcp: set("mcp", str::to_owned),
            mcp_baseline: on("mcp").find(|rule| rule.action == Action::Allow).cloned(),
            mcp_respelled: respelled::Respelled::compile(&all),
            skill: set("skill", str::to_owned),
            network,
            path: ["path_read", "path_write"].map(path_set),
            external_directory: ["external_directory_read", "external_directory_write"]
                .map(path_set),
            secrets: Secrets::compile(&secrets),
            guards_reads: of_reads().any(Rule::is_targeted_deny)
                || on("path_read").any(|rule| rule.action == Action::Deny)
                || secret_files().any(|secret| secret.rule.action != Action::Allow),
            watched_reads: Watch::of(of_reads()),
            watched_writes: Watch::of(of_files(&["path_write", "external_directory_write"])),
            watched_tracked: Watch::of(
                secret_files().filter(|it| it.unless_tracked).map(|it| it.rule.as_ref()),
            ),
            infrastructure: infrastructure(layers),
            dotted: all.iter().any(|(surface, rule)| {
                surface != "bash"
                    && ["./", "../"].iter().any(|dots| rule.source.pattern.starts_with(dots))
            }),
            lets_out: on("bash").any(|rule| rule.outside),
            file_tools: ["read", "write", "edit", "grep", "find", "ls"].map(path_set),
            other_tools: all.iter().filter(covers_tool).cloned().collect(),
            scopes: layers.iter().map(|layer| layer.scope.clone()).collect(),
            all,
        }
    }

    /// Whether secret-looking variables are protected. Without `secrets`, a policy that lets every
    /// command run protects none.
    pub fn guards_variables(&self) -> bool {
        let allows_any_command = || self.action(self.other_tool("bash")) == Action::Allow;
        self.guards_reads && (self.secrets.has_files() || !allows_any_command())
    }

    /// Whether these rules could ask about or deny a file that the search opens.
    pub fn watches(&self, search: &SearchUse) -> bool {
        match search.access {
            Access::Inspect => false,
            Access::Stage => self.secrets.has_files(),
            _ => self.guards_reads || !self.watched_reads.patterns.is_empty(),
        }
    }

    /// Whether `rule` comes from a weaker scope than `other`.
    pub fn is_weaker(&self, rule: &Rule, other: &Rule) -> bool {
        let rank = |rule: &Rule| {
            self.scopes.iter().position(|scope| Some(scope.as_str()) == rule.source.scope())
        };
        rank(rule) < rank(other)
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

    /// Every rule that applies to `surface`.
    pub fn on(&self, surface: &'static str) -> impl Iterator<Item = &Rule> {
        let applying = self.all.iter().filter(move |(name, _)| wildcard::matches(name, surface));
        applying.map(|(_, rule)| rule.as_ref())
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
        let shared = |source: &RuleRef| match wildcard::matches(&source.pattern, &part.value) {
            true => usize::MAX,
            false => source
                .pattern
                .split(' ')
                .zip(part.value.split(' '))
                .take_while(|(a, b)| a == b)
                .count(),
        };
        let others = Vec::from_iter(others);
        // Of the rules that miss, only the closest, and none if many are as close as each other.
        let closest = others.iter().map(|it| shared(it)).filter(|words| *words < usize::MAX).max();
        let tied = others.iter().filter(|it| Some(shared(it)) == closest).count();
        let is_shown = |source: &&RuleRef| {
            part.surface != "bash"
                || shared(source) == usize::MAX
                || (Some(shared(source)) == closest && tied <= SHOWN)
        };
        others.into_iter().filter(is_shown).take(SHOWN).cloned().collect()
    }
}

/// Home directories differ by call, so patterns keep `~` and values are abbreviated to match.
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
