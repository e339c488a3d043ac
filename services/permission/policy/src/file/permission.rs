//! The `permission` key: surfaces, patterns and actions.

use jsonc_parser::ast::Value;

use super::json::{Fault, Field};
use super::{Entry, SECRETS, Surface};
use crate::limits::MAX_RULES;
use crate::{Action, Condition};

const MAX_REASON_CHARS: usize = 500;
const CONFINE: &str = "confine";
/// The surfaces whose rules can say how a command runs.
const OF_COMMANDS: &[&str] = &["bash", "*"];
const OF_WRITES: &[&str] = &["write", "edit", "path_write"];

pub(super) fn read(permission: Field) -> Result<Vec<Surface>, Fault> {
    let mut surfaces = Vec::new();
    let mut rules = 0;
    for field in permission.members()? {
        check_name(field)?;
        let bare = !matches!(field.value, Value::Object(_));
        let entries = if bare {
            vec![by_word(field.key, "*".to_owned(), field)?]
        } else {
            let entries = field.members()?.into_iter().map(|member| entry(field.key, member));
            entries.collect::<Result<_, _>>()?
        };
        rules += entries.len();
        if rules > MAX_RULES {
            let message = format!("over the limit on policy rules, which is {MAX_RULES}");
            return Err(Fault::new(field.key_offset, message, "join rules with wildcards"));
        }
        surfaces.push(Surface { name: field.key.to_owned(), bare, entries });
    }
    Ok(surfaces)
}

/// A mistyped direction would name a tool that never exists, and its denies would do nothing.
fn check_name(field: Field) -> Result<(), Fault> {
    if field.key.is_empty() {
        return Err(Fault::new(field.key_offset, "a surface has no name", "name a tool, or *"));
    }
    for family in ["path", "external_directory"] {
        let suffix = field.key.strip_prefix(family).and_then(|rest| rest.strip_prefix('_'));
        if suffix.is_some_and(|suffix| suffix != "read" && suffix != "write") {
            let message = format!("`{}` is not a direction of `{family}`", field.key);
            let hint = format!("write {family}_read or {family}_write");
            return Err(Fault::new(field.key_offset, message, hint));
        }
    }
    Ok(())
}

fn action(field: Field) -> Result<Action, Fault> {
    const HINT: &str = r#"write "allow", "ask" or "deny""#;
    match field.string() {
        Ok("allow") => Ok(Action::Allow),
        Ok("ask") => Ok(Action::Ask),
        Ok("deny") => Ok(Action::Deny),
        Ok(CONFINE) => Err(field.fault("only a command can be confined", "move it to `bash`")),
        Ok(other) => Err(field.fault(format!("\"{other}\" is not an action"), HINT)),
        Err(_) => Err(field.fault(format!("`{}` has no action", field.key), HINT)),
    }
}

fn plain(pattern: String, action: Action) -> Entry {
    Entry {
        pattern,
        action,
        reason: None,
        unless_tracked: false,
        second_person: false,
        condition: None,
        outside: false,
        reads_secrets: Vec::new(),
    }
}

/// The rule that an action's word alone makes.
fn by_word(surface: &str, pattern: String, word: Field) -> Result<Entry, Fault> {
    if matches!(word.string(), Ok(CONFINE)) && OF_COMMANDS.contains(&surface) {
        return Ok(Entry { condition: Some(Condition::Confined), ..plain(pattern, Action::Ask) });
    }
    Ok(plain(pattern, action(word)?))
}

/// Adds the options of an `allow` or a `confine`.
fn with_options(surface: &str, mut entry: Entry, field: Field) -> Result<Entry, Fault> {
    let confines = entry.condition.is_some();
    let options: &[&str] = match surface {
        _ if confines => &["unlessRisky", "readSecrets"],
        _ if OF_COMMANDS.contains(&surface) => &["sandbox", "ifReadOnly", "readSecrets"],
        _ if OF_WRITES.contains(&surface) => &["ifUndoable"],
        _ => &[],
    };
    let members = field.members()?;
    if !confines && (options.is_empty() || members.len() == 1) {
        return Err(not_an_object(field));
    }
    for member in members.into_iter().filter(|member| member.key != "action") {
        let condition = match member.key {
            key if !options.contains(&key) => return Err(member.unknown_key(options)),
            "sandbox" => {
                entry.outside = !member.boolean()?;
                continue;
            }
            "readSecrets" => {
                entry.reads_secrets = member.names()?;
                continue;
            }
            "unlessRisky" => Condition::ConfinedUnlessRisky,
            "ifReadOnly" => Condition::ReadOnly,
            _ => Condition::Undoable,
        };
        if member.boolean()? {
            (entry.action, entry.condition) = (Action::Ask, Some(condition));
        }
    }
    Ok(entry)
}

fn not_an_object(field: Field) -> Fault {
    let hint = r#"write {"action": "deny", "reason": "…"}, or a plain "allow" or "ask""#;
    field.fault("only a rule with options is written as an object", hint)
}

fn entry(surface: &str, field: Field) -> Result<Entry, Fault> {
    let pattern = field.key.to_owned();
    if pattern.is_empty() {
        return Err(Fault::new(field.key_offset, "a pattern is empty", "write * for everything"));
    }
    if !matches!(field.value, Value::Object(_)) {
        return by_word(surface, pattern, field);
    }
    if let Some(word) = field.members()?.into_iter().find(|member| member.key == "action")
        && matches!(word.string(), Ok("allow" | CONFINE))
    {
        return with_options(surface, by_word(surface, pattern, word)?, field);
    }
    let (mut stated, mut reason, mut unless_tracked) = (None, None, false);
    let mut second_person = None;
    for member in field.members()? {
        match member.key {
            "action" => stated = Some(action(member)?),
            "reason" if member.string()?.chars().count() > MAX_REASON_CHARS => {
                let hint = format!("keep it to {MAX_REASON_CHARS} characters");
                return Err(member.fault("the reason is too long", hint));
            }
            "reason" => reason = Some(member.string()?.trim().to_owned()),
            "unlessTracked" if surface == SECRETS => unless_tracked = member.boolean()?,
            "secondPerson" => second_person = Some(member.boolean()?),
            _ => return Err(member.unknown_key(&["action", "reason", "secondPerson"])),
        }
    }
    if let Some(second_person) = second_person {
        if stated != Some(Action::Ask) || reason.is_some() || unless_tracked {
            let hint = r#"write {"action": "ask", "secondPerson": true}"#;
            return Err(field.fault("`secondPerson` goes with an ask alone", hint));
        }
        return Ok(Entry { second_person, ..plain(pattern, Action::Ask) });
    }
    if stated != Some(Action::Deny) {
        return Err(not_an_object(field));
    }
    let reason = reason.filter(|text| !text.is_empty());
    Ok(Entry { reason, unless_tracked, ..plain(pattern, Action::Deny) })
}
