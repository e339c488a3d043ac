//! Surfaces that name no tool, and rules that their surface never consults.

use super::Written;
use crate::file::json::{Fault, Field};
use crate::{Action, PolicyFile, wildcard};

pub const OF_PATHS: &[&str] = &[
    "read",
    "write",
    "edit",
    "grep",
    "find",
    "ls",
    "secrets",
    "path",
    "path_read",
    "path_write",
    "external_directory",
    "external_directory_read",
    "external_directory_write",
];
const OF_NAMES: &[&str] = &["bash", "mcp", "skill", "network"];
const PLAIN_TOOLS: &[&str] = &["web_fetch", "web_search", "task", "todo", "leave_sandbox"];
/// Tools that another surface evaluates. Their own name can only tighten.
const EVALUATED_AS: &[(&str, &str)] =
    &[("delete", "write"), ("rename", "write"), ("notebook_edit", "edit"), ("patch", "edit")];
/// Hosts' own names for tools, folded, which are translated before any rule sees them.
const HOST_NAMES: &[(&str, &str)] = &[
    ("shell", "bash"),
    ("runshellcommand", "bash"),
    ("glob", "find"),
    ("readfile", "read"),
    ("writefile", "write"),
    ("applypatch", "patch"),
    ("todowrite", "todo"),
    ("agent", "task"),
];

pub(super) fn misspelt(file: &PolicyFile, surface: Field) -> Option<Fault> {
    let name = surface.key;
    let known = || {
        let listed = [OF_NAMES, OF_PATHS, PLAIN_TOOLS].into_iter().flatten().copied();
        listed.chain(EVALUATED_AS.iter().map(|(tool, _)| *tool))
    };
    if known().any(|known| wildcard::matches(name, known)) || file.shell_tools.contains_key(name) {
        return None;
    }
    let fold = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let typed = fold(name.split('(').next().unwrap_or(name));
    // Most short words are one letter away from another.
    let slips = |known: &str| [4, 10, 16].iter().filter(|length| known.len() >= **length).count();
    let hosts = HOST_NAMES.iter().find(|(theirs, _)| *theirs == typed).map(|(_, ours)| *ours);
    let meant = hosts.or_else(|| {
        let near = known().filter(|known| typed.len().abs_diff(known.len()) <= 4);
        let distances = near.map(|known| (strsim::osa_distance(&typed, &fold(known)), known));
        Some(distances.filter(|(distance, known)| *distance <= slips(known)).min()?.1)
    })?;
    let message =
        format!("`{name}` is not a known surface, and holds only for a tool of that name");
    Some(Fault::new(surface.key_offset, message, format!("did you mean `{meant}`?")))
}

pub(super) fn unconsulted(file: &PolicyFile, rule: &Written) -> Option<Fault> {
    let Written { surface, pattern, offset, .. } = *rule;
    if OF_PATHS.iter().chain(OF_NAMES).any(|known| wildcard::matches(surface, known)) {
        return None;
    }
    let evaluated_as =
        EVALUATED_AS.iter().find(|(tool, _)| *tool == surface).map(|(_, other)| *other);
    let evaluated_as = evaluated_as.or(file.shell_tools.contains_key(surface).then_some("bash"));
    let whole = wildcard::matches(pattern, "*");
    let (message, hint) = match evaluated_as {
        Some(other) if !whole || rule.action == Action::Allow => (
            format!("this rule has no effect, since `{surface}` is evaluated as `{other}`"),
            format!("move it to `{other}`"),
        ),
        None if !whole && surface == "web_fetch" => (
            format!("`{pattern}` never matches, since `{surface}` has no value to match"),
            "put its domain under `network`".to_owned(),
        ),
        None if !whole => (
            format!("`{pattern}` never matches, since `{surface}` has no value to match"),
            "give the whole tool one action; its `path` field is evaluated under `path`".to_owned(),
        ),
        _ => return None,
    };
    Some(Fault::new(offset, message, hint))
}
