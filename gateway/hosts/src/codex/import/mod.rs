//! Codex's `.rules` files. A rule matches the first words of a command, and of all the rules that
//! match, in any file, the strictest wins.

pub(super) mod format;
mod starlark;

use crate::import::draft::{Draft, Rule, commands};
use crate::import::{Conversion, Error, Loss, Note};
use byleave_policy::syntax::json::{self, Fault};
use byleave_policy::{Action, MAX_RULES, syntax::paths};
use starlark::{Call, Value};

const PREFIX_RULE: [&str; 5] = ["pattern", "decision", "match", "not_match", "justification"];

#[derive(Debug, Clone, Default)]
struct RulesFile {
    rules: Vec<Rule>,
    notes: Vec<Note>,
}

impl RulesFile {
    pub fn read(text: &str, path: &str) -> Result<Self, Error> {
        if path.ends_with(".toml") || path.ends_with(".json") {
            return Err(Error::Unsupported("Codex keeps its rules in rules/*.rules; name those"));
        }
        let mut rules = Self::default();
        let calls = starlark::calls(text).map_err(json::locator(text.as_bytes()))?;
        if calls.is_empty() {
            return Err(Error::Unsupported("it has no rules; leave it out"));
        }
        calls
            .iter()
            .try_for_each(|call| rules.add(call))
            .map_err(json::locator(text.as_bytes()))?;
        Ok(rules)
    }

    fn add(&mut self, call: &Call) -> Result<(), Fault> {
        match call.function.as_str() {
            "prefix_rule" => self.prefix_rule(call),
            "network_rule" => {
                let [host, ..] =
                    call.arguments(["host", "protocol", "decision", "justification"])?;
                let why = "a policy has no rules for hosts; Codex's own proxy goes on applying it";
                let entry = format!("network_rule {}", call.text(host)?.unwrap_or_default());
                self.notes.push(Loss::LeftOut(why).note(entry));
                Ok(())
            }
            // It narrows which absolute paths an allow covers, and here an allow covers none.
            "host_executable" => Ok(()),
            other => Err(call.fault(
                format!("`{other}` is not a kind of rule"),
                "write prefix_rule, network_rule or host_executable",
            )),
        }
    }

    fn prefix_rule(&mut self, call: &Call) -> Result<(), Fault> {
        let [pattern, decision, _, _, justification] = call.arguments(PREFIX_RULE)?;
        let decision = call.text(decision)?.unwrap_or("allow");
        let action = match decision {
            "allow" => Action::Allow,
            "prompt" => Action::Ask,
            "forbidden" => Action::Deny,
            other => {
                let hint = r#"write "allow", "prompt" or "forbidden""#;
                return Err(call.fault(format!("\"{other}\" is not a decision"), hint));
            }
        };
        for words in prefixes(call, pattern)? {
            let prefix =
                words.iter().map(|word| commands::quoted(word)).collect::<Vec<_>>().join(" ");
            let entry = format!("{decision} `{prefix}`");
            if action == Action::Allow && prefix.contains(['*', '?']) {
                let why = "its literal ? or * would be a wildcard here";
                self.notes.push(Loss::LeftOut(why).note(entry));
                continue;
            }
            if let [shell, option, ..] = words.as_slice()
                && matches!(paths::basename(shell), "sh" | "bash" | "zsh")
                && matches!(*option, "-c" | "-lc")
                && action == Action::Allow
            {
                let how = "each command in the script needs a rule of its own".to_owned();
                self.notes.push(Loss::Stricter(how).note(entry));
            }
            let rule = Rule::new(format!("{prefix} *"), action);
            self.rules.push(rule.because(call.text(justification)?));
        }
        match self.rules.len() > MAX_RULES {
            true => Err(too_many(call)),
            false => Ok(()),
        }
    }
}

/// The prefixes that a file forbids or asks about. It is `None` if the file cannot be read.
pub(super) fn restrictions(text: &str) -> Option<Vec<(Action, Vec<String>)>> {
    let mut found = Vec::new();
    for call in starlark::calls(text).ok()?.iter().filter(|call| call.function == "prefix_rule") {
        let [pattern, decision, ..] = call.arguments(PREFIX_RULE).ok()?;
        let action = match call.text(decision).ok()? {
            None | Some("allow") => continue,
            Some("forbidden") => Action::Deny,
            Some(_) => Action::Ask,
        };
        let owned = |words: Vec<&str>| (action, words.into_iter().map(str::to_owned).collect());
        found.extend(prefixes(call, pattern).ok()?.into_iter().map(owned));
    }
    Some(found)
}

/// Every list of words that a pattern stands for. A list within it gives alternatives.
fn prefixes<'a>(call: &Call, pattern: Option<&'a Value>) -> Result<Vec<Vec<&'a str>>, Fault> {
    let invalid = || {
        let hint = r#"write pattern = ["git", "status"], or ["git", ["diff", "log"]] for a choice"#;
        call.fault("the pattern is not a list of words", hint)
    };
    let places = pattern.and_then(Value::list).filter(|places| !places.is_empty());
    let mut prefixes = vec![Vec::new()];
    for place in places.ok_or_else(invalid)? {
        let choices = place.list().unwrap_or(std::slice::from_ref(place));
        let words: Option<Vec<_>> = choices.iter().map(Value::text).collect();
        let words = words.filter(|words| !words.is_empty()).ok_or_else(invalid)?;
        if prefixes.len() * words.len() > MAX_RULES {
            return Err(too_many(call));
        }
        let extended = |start: &Vec<&'a str>| {
            words.iter().map(|word| [start.as_slice(), &[word]].concat()).collect::<Vec<_>>()
        };
        prefixes = prefixes.iter().flat_map(extended).collect();
    }
    Ok(prefixes)
}

fn too_many(call: &Call) -> Fault {
    let message = format!("over the limit on policy rules, which is {MAX_RULES}");
    call.fault(message, "write fewer alternatives")
}

fn convert(wider: &[&RulesFile], own: &[&RulesFile]) -> Conversion {
    let mut conversion = Conversion {
        defaults: Draft::cautious(&[], "*"),
        notes: own.iter().flat_map(|file| file.notes.clone()).collect(),
        ..Conversion::default()
    };
    let how = "Codex runs them in its sandbox; here edits ask, and so do commands that do more \
        than read";
    let entry = format!("{}Codex's rules do not name", Note::UNNAMED_CALLS);
    conversion.note(entry, Err(Loss::Stricter(how.to_owned())));
    let mut rules: Vec<_> = wider.iter().chain(own).flat_map(|file| &file.rules).collect();
    rules.sort_by_key(|rule| rule.action);
    rules.into_iter().for_each(|rule| conversion.rules.push("bash", rule.clone()));
    conversion
}
