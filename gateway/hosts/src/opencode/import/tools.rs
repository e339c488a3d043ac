//! One of OpenCode's rules, on the surfaces that evaluate its tool.

use crate::import::Loss;
use crate::import::draft::{self, Draft, OUTSIDE, Rule, commands, patterns};
use byleave_policy::syntax::wildcard;
use byleave_policy::{Action, syntax::paths};

/// What a permission's patterns are matched against.
#[derive(Clone, Copy)]
enum Value {
    Command,
    /// A path from the project's root.
    File,
    /// A directory followed by `/*`.
    Directory,
    Name,
    /// Something that a policy does not see, such as a search's text or a subagent's name.
    Unseen,
}

const PERMISSIONS: &[(&str, &[&str], Value)] = &[
    ("bash", &["bash"], Value::Command),
    ("read", &["read"], Value::File),
    ("edit", &["write", "edit"], Value::File),
    ("external_directory", OUTSIDE, Value::Directory),
    ("skill", &["skill"], Value::Name),
    ("grep", &["grep"], Value::Unseen),
    ("glob", &["find"], Value::Unseen),
    ("list", &["ls"], Value::Unseen),
    ("task", &["task"], Value::Unseen),
    ("webfetch", &["web_fetch"], Value::Unseen),
    ("websearch", &["web_search"], Value::Unseen),
    ("todowrite", &["todo"], Value::Unseen),
];
/// Permissions that steer OpenCode itself, and touch nothing outside it.
const INTERNAL: &[&str] = &["doom_loop", "question", "plan_enter", "plan_exit", "todoread"];

/// Adds a rule of the permission `name`, which may have wildcards.
pub(super) fn add(draft: &mut Draft, name: &str, rule: &Rule) -> Result<(), Loss> {
    if name.is_empty() || rule.pattern.is_empty() {
        return Err(Loss::LeftOut("it is empty"));
    } else if wildcard::is_catch_all(name) && rule.is_catch_all() {
        draft.push_everywhere(&rule.on("*"));
        draft.add(OUTSIDE, &["*"], rule.action);
        return Ok(());
    } else if INTERNAL.contains(&name) {
        let why = "it steers only OpenCode itself, which goes on applying it";
        return if rule.action == Action::Allow { Ok(()) } else { Err(Loss::LeftOut(why)) };
    }
    let mut carried = Ok(());
    let named = PERMISSIONS.iter().filter(|(known, ..)| wildcard::matches(name, known));
    for (_, surfaces, value) in named.clone() {
        carried = carried.and(add_known(draft, surfaces, *value, rule));
    }
    match named.count() {
        1.. if !name.contains(['*', '?']) => carried,
        _ => carried.and(add_other(draft, name, rule)),
    }
}

fn add_known(draft: &mut Draft, surfaces: &[&str], value: Value, rule: &Rule) -> Result<(), Loss> {
    let pattern = rule.pattern.as_str();
    let is_absolute = pattern.starts_with('/') || paths::after_home(pattern).is_some();
    let exact = match value {
        _ if rule.is_catch_all() => vec!["*".to_owned()],
        _ if pattern.contains("{env:") || pattern.contains("{file:") => {
            let (before, _) = pattern.split_once('{').unwrap_or_default();
            let (_, after) = pattern.rsplit_once('}').unwrap_or_default();
            let why = "a policy has no variables";
            return widen(draft, surfaces, rule.on(format!("{before}*{after}")), why);
        }
        Value::Command => return commands::add(draft, rule),
        Value::File if is_absolute || pattern.starts_with("./") => {
            let why = "OpenCode matches only paths from the project's root, such as `src/*`";
            return widen(draft, surfaces, rule.clone(), why);
        }
        Value::File => patterns::from_project(pattern),
        Value::Directory
            if !pattern.ends_with('*') || !(is_absolute || pattern.starts_with('*')) =>
        {
            let why = "OpenCode matches only absolute directories that end in `/*`";
            return widen(draft, surfaces, rule.clone(), why);
        }
        Value::Directory | Value::Name => vec![pattern.to_owned()],
        Value::Unseen => {
            return widen(draft, surfaces, rule.on("*"), "a policy cannot tell its calls apart");
        }
    };
    draft.add(surfaces, &exact, rule.action);
    Ok(())
}

/// Adds a deny or ask that matches more than it does in OpenCode. An allow is left out.
fn widen(draft: &mut Draft, surfaces: &[&str], rule: Rule, why: &'static str) -> Result<(), Loss> {
    if rule.action == Action::Allow {
        return Err(Loss::LeftOut(why));
    }
    surfaces.iter().for_each(|surface| draft.tighten(surface, rule.clone()));
    let to = match rule.is_catch_all() {
        true => format!("all of `{}`", surfaces.join(", ")),
        false => format!("`{}`", rule.pattern),
    };
    Err(Loss::Widened { to, why })
}

/// An MCP tool, which is named `server_tool`, or a plugin's.
fn add_other(draft: &mut Draft, name: &str, rule: &Rule) -> Result<(), Loss> {
    if matches!(name, "write" | "patch" | "apply_patch" | "multiedit") {
        let why = "OpenCode reads the rules for this tool under `edit`";
        return widen(draft, &["write", "edit"], rule.clone(), why);
    }
    // Such a tool is asked about with the pattern `*` alone.
    if !wildcard::matches(&rule.pattern, "*") {
        let why = "this tool has no value to match";
        return if name == "*" { Ok(()) } else { Err(Loss::LeftOut(why)) };
    }
    if !draft::is_reserved(name) {
        draft.push(name, rule.on("*"));
    } else if !name.contains(['*', '?']) {
        return Err(Loss::LeftOut("OpenCode has no permission of that name"));
    }
    draft.push_mcp(name, rule);
    Ok(())
}

/// Puts the rules for edits on `path_write` too, so that a redirect is no way around them and the
/// `path_write` of another host or scope does not undo their allows.
pub(super) fn hold_commands_to_edits(draft: &mut Draft) {
    // A deny on `write` already holds for a command that surely writes.
    let softened = |rule: &Rule| Rule::new(&rule.pattern, rule.action.min(Action::Ask));
    let edits: Vec<_> = draft.get("write").iter().map(softened).collect();
    let (rules, _) = draft::strictest("path_write", &[&edits, draft.get("path_write")]);
    draft.set("path_write", rules);
}
