//! Remembered approvals: which asks they cover, and which to offer.
//!
//! A grant's pattern is matched as a rule's is, but its wildcards stand only for plain forms. So a
//! grant stays narrow whoever wrote the pattern: an offer, a person, or an earlier release.

pub(crate) mod commands;
mod names;
mod offer;
mod places;

use std::collections::HashMap;
use std::sync::Arc;

use byleave_tool_call::secret_text;

use crate::findings::{Command, Connection};
use crate::rules::network::{NETWORK, NetworkRules};
use crate::rules::{Index, Rule};
use crate::{Action, RuleOrigin, RuleRef, paths};
use commands::CommandGrants;

/// The surface of a grant that says `"sandbox": false`: its commands may run outside the sandbox.
pub const OUTSIDE_SANDBOX: &str = "bash_outside_sandbox";

/// A remembered approval.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    /// Verdicts repeat it, as a [`RuleOrigin::Grant`].
    pub id: String,
    /// The one surface that it covers.
    pub surface: String,
    /// A pattern, as in a policy file. Its wildcards stand for nothing forced or destructive.
    pub pattern: String,
}

/// A grant that could be made.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GrantPattern {
    /// The one surface that it would cover.
    pub surface: String,
    /// A pattern, as in a policy file.
    pub pattern: String,
}

/// Grants, indexed. They override the asks of ordinary rules and of the fallback, and nothing else.
#[derive(Debug, Default)]
pub struct Grants {
    bash: Option<CommandGrants>,
    pub(crate) network: Option<NetworkRules>,
    outside: Option<CommandGrants>,
    others: HashMap<String, Index<Arc<Rule>>>,
    by_pattern: HashMap<GrantPattern, Arc<Rule>>,
}

/// What a grant must cover to override one ask.
pub(crate) enum GrantNeed<'a> {
    Command(&'a Command, PatternWidth),
    Outside(&'a Command, PatternWidth),
    Path { surface: &'a str, path: &'a str, is_directory: bool, width: PatternWidth },
    Mcp(&'a str),
    Skill(&'a str),
    Connection(&'a Connection),
    Tool(&'a str),
}

/// How far beyond the thing asked about a grant should reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PatternWidth {
    Usual,
    /// A rule such as `*.env` singles it out, so its neighbours are not offered.
    Narrow,
    /// A deny matches it too and only lost to the ask, so no wider grant overrides it.
    Exact,
}

impl Grants {
    /// Indexes `grants`.
    pub fn compile(grants: &[Grant]) -> Self {
        let mut by_surface: HashMap<String, Vec<Arc<Rule>>> = HashMap::new();
        for (order, Grant { id, surface, pattern }) in grants.iter().cloned().enumerate() {
            let rules = by_surface.entry(surface.clone()).or_default();
            let source = RuleRef { surface, pattern, origin: RuleOrigin::Grant { id } };
            rules.push(Arc::new(Rule::plain(order, Action::Allow, source)));
        }
        let keyed = |rule: &Arc<Rule>| {
            let RuleRef { surface, pattern, .. } = rule.source.clone();
            (GrantPattern { surface, pattern }, rule.clone())
        };
        let by_pattern = by_surface.values().flatten().map(keyed).collect();
        let bash = by_surface.remove("bash").map(CommandGrants::compile);
        let outside = by_surface.remove(OUTSIDE_SANDBOX).map(CommandGrants::compile);
        let network = by_surface.remove(NETWORK).map(NetworkRules::compile);
        let entry = |rule: Arc<Rule>| (paths::expand_home(&rule.source.pattern, ""), rule);
        let index =
            |(surface, rules): (String, Vec<_>)| (surface, rules.into_iter().map(entry).collect());
        Self {
            bash,
            outside,
            network,
            by_pattern,
            others: by_surface.into_iter().map(index).collect(),
        }
    }

    pub(crate) fn covering(&self, grant_need: &GrantNeed, home: &str) -> Option<&Rule> {
        match *grant_need {
            GrantNeed::Command(_, PatternWidth::Exact)
            | GrantNeed::Outside(_, PatternWidth::Exact)
            | GrantNeed::Path { width: PatternWidth::Exact, .. } => {
                self.by_pattern.get(&grant_need.offer(home)?).map(Arc::as_ref)
            }
            GrantNeed::Command(command, _) => self.bash.as_ref()?.covering(command, home),
            GrantNeed::Outside(command, _) => self.outside.as_ref()?.covering(command, home),
            GrantNeed::Path { surface, path, is_directory, .. } => {
                let spellings = [Some(path.to_owned()), paths::abbreviate_home(path, home)];
                spellings.into_iter().flatten().find_map(|path| {
                    let admits = |pattern: &str| places::admits(surface, pattern, &path);
                    let whole = || {
                        let path = format!("{path}/");
                        self.last(surface, &path, |pattern| places::admits(surface, pattern, &path))
                    };
                    self.last(surface, &path, admits).or_else(|| is_directory.then(whole)?)
                })
            }
            GrantNeed::Mcp(name) => {
                self.last("mcp", name, |pattern| names::admits_mcp(pattern, name))
            }
            GrantNeed::Skill(name) => self.last("skill", name, |_| true),
            GrantNeed::Connection(connection) if connection.is_private() => {
                self.network.as_ref()?.last_naming(&connection.endpoint)
            }
            GrantNeed::Connection(connection) => self.network.as_ref()?.last(&connection.endpoint),
            GrantNeed::Tool(name) => self.last(name, "*", |_| !names::runs_code(name)),
        }
    }

    /// The last grant on `surface` that matches `value`, and whose pattern `admits` accepts.
    fn last(&self, surface: &str, value: &str, admits: impl Fn(&str) -> bool) -> Option<&Rule> {
        let mut matching = self.others.get(surface)?.matching(value);
        matching.find(|rule| admits(&rule.source.pattern)).map(Arc::as_ref)
    }
}

/// `pattern` as it may be stored: a `*` stands for each secret in it.
pub fn without_secrets(surface: &str, pattern: &str) -> String {
    let mut pattern = pattern.trim();
    // Rules never see the assignments before a command, and their values are often secret.
    let is_command = matches!(surface, "bash" | OUTSIDE_SANDBOX);
    while let Some((first, rest)) = pattern.split_once(' ').filter(|_| is_command)
        && first.split_once('=').is_some_and(|(name, _)| {
            !name.is_empty()
                && name.bytes().all(|byte| byte == b'_' || byte.is_ascii_alphanumeric())
        })
        && !first.contains(['"', '\''])
    {
        pattern = rest.trim_start();
    }
    secret_text::replace(pattern, "*").into_owned()
}

/// Patterns have no escapes; `?` is the narrowest thing that matches a `*`.
fn literal(text: &str) -> String {
    text.replace('*', "?")
}
