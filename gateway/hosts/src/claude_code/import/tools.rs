//! One rule, `Tool` or `Tool(specifier)`, on the surfaces that evaluate that tool.

use super::files::{EDITS, PathAllow};
use super::{domains, globs};
use crate::import::Loss;
use crate::import::draft::{self, Draft, Rule, commands, patterns};
use byleave_policy::Action;
use byleave_policy::syntax::wildcard;

/// The tools that are evaluated together as `todo`.
const BOOKKEEPING: &str = "AskUserQuestion BashOutput EnterPlanMode ExitPlanMode KillShell \
    ListAgents ReportFindings TaskCreate TaskGet TaskList TaskOutput \
    TaskStop TaskUpdate TodoWrite ToolSearch";
const SURFACES: &[(&str, &[&str])] = &[
    ("Bash", &["bash"]),
    ("Read", &["read", "grep", "find", "ls"]),
    ("Grep", &["grep"]),
    ("Glob", &["find"]),
    ("LS", &["ls"]),
    ("Edit", EDITS),
    ("Write", &["write", "path_write"]),
    ("Skill", &["skill"]),
    ("WebFetch", &["web_fetch"]),
    ("WebSearch", &["web_search"]),
    ("Agent", &["task"]),
    ("Task", &["task"]),
    ("TodoWrite", &["todo"]),
];
/// Tools that share a surface with others, which allowing them must not open.
const SHARING: &[(&str, &[&str])] = &[
    ("PowerShell", &["bash"]),
    ("Monitor", &["bash"]),
    ("MultiEdit", &["edit"]),
    ("NotebookEdit", &["notebook_edit"]),
];
const DOMAIN: &str = "domain:";
/// The inputs that `Tool(name:value)` can name, for tools that also have a specifier of their own.
const PARAMETERS: &str = "run_in_background dangerouslyDisableSandbox timeout timeout_ms \
    description persistent command file_path offset limit pages replace_all args";

/// Adds an allow to `draft`, or to `paths` if it is on a path.
pub(super) fn allow(
    draft: &mut Draft,
    paths: &mut Vec<PathAllow>,
    rule: &str,
    root: &str,
) -> Result<(), Loss> {
    if rule.contains('(') && !rule.trim().ends_with(')') {
        return Err(Loss::LeftOut("it has no closing bracket"));
    }
    match parts(rule)? {
        (tool, None) if tool.starts_with("mcp__") => {
            let pattern = mcp(tool);
            if pattern.contains('?')
                || pattern.split(':').next().is_some_and(|server| server.contains('*'))
            {
                return Err(Loss::LeftOut("an allow must name its server"));
            }
            draft.add(&["mcp"], &[pattern], Action::Allow);
        }
        (tool, None) => return allow_whole(draft, tool),
        ("Bash", Some(command)) => {
            if command.contains('?') || command.contains("\\*") {
                return Err(Loss::LeftOut("its literal ? or * would be a wildcard here"));
            }
            let pattern = command_pattern(command);
            // There, a final ` *` is optional only when it is the one wildcard.
            let pattern = match pattern.strip_suffix(" *") {
                Some(stem) if stem.contains('*') => format!("{stem} ?*"),
                _ => pattern,
            };
            return commands::add(draft, &Rule::new(pattern, Action::Allow));
        }
        ("Read" | "Edit", Some(path)) if path.starts_with('!') => {
            return Err(Loss::LeftOut("patterns cannot be negated"));
        }
        (tool @ ("Read" | "Edit"), Some(path)) => {
            let allowed = globs::allowing(path, root)?;
            let is_free =
                tool == "Read" && allowed.patterns.iter().all(|one| one.starts_with("./"));
            let bound = allowed.excess.first().filter(|_| !is_free).map(|excess| {
                Loss::Stricter(format!("`*` crosses directories, so `{excess}` is made to ask"))
            });
            paths.push(PathAllow { edits: tool == "Edit", allowed });
            return bound.map_or(Ok(()), Err);
        }
        ("Skill", Some(specifier)) => match skill(specifier) {
            (names, true) => draft.add(&["skill"], &names, Action::Allow),
            _ => return Err(Loss::LeftOut("a skill is allowed with any arguments or not at all")),
        },
        ("WebFetch", Some(specifier)) => {
            let domain =
                specifier.strip_prefix(DOMAIN).ok_or(Loss::LeftOut("it names no domain"))?;
            return domains::add(draft, domain, Action::Allow);
        }
        ("Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep" | "LS", Some(_)) => {
            return Err(Loss::LeftOut("Claude Code reads paths only in Read and Edit rules"));
        }
        _ => return Err(Loss::LeftOut("this tool is allowed as a whole or not at all")),
    }
    Ok(())
}

fn allow_whole(draft: &mut Draft, tool: &str) -> Result<(), Loss> {
    let surfaces = listed(SURFACES, tool);
    // Only Claude Code's own names start with a capital; `bash` would open a surface.
    let is_own = tool.starts_with(char::is_uppercase) && tool.chars().all(char::is_alphanumeric);
    if surfaces.is_none() && shared(tool).is_some() {
        return Err(Loss::LeftOut("it is evaluated together with other tools"));
    } else if !is_own {
        return Err(Loss::LeftOut("it is not the name of a tool"));
    }
    draft.add(surfaces.unwrap_or(&[tool]), &["*"], Action::Allow);
    let outside = "files outside the project still ask, until `additionalDirectories` names them";
    match tool {
        "Read" => Err(Loss::Stricter(outside.to_owned())),
        "Edit" | "Write" => Err(Loss::Stricter(format!(
            "{outside}; inside it, the other ways to write a file, which can do no more, are allowed too"
        ))),
        _ => Ok(()),
    }
}

/// In Claude Code only an exact rule, or one for all of Bash, allows `find -delete` and the like.
pub(super) fn keep_find_asking(allowed: &mut Draft) {
    let rules = allowed.get("bash").to_vec();
    let is_find = |rule: &Rule| patterns::overlap("bash", &rule.pattern, "find *");
    let (open, exact): (Vec<_>, Vec<_>) =
        rules.into_iter().filter(is_find).partition(|rule| rule.pattern.contains('*'));
    if !open.is_empty() && allowed.catch_all("bash").is_none() {
        allowed.bound(&["bash"], commands::FIND_ACTIONS);
        exact.into_iter().for_each(|rule| allowed.push("bash", rule));
    }
}

/// Adds a deny or ask.
pub(super) fn restrict(
    draft: &mut Draft,
    rule: &str,
    action: Action,
    root: &str,
) -> Result<(), Loss> {
    let (tool, specifier) = parts(rule)?;
    match (tool, specifier) {
        _ if tool.starts_with("mcp__") => {
            draft.add(&["mcp"], &[mcp(tool)], action);
            return specifier.map_or(Ok(()), |_| Err(Loss::whole_tool(&mcp(tool))));
        }
        _ if tool.contains('*') => {
            by_wildcard(draft, tool, action);
            return specifier.map_or(Ok(()), |_| Err(Loss::whole_tool(tool)));
        }
        ("Bash" | "PowerShell" | "Monitor" | "Read" | "Edit" | "Write" | "Skill", Some(text))
            if names_a_parameter(text) =>
        {
            return Err(Loss::LeftOut(
                "a policy cannot match a tool's parameters, so only Claude Code itself applies it",
            ));
        }
        ("Bash" | "PowerShell" | "Monitor", Some(command)) => {
            let pattern = command_pattern(command).replace("\\*", "*");
            return commands::add(draft, &Rule::new(pattern, action));
        }
        ("Read" | "Edit", Some(path)) if path.starts_with('!') => {
            return Err(Loss::LeftOut("patterns cannot be negated, so the exception is not made"));
        }
        // A file that may not be read may not be written either.
        ("Read", Some(path)) if action == Action::Deny => {
            draft.add(&["path_read", "write", "edit"], &globs::restricting(path, root), action);
        }
        ("Read" | "Grep" | "Glob" | "LS", Some(path)) => {
            draft.add(&["path_read"], &globs::restricting(path, root), action);
        }
        ("Edit" | "Write" | "MultiEdit" | "NotebookEdit", Some(path)) => {
            draft.add(&["path_write"], &globs::restricting(path, root), action);
        }
        ("Skill", Some(specifier)) => {
            let (names, is_whole) = skill(specifier);
            draft.add(&["skill"], &names, action);
            if !is_whole {
                return Err(Loss::whole_tool(&names.join(", ")));
            }
        }
        ("WebFetch", Some(specifier)) if specifier.starts_with(DOMAIN) => {
            return domains::add(draft, specifier.trim_start_matches(DOMAIN), action);
        }
        ("Write", None) => draft.add(&["write"], &["*"], action),
        // A deny on these already holds for a command that surely writes.
        ("Edit", None) if action == Action::Deny => {
            draft.add(&["write", "edit"], &["*"], action);
            let why = "writing a file anew would get around it";
            return Err(Loss::Widened { to: "all of `write` too".to_owned(), why });
        }
        _ => {
            let (own, name) = (listed(SURFACES, tool), [tool]);
            let surfaces = own.or(shared(tool)).unwrap_or(&name);
            if surfaces == name && draft::is_reserved(tool) {
                return Err(Loss::LeftOut("Claude Code has no tool of that name"));
            }
            draft.add(surfaces, &["*"], action);
            let with_others = surfaces == ["todo"] || (own.is_none() && surfaces != name);
            if specifier.is_some() || (with_others && tool != "NotebookEdit") {
                return Err(Loss::whole_tool(&surfaces.join(", ")));
            }
        }
    }
    Ok(())
}

/// The tool, and its specifier unless that matches everything.
fn parts(rule: &str) -> Result<(&str, Option<&str>), Loss> {
    let (tool, rest) = rule.trim().split_once('(').unwrap_or((rule.trim(), ""));
    let specifier = rest.strip_suffix(')').unwrap_or(rest).trim();
    match tool.trim() {
        "" => Err(Loss::LeftOut("it names no tool")),
        tool => Ok((tool, Some(specifier).filter(|text| !matches!(*text, "" | "*" | "domain:*")))),
    }
}

fn names_a_parameter(specifier: &str) -> bool {
    // These two are also programs, and `:*` is also the older way to write a prefix.
    !matches!(specifier, "timeout:*" | "command:*")
        && (specifier.split_once(':'))
            .is_some_and(|(name, _)| PARAMETERS.split(' ').any(|known| known == name.trim()))
}

fn command_pattern(specifier: &str) -> String {
    let text = specifier.replace("\\(", "(").replace("\\)", ")");
    text.strip_suffix(":*").map_or_else(|| text.clone(), |stem| format!("{stem} *"))
}

fn by_wildcard(draft: &mut Draft, pattern: &str, action: Action) {
    if wildcard::is_catch_all(pattern) {
        return draft.push_everywhere(&Rule::new("*", action));
    }
    let named = |name: &&str| wildcard::matches(pattern, name);
    let known = SURFACES.iter().chain(SHARING).map(|(name, _)| *name).chain(BOOKKEEPING.split(' '));
    for surfaces in known.filter(named).filter_map(|name| listed(SURFACES, name).or(shared(name))) {
        draft.add(surfaces, &["*"], action);
    }
    if patterns::overlap("skill", pattern, "mcp__*") {
        let any = format!("*{}", pattern.rsplit('*').next().unwrap_or_default());
        draft.add(&["mcp"], &[any.replace("__", ":")], action);
    }
    let others = draft.names().into_iter().filter(|name| name.starts_with(char::is_uppercase));
    for name in others.filter(|name| named(&name.as_str())) {
        draft.add(&[&name], &["*"], action);
    }
    if !draft::is_reserved(pattern) {
        draft.add(&[pattern], &["*"], action);
    }
}

fn listed(
    table: &[(&str, &'static [&'static str])],
    tool: &str,
) -> Option<&'static [&'static str]> {
    table.iter().find(|(name, _)| *name == tool).map(|(_, surfaces)| *surfaces)
}

fn shared(tool: &str) -> Option<&'static [&'static str]> {
    listed(SHARING, tool).or(BOOKKEEPING.split(' ').any(|name| name == tool).then_some(&["todo"]))
}

fn mcp(tool: &str) -> String {
    let name = tool.strip_prefix("mcp__").unwrap_or(tool);
    match name.split_once("__") {
        Some((server, tool)) => format!("{server}:{tool}"),
        None if name.contains('*') => name.to_owned(),
        None => format!("{name}:*"),
    }
}

/// The names that a `Skill(…)` matches, and whether it takes in any arguments.
fn skill(specifier: &str) -> (Vec<String>, bool) {
    let text = specifier.trim_start_matches('/');
    let (name, arguments) = text.split_once(' ').unwrap_or((text, "*"));
    let names = [name].into_iter().chain(name.strip_suffix(":*"));
    (names.filter(|name| !name.is_empty()).map(str::to_owned).collect(), arguments.trim() == "*")
}
