//! OpenCode's `permission`, its older `tools`, and both again for each agent.
//!
//! As here, the last match wins. But OpenCode allows what no rule names, its `"*"` is a rule like
//! any other, and its `edit` covers every tool that changes a file.

pub(super) mod format;
mod tools;

use crate::import::draft::{FALLBACK, OUTSIDE, Rule};
use crate::import::front_matter::FrontMatter;
use crate::import::{Conversion, Error, Note};
use byleave_policy::Action;
use byleave_policy::syntax::json::{self, Fault, Field};

/// One config file, or one agent in it.
#[derive(Debug, Clone, Default)]
struct Config {
    /// The agent whose rules these are.
    agent: Option<String>,
    is_subagent: bool,
    /// OpenCode merges the files of one scope in this order.
    rank: (bool, bool, bool),
    tools: Permissions,
    permission: Permissions,
    agents: Vec<Config>,
}

/// The rules for each permission, in the order of their keys.
#[derive(Debug, Clone, Default)]
struct Permissions(Vec<Permission>);

#[derive(Debug, Clone)]
struct Permission {
    name: String,
    /// Written as one action, which replaces an earlier file's patterns.
    bare: bool,
    rules: Vec<Rule>,
}

impl Config {
    pub fn read(text: &str, path: &str) -> Result<Self, Error> {
        let rank =
            (path.contains("/.opencode/"), !path.ends_with("/config.json"), path.ends_with('c'));
        Ok(json::read(text.as_bytes(), |top| Self::of(top, None, rank))?)
    }

    /// An agent's Markdown file, if it has rules.
    pub fn of_agent(front: &FrontMatter, path: &str) -> Result<Option<Self>, Error> {
        const KEYS: &[&str] = &["permission", "tools", "mode"];
        let Some(json) = front.to_json(KEYS)? else { return Ok(None) };
        let name = byleave_policy::syntax::paths::basename(path).trim_end_matches(".md");
        let config =
            json::read(json.as_bytes(), |top| Self::of(top, Some(name), (true, true, true)));
        Ok(Some(config.map_err(|error| front.locate(KEYS, error))?).filter(Self::has_rules))
    }

    fn of(object: Field, agent: Option<&str>, rank: (bool, bool, bool)) -> Result<Self, Fault> {
        let mut config = Self { agent: agent.map(str::to_owned), rank, ..Self::default() };
        config.is_subagent = matches!(agent, Some("general" | "explore"));
        for field in object.members()? {
            match (field.key, agent) {
                ("permission", _) => config.permission = Permissions::read(field)?,
                ("tools", _) => config.tools = Permissions::of_tools(field)?,
                ("permissions", _) => {
                    let hint = "write the rules under `permission`, as OpenCode 1 reads them";
                    return Err(field.fault("OpenCode 2's `permissions` are not read", hint));
                }
                ("mode", Some(_)) => config.is_subagent = field.string().ok() == Some("subagent"),
                ("agent" | "agents" | "mode", None) => {
                    for one in field.members()? {
                        config.agents.push(Self::of(one, Some(one.key), rank)?);
                    }
                }
                _ => {}
            }
        }
        Ok(config)
    }

    fn has_rules(&self) -> bool {
        !(self.tools.0.is_empty() && self.permission.0.is_empty())
    }

    pub fn agents(&self) -> impl Iterator<Item = (String, Self)> {
        let ruled = self.agents.iter().filter(|agent| agent.has_rules());
        ruled.filter_map(|agent| Some((agent.agent.clone()?, agent.clone())))
    }
}

impl Permissions {
    fn read(field: Field) -> Result<Self, Fault> {
        if field.string().is_ok() {
            return Ok(Self(vec![Permission::whole("*", action(field)?)]));
        }
        let one = |field: Field| match field.string() {
            Ok(_) => Ok(Permission::whole(field.key, action(field)?)),
            Err(_) => {
                let rule = |entry: Field| Ok(Rule::new(entry.key, action(entry)?));
                let rules = field.members()?.into_iter().map(rule).collect::<Result<_, _>>()?;
                Ok(Permission { name: field.key.to_owned(), bare: false, rules })
            }
        };
        field.members()?.into_iter().map(one).collect::<Result<_, _>>().map(Self)
    }

    fn of_tools(field: Field) -> Result<Self, Fault> {
        let mut all = Self::default();
        for tool in field.members()? {
            // Front matter gives every value as a string.
            let is_on = tool
                .boolean()
                .or_else(|_| tool.one_of(&["true", "false"]).map(|is| is == "true"))?;
            let name = if matches!(tool.key, "write" | "patch") { "edit" } else { tool.key };
            let action = if is_on { Action::Allow } else { Action::Deny };
            all.merge(&Self(vec![Permission::whole(name, action)]));
        }
        Ok(all)
    }

    /// A repeated key takes the later value and keeps its place.
    fn merge(&mut self, later: &Self) {
        for new in &later.0 {
            match self.0.iter_mut().find(|old| old.name == new.name) {
                Some(old) if old.bare || new.bare => old.clone_from(new),
                Some(old) => {
                    for rule in &new.rules {
                        match old.rules.iter_mut().find(|old| old.pattern == rule.pattern) {
                            Some(old) => old.action = rule.action,
                            None => old.rules.push(rule.clone()),
                        }
                    }
                }
                None => self.0.push(new.clone()),
            }
        }
    }

    /// The rules of `configs` together. Those of `tools` come before those of `permission`.
    fn merged<'a>(configs: impl Iterator<Item = &'a &'a Config>) -> Self {
        let (mut tools, mut permission) = (Self::default(), Self::default());
        for config in configs {
            tools.merge(&config.tools);
            permission.merge(&config.permission);
        }
        tools.merge(&permission);
        tools
    }

    /// What a built-in agent may not do unless a rule of the user's says so.
    fn built_in(agent: &str) -> Self {
        let (denied, allowed) = match agent {
            "plan" => ("edit", ""),
            "explore" => ("*", "grep glob list bash webfetch websearch read"),
            _ => return Self::default(),
        };
        let allowed = allowed.split_whitespace().map(|name| Permission::whole(name, Action::Allow));
        let outside = (denied == "*").then(|| Permission::whole("external_directory", Action::Ask));
        let denied = [Permission::whole(denied, Action::Deny)].into_iter();
        Self(denied.chain(allowed).chain(outside).collect())
    }
}

impl Permission {
    fn whole(name: &str, action: Action) -> Self {
        Self { name: name.to_owned(), bare: true, rules: vec![Rule::new("*", action)] }
    }
}

fn action(field: Field) -> Result<Action, Fault> {
    Ok(match field.one_of(&["allow", "ask", "deny"])? {
        "allow" => Action::Allow,
        "ask" => Action::Ask,
        _ => Action::Deny,
    })
}

fn convert(wider: &[&Config], own: &[&Config]) -> Conversion {
    let mut conversion = Conversion::default();
    conversion.defaults.add(&[FALLBACK], &["*"], Action::Allow);
    conversion.defaults.add(OUTSIDE, &["*"], Action::Ask);
    for rule in [
        Rule::implied("*.env"),
        Rule::implied("*.env.*"),
        Rule::new("*.env.example", Action::Allow),
    ] {
        conversion.defaults.push("read", rule);
    }

    let mut own = own.to_vec();
    own.sort_by_key(|config| config.rank);
    let of = |agent: Option<&str>| {
        let configs = wider.iter().chain(&own);
        Permissions::merged(configs.filter(|config| config.agent.as_deref() == agent))
    };
    // The rules for all agents are in the wider scopes already, which an agent's own follow.
    let lists = match own.iter().find_map(|config| config.agent.as_deref()) {
        Some(agent) if own.iter().all(|config| config.agent.is_some()) => {
            if !wider
                .iter()
                .chain(&own)
                .any(|config| config.is_subagent && config.agent.as_deref() == Some(agent))
            {
                let message = "these rules hold here while it runs as a subagent; when it is the \
                    session's own agent, only OpenCode itself applies them";
                conversion.notes.push(Note::new(format!("agent {agent}"), message));
            }
            match Permissions::built_in(agent) {
                none if none.0.is_empty() => vec![of(Some(agent))],
                built_in => vec![built_in, of(None), of(Some(agent))],
            }
        }
        _ => vec![of(None)],
    };
    for Permission { name, rules, .. } in lists.iter().flat_map(|list| &list.0) {
        let is_own = own
            .iter()
            .flat_map(|config| config.tools.0.iter().chain(&config.permission.0))
            .any(|one| one.name == *name);
        for rule in rules {
            let carried = tools::add(&mut conversion.rules, name, rule);
            let pattern =
                if rule.is_catch_all() { String::new() } else { format!(" `{}`", rule.pattern) };
            if is_own {
                conversion.note(format!("{} {name}{pattern}", rule.action), carried);
            }
        }
    }
    tools::hold_commands_to_edits(&mut conversion.rules);
    conversion
}
