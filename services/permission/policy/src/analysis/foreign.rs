//! Which values in the input of a tool that is not known look like paths.

use crate::limits::MAX_PATH_BYTES;
use crate::{Policy, paths};

/// Words that, at the end of a field's name, say that it holds a path.
const PATH_WORDS: &[&str] = &[
    "path",
    "file",
    "filename",
    "file_name",
    "dir",
    "directory",
    "directorie",
    "folder",
    "cwd",
    "attachment",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Looks {
    /// Its field's name or its own form says so.
    Path,
    /// A rule restricts a file of that name, but it may as well be a word such as `process.env`.
    RestrictedName,
}

/// How much `text`, the value of the field `key`, looks like a path.
pub(crate) fn path_likeness(policy: &Policy, key: &str, text: &str) -> Option<Looks> {
    if text.is_empty() || text.len() > MAX_PATH_BYTES || text.contains(['\n', '\0']) {
        return None;
    }
    let key = key.to_ascii_lowercase();
    let key = key.strip_suffix('s').unwrap_or(&key);
    let is_path_field = PATH_WORDS.iter().any(|word| key.ends_with(word)) && key != "profile";
    let is_rooted = ["/", "./", "../"].iter().any(|start| text.starts_with(start))
        || paths::after_home(text).is_some()
        || text.starts_with('$') && text.contains('/');
    if is_rooted || (is_path_field && !text.contains("://")) {
        return Some(Looks::Path);
    }
    let mut rules = [Some(policy), policy.managed.as_deref()].into_iter().flatten();
    let is_restricted = rules.any(|policy| {
        policy.rules.watched_reads.matches(text) || policy.rules.watched_writes.matches(text)
    });
    (text.starts_with('.') || is_restricted && !text.contains("://"))
        .then_some(Looks::RestrictedName)
}
