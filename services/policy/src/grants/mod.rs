//! Remembered approvals: which asks they cover, and which to offer.

mod offer;

use std::collections::HashMap;
use std::sync::Arc;

use crate::analysis::Command;
use crate::rules::{CommandRules, Index, Rule};
use crate::{Action, RuleRef, paths, record};

/// A remembered approval.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    /// Verdicts repeat it, as the scope `grant:<id>`.
    pub id: String,
    /// The one surface that it covers.
    pub surface: String,
    /// A pattern, as in a policy file.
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

/// Grants, indexed. They lift the asks of ordinary rules and of the fallback, and nothing else.
#[derive(Debug, Default)]
pub struct Grants {
    bash: Option<CommandRules>,
    others: HashMap<String, Index<Arc<Rule>>>,
    by_pattern: HashMap<GrantPattern, Arc<Rule>>,
}

/// What a grant must cover to lift one ask.
pub(crate) enum Wish<'a> {
    Command(&'a Command, Breadth),
    Path { surface: &'a str, path: &'a str, is_directory: bool, breadth: Breadth },
    Mcp(&'a str),
    Skill(&'a str),
    Tool(&'a str),
}

/// How far beyond the thing asked about a grant should reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Breadth {
    Usual,
    /// A rule such as `*.env` singles it out, so its neighbours are not offered.
    Narrow,
    /// A deny matches it too and only lost to the ask, so no wider grant lifts it.
    Exact,
}

impl Grants {
    /// Indexes `grants`.
    pub fn compile(grants: &[Grant]) -> Self {
        let mut by_surface: HashMap<String, Vec<Arc<Rule>>> = HashMap::new();
        for (order, Grant { id, surface, pattern }) in grants.iter().cloned().enumerate() {
            let rules = by_surface.entry(surface.clone()).or_default();
            let source = RuleRef { surface, pattern, scope: format!("grant:{id}"), version: 0 };
            rules.push(Arc::new(Rule { order, action: Action::Allow, reason: None, source }));
        }
        let keyed = |rule: &Arc<Rule>| {
            let RuleRef { surface, pattern, .. } = rule.source.clone();
            (GrantPattern { surface, pattern }, rule.clone())
        };
        let by_pattern = by_surface.values().flatten().map(keyed).collect();
        let bash = by_surface.remove("bash").map(|rules| CommandRules::compile(rules.iter()));
        let entry = |rule: Arc<Rule>| (paths::expand_home(&rule.source.pattern, ""), rule);
        let index =
            |(surface, rules): (String, Vec<_>)| (surface, rules.into_iter().map(entry).collect());
        Self { bash, by_pattern, others: by_surface.into_iter().map(index).collect() }
    }

    pub(crate) fn covering(&self, wish: &Wish, home: &str) -> Option<&Rule> {
        let last =
            |surface: &str, value: &str| self.others.get(surface)?.last(value).map(Arc::as_ref);
        match *wish {
            Wish::Command(_, Breadth::Exact) | Wish::Path { breadth: Breadth::Exact, .. } => {
                self.by_pattern.get(&wish.offer(home)?).map(Arc::as_ref)
            }
            Wish::Command(command, _) => self.bash.as_ref()?.decide(command, home, Action::Ask),
            Wish::Path { surface, path, is_directory, .. } => {
                let spellings = [Some(path.to_owned()), paths::abbreviate_home(path, home)];
                spellings.into_iter().flatten().find_map(|path| {
                    last(surface, &path)
                        .or_else(|| last(surface, &(path + "/")).filter(|_| is_directory))
                })
            }
            Wish::Mcp(name) => last("mcp", name),
            Wish::Skill(name) => last("skill", name),
            Wish::Tool(name) => last(name, "*"),
        }
    }
}

/// `pattern` as it may be stored: a `*` stands for each secret in it.
pub fn without_secrets(surface: &str, pattern: &str) -> String {
    let mut pattern = pattern.trim();
    // Rules never see the assignments before a command, and their values are often secret.
    while let Some((first, rest)) = pattern.split_once(' ').filter(|_| surface == "bash")
        && first.split_once('=').is_some_and(|(name, _)| {
            name.bytes().all(|byte| byte == b'_' || byte.is_ascii_alphanumeric())
        })
        && !first.contains(['"', '\''])
    {
        pattern = rest.trim_start();
    }
    record::secrets::replace(pattern, "*").into_owned()
}
