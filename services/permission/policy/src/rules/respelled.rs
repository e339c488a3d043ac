//! MCP denies and asks, for the names that hosts make of a server's and a tool's own.
//!
//! pi and Codex write `_` for all but letters and digits; Claude Code and OpenCode also keep `-`.
//! That cannot be undone, so patterns and names are both reduced to what no host changes.

use std::sync::Arc;

use super::{Index, Rule};
use crate::findings::{McpName, McpTarget};
use crate::{Action, wildcard};

/// The rules of the `mcp` surface, or those of surfaces such as `mcp__server__*`.
#[derive(Debug)]
pub(crate) struct Respelled {
    index: Index<Arc<Rule>>,
    /// Each deny and ask with its reduced pattern, for names of which only a part is known.
    strict: Vec<(String, Arc<Rule>)>,
}

impl Respelled {
    /// Both kinds, from every rule with its surface.
    pub fn compile(all: &[(String, Arc<Rule>)]) -> [Self; 2] {
        let on_mcp = all.iter().filter(|(surface, _)| wildcard::matches(surface, "mcp"));
        let surfaces = all.iter().filter(|(_, rule)| wildcard::matches(&rule.source.pattern, "*"));
        let surfaces = surfaces.filter_map(|(surface, rule)| {
            Some((surface.strip_prefix("mcp__")?.replacen("__", ":", 1), rule))
        });
        [Self::of(on_mcp.map(|(_, rule)| (rule.source.pattern.clone(), rule))), Self::of(surfaces)]
    }

    fn of<'a>(patterns: impl Iterator<Item = (String, &'a Arc<Rule>)>) -> Self {
        let mut entries = Vec::new();
        for (pattern, rule) in patterns {
            let pattern = match pattern.strip_prefix("mcp__") {
                Some(name) => name.replacen("__", ":", 1),
                None => pattern,
            };
            let (server, tool) = pattern.rsplit_once(':').unzip();
            let qualified = server.zip(tool).map(|(server, tool)| qualify(server, tool));
            // A plugin's server has colons in its own name.
            let whole = server.is_none_or(|server| server.contains(':')).then(|| reduce(&pattern));
            entries.extend(qualified.into_iter().chain(whole).map(|it| (it, rule.clone())));
        }
        let strict = entries.iter().filter(|(_, rule)| rule.action != Action::Allow);
        Self { strict: strict.cloned().collect(), index: entries.into_iter().collect() }
    }

    /// The strictest deny or ask that may mean `target`, unless `exact` names it later.
    pub fn objection(&self, target: &McpTarget, exact: Option<&Rule>) -> Option<&Rule> {
        if self.strict.is_empty() {
            return None;
        }
        let rules = target.readings.iter().filter_map(|name| self.last(name));
        let later = rules.filter(|rule| exact.is_none_or(|exact| rule.order > exact.order));
        later.filter(|rule| rule.action != Action::Allow).max_by_key(|rule| rule.action)
    }

    fn last(&self, name: &McpName) -> Option<&Rule> {
        let last_strict = |fits: &dyn Fn(&str) -> bool| {
            self.strict.iter().rfind(|(pattern, _)| fits(pattern)).map(|(_, rule)| rule)
        };
        let rule = match name {
            McpName::Alone(name) => self.index.last(&reduce(name)),
            McpName::Tool { server, tool } => {
                // `github-*` means other servers, and not `github_search`.
                let joined = reduce(&format!("{server}_{tool}"));
                let joined = self
                    .index
                    .matching(&joined)
                    .filter(|rule| rule.source.pattern.contains('_'))
                    .take(1);
                let names = [qualify(server, tool), reduce(server), reduce(tool)];
                let named = names.iter().filter_map(|name| self.index.last(name));
                named.chain(joined).max_by_key(|rule| rule.order)
            }
            McpName::Cut { server, start } => {
                let starts =
                    [qualify(server, start), reduce(&format!("{server}_{start}")), reduce(start)];
                let starts = Vec::from_iter(starts.iter().filter(|start| !start.is_empty()));
                last_strict(&|pattern| starts.iter().any(|start| pattern.starts_with(*start)))
            }
            McpName::AnyServer => {
                last_strict(&|pattern| pattern.ends_with(":*") || !pattern.contains([':', '*']))
            }
        };
        rule.map(Arc::as_ref)
    }
}

fn qualify(server: &str, tool: &str) -> String {
    format!("{}:{}", reduce(server), reduce(tool))
}

/// `text` with one `_` for each run of characters that are not letters, digits or wildcards.
fn reduce(text: &str) -> String {
    let mut reduced = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii_alphanumeric() || matches!(c, '*' | '?') {
            reduced.push(c);
        } else if !reduced.ends_with('_') {
            reduced.push('_');
        }
    }
    reduced
}
