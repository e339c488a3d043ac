//! The `permission` key: surfaces, patterns and actions.

use jsonc_parser::ast::Value;

use super::json::{Fault, Field};
use super::{Entry, SECRETS, Surface};
use crate::Action;
use crate::limits::MAX_RULES;

const MAX_REASON_CHARS: usize = 500;

pub(super) fn read(permission: Field) -> Result<Vec<Surface>, Fault> {
    let mut surfaces = Vec::new();
    let mut rules = 0;
    for field in permission.members()? {
        check_name(field)?;
        let bare = !matches!(field.value, Value::Object(_));
        let entries = if bare {
            vec![plain("*".to_owned(), action(field)?)]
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
        Ok(other) => Err(field.fault(format!("\"{other}\" is not an action"), HINT)),
        Err(_) => Err(field.fault(format!("`{}` has no action", field.key), HINT)),
    }
}

fn plain(pattern: String, action: Action) -> Entry {
    Entry { pattern, action, reason: None, unless_tracked: false, second_person: false }
}

fn entry(surface: &str, field: Field) -> Result<Entry, Fault> {
    let pattern = field.key.to_owned();
    if pattern.is_empty() {
        return Err(Fault::new(field.key_offset, "a pattern is empty", "write * for everything"));
    }
    if !matches!(field.value, Value::Object(_)) {
        return Ok(plain(pattern, action(field)?));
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
        let hint = r#"write {"action": "deny", "reason": "…"}, or a plain "allow" or "ask""#;
        return Err(field.fault("only a deny is written as an object", hint));
    }
    let reason = reason.filter(|text| !text.is_empty());
    Ok(Entry { reason, unless_tracked, ..plain(pattern, Action::Deny) })
}
