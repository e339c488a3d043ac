//! Grants on tools, where only a name tells what a call does.

use super::literal;
use crate::programs::forms::words;

/// Words in the name of a tool that runs the code it is given.
const INTERPRETERS: &[&str] =
    &["shell", "bash", "powershell", "pwsh", "exec", "eval", "repl", "python", "javascript"];

/// A grant on such a tool would cover any code, since no pattern sees its input.
pub(super) fn runs_code(tool: &str) -> bool {
    // These only read from, or stop, what is already running.
    let is_aside = |word: &String| matches!(word.as_str(), "output" | "kill");
    let within = words::within(tool);
    within.iter().any(|word| INTERPRETERS.contains(&word.as_str())) && !within.iter().any(is_aside)
}

/// The server's tools with the same first verb, if that reads or creates. Otherwise just this one.
pub(super) fn offer_mcp(name: &str) -> String {
    let family = name.split_once(':').and_then(|(server, tool)| {
        let (verb, _) = tool.split_at_checked(tool.find(['_', '-'])? + 1)?;
        let word = verb.trim_end_matches(['_', '-']);
        (is_reading(word) || word == "create").then(|| literal(&format!("{server}:{verb}")) + "*")
    });
    family.filter(|family| admits_mcp(family, name)).unwrap_or_else(|| literal(name))
}

fn is_reading(word: &str) -> bool {
    words::is_reading_verb(word) || word == "search"
}

/// Whether a grant whose `pattern` matches the MCP tool `name` also covers it.
pub(super) fn admits_mcp(pattern: &str, name: &str) -> bool {
    let tool = |text: &str| words::within(text.split_once(':').map_or(text, |(_, tool)| tool));
    let (spelt, within) = (tool(pattern), tool(name));
    let only_reads = spelt.first().is_some_and(|verb| is_reading(verb));
    // After `get`, a word such as `release` is a noun. A second verb follows `and` or `or`.
    let gets = within.first().is_some_and(|word| word == "get");
    let mut before = "";
    within.iter().all(|word| {
        let may_be_verb = !gets || matches!(before, "" | "and" | "or" | "then");
        let is_further_verb = !spelt.is_empty() && matches!(before, "and" | "or" | "then");
        before = word;
        let changes = words::is_risky_verb(word)
            || ((only_reads || is_further_verb) && words::is_changing_verb(word));
        spelt.contains(word) || !((may_be_verb && changes) || words::is_secret_noun(word))
    })
}
