//! One rule, `Tool` or `Tool(specifier)`, on the surfaces that judge that tool.

use super::{Draft, Loss, commands, globs};
use crate::Action;
use crate::rules::wildcard;

/// The tools that are judged together as `todo`.
const BOOKKEEPING: &str = "AskUserQuestion BashOutput EnterPlanMode ExitPlanMode KillShell \
    ListAgents ReportFindings TaskCreate TaskGet TaskList TaskOutput \
    TaskStop TaskUpdate TodoWrite ToolSearch";
pub(super) const OUTSIDE: &[&str] = &["external_directory_read", "external_directory_write"];
const EDITS: &[&str] = &["write", "edit", "path_write"];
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

/// Adds what can be said of `rule`, and names what could not.
pub(super) fn convert(
    draft: &mut Draft,
    rule: &str,
    action: Action,
    root: &str,
) -> Result<(), Loss> {
    let (tool, specifier) = match rule.trim().split_once('(') {
        None => (rule.trim(), ""),
        Some((tool, rest)) if action != Action::Allow => {
            (tool.trim(), rest.strip_suffix(')').unwrap_or(rest))
        }
        Some((tool, rest)) => {
            (tool, rest.strip_suffix(')').ok_or(Loss::LeftOut("it has no closing bracket"))?)
        }
    };
    if tool.is_empty() {
        return Err(Loss::LeftOut("it names no tool"));
    }
    let specifier = Some(specifier.trim()).filter(|text| !matches!(*text, "" | "*" | "domain:*"));
    match action {
        Action::Allow => allow(draft, tool, specifier, root),
        _ => restrict(draft, tool, specifier, action, root),
    }
}

fn allow(draft: &mut Draft, tool: &str, specifier: Option<&str>, root: &str) -> Result<(), Loss> {
    let mut add =
        |surfaces: &[&str], patterns: &[String]| draft.add(surfaces, patterns, Action::Allow);
    match (tool, specifier) {
        (_, None) if tool.starts_with("mcp__") => {
            let pattern = mcp(tool);
            if pattern.contains('?')
                || pattern.split(':').next().is_some_and(|server| server.contains('*'))
            {
                return Err(Loss::LeftOut("an allow must name its server"));
            }
            add(&["mcp"], &[pattern]);
        }
        (_, None) => {
            let surfaces = listed(SURFACES, tool);
            // Only Claude Code's own names start with a capital; `bash` would open a surface.
            let is_own =
                tool.starts_with(char::is_uppercase) && tool.chars().all(char::is_alphanumeric);
            if surfaces.is_none() && shared(tool).is_some() {
                return Err(Loss::LeftOut("it is judged together with other tools"));
            } else if !is_own {
                return Err(Loss::LeftOut("it is not the name of a tool"));
            }
            add(surfaces.unwrap_or(&[tool]), &["*".to_owned()]);
        }
        ("Bash", Some(command)) => add(&["bash"], &[commands::allowing(command)?]),
        ("Read" | "Edit", Some(path)) if path.starts_with('!') => {
            return Err(Loss::LeftOut("patterns cannot be negated"));
        }
        ("Read" | "Edit", Some(path)) => {
            let patterns = globs::allowing(path, root)?;
            let (surfaces, outside) = match tool {
                "Read" => (&[][..], "external_directory_read"),
                _ => (EDITS, "external_directory_write"),
            };
            add(surfaces, &patterns);
            if patterns.iter().any(|pattern| !pattern.starts_with("./")) {
                add(&[outside], &patterns);
            }
        }
        ("Skill", Some(name)) => add(&["skill"], &skill(name)),
        ("Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep" | "LS", Some(_)) => {
            return Err(Loss::LeftOut("Claude Code reads paths only in Read and Edit rules"));
        }
        _ => return Err(Loss::LeftOut("this tool is allowed as a whole or not at all")),
    }
    Ok(())
}

fn restrict(
    draft: &mut Draft,
    tool: &str,
    specifier: Option<&str>,
    action: Action,
    root: &str,
) -> Result<(), Loss> {
    match (tool, specifier) {
        _ if tool.starts_with("mcp__") => {
            draft.add(&["mcp"], &[mcp(tool)], action);
            return specifier.map_or(Ok(()), |_| Err(whole(&mcp(tool))));
        }
        _ if tool.contains('*') => by_wildcard(draft, tool, action),
        ("Bash" | "PowerShell" | "Monitor", Some(command)) => {
            let (pattern, exact) = commands::restricting(command);
            draft.add(&["bash"], &[pattern], action);
            return exact;
        }
        ("Read" | "Edit", Some(path)) if path.starts_with('!') => {
            return Err(Loss::LeftOut("patterns cannot be negated, so the exception is not made"));
        }
        ("Read" | "Grep" | "Glob" | "LS", Some(path)) => {
            draft.add(&["path_read"], &globs::restricting(path, root), action);
        }
        ("Edit" | "Write" | "MultiEdit" | "NotebookEdit", Some(path)) => {
            draft.add(&["path_write"], &globs::restricting(path, root), action);
        }
        ("Skill", Some(name)) => draft.add(&["skill"], &skill(name), action),
        _ => {
            let (own, name) = (listed(SURFACES, tool), [tool]);
            let surfaces = own.or(shared(tool)).unwrap_or(&name);
            draft.add(surfaces, &["*"], action);
            let with_others = surfaces == ["todo"] || (own.is_none() && surfaces != name);
            if specifier.is_some() || (with_others && tool != "NotebookEdit") {
                return Err(whole(&surfaces.join(", ")));
            }
        }
    }
    Ok(())
}

fn by_wildcard(draft: &mut Draft, pattern: &str, action: Action) {
    let named = |name: &&str| wildcard::matches(pattern, name);
    let known = SURFACES.iter().chain(SHARING).map(|(name, _)| *name).chain(BOOKKEEPING.split(' '));
    for surfaces in known.filter(named).filter_map(|name| listed(SURFACES, name).or(shared(name))) {
        draft.add(surfaces, &["*"], action);
    }
    let others: Vec<_> =
        draft.surfaces().filter(|name| name.starts_with(char::is_uppercase)).cloned().collect();
    draft.add(&others.iter().map(String::as_str).filter(named).collect::<Vec<_>>(), &["*"], action);
    if pattern.starts_with('*')
        || "mcp__".starts_with(pattern.split('*').next().unwrap_or_default())
    {
        draft.add(&["mcp"], &["*"], action);
    }
    // A later surface with a wildcard overrides earlier ones, which only a deny may do.
    if action == Action::Deny || pattern == "*" {
        draft.add(&[pattern], &["*"], action);
    }
}

fn whole(tool: &str) -> Loss {
    Loss::Widened { to: format!("all of `{tool}`"), why: "rules cannot tell its calls apart" }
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

/// A skill is matched by its name alone, whatever its arguments.
fn skill(specifier: &str) -> Vec<String> {
    let name = specifier.trim_start_matches('/').split(' ').next().unwrap_or_default();
    let names = [name].into_iter().chain(name.strip_suffix(":*"));
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
