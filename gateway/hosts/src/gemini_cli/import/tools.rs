//! One of Gemini CLI's rules, on the surfaces that evaluate its tools.

use super::regex::{self, Translation};
use super::{Entry, Names};
use crate::import::Loss;
use crate::import::draft::{self, Draft, Rule, commands, patterns};
use byleave_policy::Action;

/// Each tool with its surface, and the argument that a policy's patterns match.
const TOOLS: &[(&str, &str, &str)] = &[
    ("run_shell_command", "bash", "command"),
    ("read_file", "read", "file_path"),
    ("write_file", "write", "file_path"),
    ("replace", "edit", "file_path"),
    ("grep_search", "grep", "dir_path"),
    ("search_file_content", "grep", "dir_path"),
    ("glob", "find", "dir_path"),
    ("list_directory", "ls", "dir_path"),
    ("activate_skill", "skill", "name"),
    ("web_fetch", "web_fetch", ""),
    ("google_web_search", "web_search", ""),
    ("invoke_agent", "task", ""),
    ("write_todos", "todo", ""),
];
/// Tools that steer Gemini CLI itself, and touch nothing outside it.
const INTERNAL: &str = "ask_user enter_plan_mode exit_plan_mode update_topic complete_task \
    get_internal_docs list_background_processes read_background_output";
/// A subagent's name stands for the calls that start it.
const SUBAGENTS: &str = "codebase_investigator cli_help generalist browser_agent";
/// Keys that change nothing that a policy can say.
const INERT_KEYS: &str = "name description allowRedirection allow_redirection \
    allowCommandSubstitution allow_command_substitution";
/// An allow for the whole shell does not cover these.
const DANGEROUS: &[&str] = &["rm -f *", "rm -rf *", "rm -fr *", "ln -s *"];

/// A rule on its way into a draft.
struct Adding<'a> {
    draft: &'a mut Draft,
    rule: Rule,
    /// Whether it applies in Gemini CLI whenever its patterns match.
    is_exact: bool,
}

/// Adds what can be said of a rule, and names what could not.
pub(super) fn add(draft: &mut Draft, entry: &Entry) -> Vec<Loss> {
    let rule = Rule::new("*", entry.action()).because(entry.deny_message.as_deref());
    let mut adding = Adding { draft, rule, is_exact: true };
    let mut losses = Vec::new();
    if !entry.modes.is_empty() && entry.modes.iter().all(|mode| mode == "plan") {
        return vec![Loss::LeftOut("a policy has no modes, and this is for plan mode only")];
    }
    if let Some(why) = unsupported_condition(entry) {
        if adding.rule.action == Action::Allow {
            return vec![Loss::LeftOut(why)];
        }
        // With nobody to ask, an ask is denied.
        if entry.interactive == Some(false) {
            adding.rule.action = Action::Ask;
        }
        adding.is_exact = false;
        let to = format!("{} in every case", adding.rule.action);
        losses.push(Loss::Widened { to, why });
    }
    let any = ["*".to_owned()];
    for name in entry.tool_name.as_ref().map_or(&any[..], Names::all) {
        losses.extend(adding.tool(name, entry).err());
    }
    losses
}

fn unsupported_condition(entry: &Entry) -> Option<&'static str> {
    let is_inert = |key: &String| INERT_KEYS.split(' ').any(|inert| inert == key);
    if !entry.modes.is_empty() && !entry.modes.iter().any(|mode| mode == "default") {
        Some("a policy has no modes")
    } else if entry.interactive.is_some() {
        Some("a policy does not know whether a session is interactive")
    } else if entry.tool_annotations.is_some() {
        Some("a policy does not see a tool's annotations")
    } else if !entry.others.keys().all(is_inert) {
        Some("it has a key that is not known")
    } else {
        None
    }
}

impl Adding<'_> {
    fn tool(&mut self, name: &str, entry: &Entry) -> Result<(), Loss> {
        let prefixes = entry.command_prefix.as_ref().map(Names::all);
        let by_command =
            entry.command_regex.as_ref().map(|regex| format!("\"command\":\"(?:{regex})"));
        let is_shell = matches!(name, "run_shell_command" | "*") && entry.mcp_name.is_none();
        match (prefixes, by_command, entry.args_pattern.as_deref()) {
            (Some(_), ..) | (_, Some(_), _) if !is_shell => {
                Err(Loss::LeftOut("only run_shell_command has a command to match"))
            }
            (Some(prefixes), ..) => {
                let each: Vec<_> = prefixes.iter().map(|prefix| self.prefix(prefix)).collect();
                each.into_iter().collect()
            }
            (_, Some(regex), _) => self.by_argument("bash", "command", &regex),
            (.., Some(regex)) => self.by_arguments(name, entry.mcp_name.as_deref(), regex),
            _ => self.whole(name, entry.mcp_name.as_deref()),
        }
    }

    fn prefix(&mut self, prefix: &str) -> Result<(), Loss> {
        if self.rule.action == Action::Allow && prefix.contains(['*', '?']) {
            return Err(Loss::LeftOut("its literal ? or * would be a wildcard here"));
        } else if self.rule.action == Action::Allow
            && (prefix.is_empty() || prefix.trim() != prefix)
        {
            return Err(Loss::LeftOut("a prefix must be whole words, with no space at its ends"));
        }
        self.put("bash", &format!("{prefix} *"))
    }

    fn by_arguments(&mut self, name: &str, server: Option<&str>, regex: &str) -> Result<(), Loss> {
        let matched = TOOLS.iter().filter(|(tool, _, argument)| {
            server.is_none() && !argument.is_empty() && (name == *tool || name == "*")
        });
        // A pattern that names an argument matches only the tools that have it.
        let named =
            matched.clone().filter(|(.., argument)| regex.contains(&format!("\"{argument}\"")));
        let names_one = named.clone().count() > 0;
        let tools: Vec<_> = if names_one { named.collect() } else { matched.collect() };
        if tools.is_empty() {
            let why = "a policy does not see this tool's arguments";
            if self.rule.action == Action::Allow {
                return Err(Loss::LeftOut(why));
            }
            self.is_exact = false;
            self.whole(name, server)?;
            return Err(Loss::Widened { to: format!("all of `{name}`"), why });
        }
        let each =
            tools.iter().map(|(_, surface, argument)| self.by_argument(surface, argument, regex));
        let carried = each.collect::<Vec<_>>().into_iter().collect();
        let writers = tools.iter().filter(|(_, surface, _)| matches!(*surface, "write" | "edit"));
        let writers = Vec::from_iter(writers.map(|(_, surface, _)| *surface));
        if names_one || writers.is_empty() || self.rule.action == Action::Allow {
            return carried;
        }
        writers.iter().for_each(|surface| self.draft.tighten(surface, Rule::new("*", Action::Ask)));
        Err(Loss::Widened {
            to: format!("an ask on every `{}`", writers.join("` and `")),
            why: "it may match what is written, which a policy does not see",
        })
    }

    fn by_argument(&mut self, surface: &str, argument: &str, regex: &str) -> Result<(), Loss> {
        const WHY: &str =
            "a policy matches one argument with * and ?, not with a regular expression";
        let Translation { patterns: found, is_exact } = regex::translate(regex, argument)
            .ok_or(Loss::LeftOut("its regular expression is not valid"))?;
        if !is_exact && self.rule.action == Action::Allow {
            return Err(Loss::LeftOut(WHY));
        }
        self.is_exact &= is_exact;
        let mut carried = Ok(());
        for pattern in &found {
            let is_relative = argument.ends_with("_path") && !pattern.starts_with('/');
            // The model writes a path either way, so a deny that starts open stays open.
            let stays_open = pattern.starts_with('*') && self.rule.action != Action::Allow;
            let spelt = match is_relative && !stays_open {
                true => patterns::from_project(pattern),
                false => vec![pattern.clone()],
            };
            for pattern in spelt {
                carried = carried.and(self.put(surface, &pattern));
            }
        }
        let to = format!("{surface} `{}`", found.join("`, `"));
        carried.and(if is_exact { Ok(()) } else { Err(Loss::Widened { to, why: WHY }) })
    }

    fn whole(&mut self, name: &str, server: Option<&str>) -> Result<(), Loss> {
        let listed = |names: &str| names.split(' ').any(|listed| listed == name);
        let known = TOOLS.iter().find(|(tool, ..)| *tool == name);
        let is_allow = self.rule.action == Action::Allow;
        match (server, known, name.strip_prefix("mcp_")) {
            (Some("*"), ..) if name == "*" => self.put("mcp", "*"),
            (Some(server), ..) if name == "*" || !name.contains('*') => {
                self.put("mcp", &format!("{server}:{name}"))
            }
            (_, _, Some("*")) => self.put("mcp", "*"),
            // Gemini CLI takes any other `*` literally.
            _ if is_allow && name != "*" && name.trim_end_matches("_*").contains('*') => {
                Err(Loss::LeftOut("Gemini CLI matches no tool with such a wildcard"))
            }
            (Some(server), ..) => self.put("mcp", &format!("{server}:{name}")),
            (_, _, Some(rest)) => {
                let server_wide = rest.strip_suffix("_*").map(|server| format!("{server}:*"));
                let mut spelt = Draft::default();
                spelt.push_mcp(rest, &self.rule);
                let each = spelt.get("mcp").iter().map(|rule| rule.pattern.clone());
                let each: Vec<_> = server_wide.map_or_else(|| each.collect(), |one| vec![one]);
                each.iter().try_for_each(|pattern| self.put("mcp", pattern))
            }
            (_, Some((_, surface, _)), _) => self.put(surface, "*"),
            _ if name == "*" && self.is_exact => {
                self.draft.push_everywhere(&self.rule);
                ["bash", "write"].iter().try_for_each(|surface| self.put(surface, "*"))
            }
            _ if name == "*" => {
                let others = self.draft.names().into_iter().filter(|name| !draft::is_reserved(name));
                let all = draft::TOOLS.iter().map(|tool| (*tool).to_owned()).chain(others);
                let all: Vec<_> = all.chain([draft::FALLBACK.to_owned()]).collect();
                all.iter().try_for_each(|surface| self.put(surface, "*"))
            }
            _ if listed(INTERNAL) || name.starts_with("tracker_") => match is_allow {
                true => Ok(()),
                false => Err(Loss::LeftOut("it steers only Gemini CLI itself, which goes on applying it")),
            },
            _ if listed(SUBAGENTS) && is_allow => Err(Loss::LeftOut("subagents are allowed all together or not at all")),
            _ if listed(SUBAGENTS) => {
                self.is_exact = false;
                self.put("task", "*").and(Err(Loss::whole_tool("task")))
            }
            _ if name.is_empty() || draft::is_reserved(name) => {
                Err(Loss::LeftOut("Gemini CLI has no tool of that name"))
            }
            _ if is_allow || name == "read_many_files" => self.put(name, "*"),
            _ => self.put(name, "*").and(Err(Loss::LeftOut(
                "if it names a subagent, only Gemini CLI itself applies it; a tool of that name is held",
            ))),
        }
    }

    fn put(&mut self, surface: &str, pattern: &str) -> Result<(), Loss> {
        let rule = self.rule.on(pattern);
        let mut spelt = Draft::default();
        let carried = match surface {
            "bash" => commands::add(&mut spelt, &rule),
            _ => {
                spelt.push(surface, rule.clone());
                Ok(())
            }
        };
        // A write meets `path_write` too, which otherwise asks.
        if matches!(surface, "write" | "edit") && rule.action == Action::Allow {
            spelt.push("path_write", rule.clone());
        }
        if surface == "bash" && rule.action == Action::Allow && rule.is_catch_all() {
            spelt.add(&["bash"], &[DANGEROUS, commands::FIND_ACTIONS].concat(), Action::Ask);
        }
        for (surface, rules) in spelt.iter() {
            for rule in rules.iter().cloned() {
                match self.is_exact && carried.is_ok() {
                    true => self.draft.push(surface, rule),
                    false => self.draft.tighten(surface, rule),
                }
            }
        }
        carried
    }
}
