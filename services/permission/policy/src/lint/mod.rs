//! Finds the rules of a valid policy file that do not do what they seem to.

mod patterns;
mod sandbox;
mod secrets;
mod shadows;
mod surfaces;

use std::collections::HashMap;

use jsonc_parser::ast::Value;

use crate::file::json::{self, Fault, Field};
use crate::{Action, Condition, ParseError, PolicyFile};

pub use patterns::is_assignment;
pub use surfaces::OF_PATHS;

/// A place in a valid file that does not do what it seems to. It has the shape of an error.
pub type Warning = ParseError;

/// A rule, and where its key stands.
struct Written<'a> {
    surface: &'a str,
    pattern: &'a str,
    action: Action,
    condition: Option<Condition>,
    offset: usize,
}

/// The warnings about a file, in its order. The file is evaluated alone, without other scopes.
pub fn lint(bytes: &[u8]) -> Result<Vec<Warning>, ParseError> {
    let file = PolicyFile::parse(bytes)?;
    let mut faults = json::read(bytes, |top| {
        let mut faults = Vec::new();
        duplicates(top.value, &mut faults);
        if let Some(permission) = top.members()?.into_iter().find(|key| key.key == "permission") {
            check_rules(&file, permission, &mut faults)?;
        }
        Ok(faults)
    })?;
    faults.sort_by_key(|fault| fault.offset);
    Ok(faults.into_iter().map(json::locator(bytes)).collect())
}

fn check_rules(file: &PolicyFile, permission: Field, faults: &mut Vec<Fault>) -> Result<(), Fault> {
    let mut live = Vec::new();
    for (surface, field) in file.surfaces.iter().zip(permission.members()?) {
        if let Some(fault) = surfaces::misspelt(file, field) {
            faults.push(fault);
            continue;
        }
        let keys = if surface.bare { vec![field] } else { field.members()? };
        for (entry, key) in surface.entries.iter().zip(keys) {
            let rule = Written {
                surface: &surface.name,
                pattern: &entry.pattern,
                action: entry.action,
                condition: entry.condition,
                offset: key.key_offset,
            };
            faults.extend(patterns::lookalike(&rule));
            faults.extend(sandbox::too_wide(&rule, entry));
            match surfaces::unconsulted(file, &rule).or_else(|| patterns::unmatchable(&rule)) {
                Some(fault) => faults.push(fault),
                None => live.push(rule),
            }
        }
    }
    faults.extend(shadows::find(&live));
    faults.extend(secrets::opened(file, &live));
    Ok(())
}

fn duplicates(value: &Value, faults: &mut Vec<Fault>) {
    let Value::Object(object) = value else { return };
    let mut seen = HashMap::new();
    for property in &object.properties {
        let key = property.name.as_str();
        if let Some(earlier) = seen.insert(key, property.range.start) {
            let message = format!("`{key}` is repeated below, so this value is ignored");
            let hint = "keep one; the last value counts, in the first one's place";
            faults.push(Fault::new(earlier, message, hint));
        }
        duplicates(&property.value, faults);
    }
}
