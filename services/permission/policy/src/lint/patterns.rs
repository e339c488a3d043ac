//! Patterns that cannot match the values of their surface.

use super::{Written, surfaces};
use crate::file::json::Fault;
use crate::paths;
use crate::rules::lookalikes;
use crate::rules::network::{HostPattern, NETWORK};

/// Programs with no `name:` subcommands, unlike `rake db:*` or `yarn test:*`.
const NO_COLONS: &[&str] = &["git", "cargo", "docker", "kubectl", "go", "gh", "rm", "pip"];

/// Why a pattern fails, and what to do.
type Problem = (&'static str, &'static str);

pub(super) fn unmatchable(rule: &Written) -> Option<Fault> {
    let pattern = rule.pattern;
    let (why, hint) = any_surface(pattern).or_else(|| match rule.surface {
        "bash" => command(pattern),
        NETWORK => host(pattern),
        _ if pattern.trim() != pattern => Some(("has a space at one end", "remove the space")),
        "mcp" => mcp(pattern),
        surface if surfaces::OF_PATHS.contains(&surface) => path(pattern),
        _ => None,
    })?;
    Some(Fault::new(rule.offset, format!("`{pattern}` {why}"), hint))
}

/// A character that a word processor or a web page puts in place of the one that was typed.
pub(super) fn lookalike(rule: &Written) -> Option<Fault> {
    let is_odd = |character: &char| {
        let padded = format!("a {character}b");
        lookalikes::as_typed(&padded) != padded
    };
    let odd = rule.pattern.chars().filter(|character| !character.is_ascii()).find(is_odd)?;
    let message =
        format!("`{}` holds the look-alike character U+{:04X}", rule.pattern, u32::from(odd));
    Some(Fault::new(rule.offset, message, "retype it with plain spaces, hyphens and quotes"))
}

fn any_surface(pattern: &str) -> Option<Problem> {
    let wrapped =
        ["Bash(", "Read(", "Edit(", "Write("].iter().any(|tool| pattern.starts_with(tool));
    if wrapped {
        Some(("is in Claude Code's syntax", "convert such rules with `byleave policy import`"))
    } else if pattern.starts_with('^') || pattern.contains("\\.") || pattern.contains("\\s") {
        Some(("is matched as plain text, not as a regular expression", "use only * and ?"))
    } else if pattern.starts_with('!') {
        Some(("does not negate", "write the exception as a later rule with another action"))
    } else {
        None
    }
}

fn command(pattern: &str) -> Option<Problem> {
    let words: Vec<_> = pattern.split_whitespace().collect();
    let Some(program) = words.first() else {
        return Some(("names no command", "write * for every command"));
    };
    let unquoted = || words.iter().take_while(|word| !word.contains(['"', '\'']));
    let is_test = *program == "[[";
    if !is_test && unquoted().any(|word| is_separator(word)) {
        Some(("spans several commands, which are evaluated one by one", "write a rule for each"))
    } else if !is_test && unquoted().any(|word| is_redirect(word)) {
        Some(("holds a redirect, which is no part of a command", "put its file under `path_write`"))
    } else if is_assignment(program) && words.len() > 1 {
        Some(("starts with an assignment, which is no part of a command", "leave it out"))
    } else if pattern.ends_with(":*") && (words.len() == 1 || NO_COLONS.contains(program)) {
        Some(("matches only a literal colon", "end it with a space and * instead of :*"))
    } else {
        None
    }
}

fn is_separator(word: &str) -> bool {
    matches!(word, "|" | "||" | "|&" | "&&" | "&" | ";")
}

fn is_redirect(word: &str) -> bool {
    word.trim_start_matches(['1', '2', '&']).starts_with(['>', '<'])
}

/// Whether a shell word has the form `NAME=value`.
pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
    })
}

fn path(pattern: &str) -> Option<Problem> {
    let mut rest = pattern.split('/').skip_while(|segment| matches!(*segment, "." | ".."));
    let braces = pattern.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    if pattern.starts_with(['$', '~'])
        && paths::after_home(pattern).is_none()
        && pattern.contains('/')
    {
        Some(("is not expanded, as only ~ and $HOME are", "write the path out"))
    } else if braces.is_some_and(|(inside, _)| inside.contains(',')) {
        Some(("has braces, which are plain text", "write a rule for each alternative"))
    } else if pattern.contains("//") || rest.any(|segment| matches!(segment, "." | "..")) {
        Some(("never matches, since paths are resolved first", "write it without //, . and .."))
    } else if pattern.contains('\\') {
        Some(("has a backslash, which is plain text", "separate directories with /"))
    } else if pattern.ends_with('/') && pattern != "/" {
        Some(("matches none of the files in that directory", "end it with /*"))
    } else {
        None
    }
}

fn host(pattern: &str) -> Option<Problem> {
    if HostPattern::parse(pattern).is_some() {
        None
    } else if pattern.contains('/') {
        Some((
            "is not a host: rules see no scheme, path or mask",
            "write docs.rs, docs.rs:443 or 10.*",
        ))
    } else {
        Some((
            "is not a host with an optional port",
            "write docs.rs, *.example.com or localhost:5432",
        ))
    }
}

fn mcp(pattern: &str) -> Option<Problem> {
    let server = pattern.strip_prefix("mcp__")?;
    (!server.contains("__") && !server.contains('*'))
        .then_some(("names no tool, so it never matches", "write the server's name alone"))
}
