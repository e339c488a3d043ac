//! Makes one scope's policy of the files for it.

mod extend;
mod hosts;
mod replaced;
mod wider;

use serde_json::Map;

use super::draft::{Draft, PATHS};
use super::importer::ReadyPolicy;
use super::source::Files;
use super::{Converted, Error, Note, Source};
use byleave_policy::{Action, PolicyFile, lint};

pub use extend::{Addition, Extended, extend};

/// The scope that a converted policy is for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Destination<'a> {
    /// Whether it is the default scope, which also states what happens when no rule matches.
    pub is_default: bool,
    /// The policy that it has now.
    pub replaced: Option<&'a PolicyFile>,
    /// The policies of the scopes that it inherits from, widest first.
    pub wider: &'a [PolicyFile],
    /// The files that are being imported into those scopes, in the same order.
    pub wider_sources: &'a [&'a Source],
}

/// Converts the files for one scope. Where the rules of several hosts meet, the strictest wins.
pub fn convert(sources: &[&Source], destination: Destination) -> Result<Converted, Error> {
    let mut ready = sources.iter().filter_map(|source| source.as_policy());
    let settings = match (ready.next(), ready.next()) {
        (None, _) => Map::new(),
        (Some(policy), None) if sources.len() == 1 => return unchanged(&policy, destination),
        (Some(policy), None) => policy.settings,
        (Some(_), Some(_)) => return Err(Error::TwoPolicies),
    };
    let files = Files { wider: destination.wider_sources, own: sources };
    let (mut draft, mut notes) = hosts::joined(files, destination.is_default);
    notes.extend(differences(&draft));
    if !destination.is_default {
        wider::keep_restrictions(&mut draft, destination, &files.hosts(), &mut notes);
    }
    replaced::keep_protections(&mut draft, destination, &settings, &mut notes);
    wider::place_last(&mut draft, destination.wider);

    let mut file = settings;
    file.insert("permission".to_owned(), draft.to_json());
    let text = format!(
        "// Converted from the rules of {}. Within a surface, the last match wins.\n{:#}\n",
        hosts::listed(&files.hosts()),
        serde_json::Value::from(file)
    );
    PolicyFile::parse(text.as_bytes())?;
    Ok(Converted { text, notes })
}

/// A file that is a policy already keeps its text and its meaning.
fn unchanged(policy: &ReadyPolicy, destination: Destination) -> Result<Converted, Error> {
    let mut notes = policy.notes.to_vec();
    let warnings = lint(policy.text.as_bytes())?.into_iter();
    notes.extend(warnings.map(|warning| Note::new(warning.message, warning.hint)));
    notes.extend(replaced::lost(&Draft::of_policy(policy.file), destination));
    Ok(Converted { text: policy.text.to_owned(), notes })
}

/// The ways in which any policy is stricter than a host, as far as they bear on these rules.
fn differences(draft: &Draft) -> Vec<Note> {
    let restricts = |surface: &&str| {
        let mut rules = draft.get(surface).iter();
        rules.any(|rule| {
            rule.action == Action::Deny || (rule.action == Action::Ask && !rule.is_catch_all())
        })
    };
    let runs_commands = draft.allows_any("bash") || draft.fallback() == Some(Action::Allow);
    let mut notes = Vec::new();
    if runs_commands || restricts(&"bash") {
        let message = "stricter here: a deny or ask also catches other spellings of its command, \
            and `sudo`, `eval` and computed commands always ask";
        notes.push(Note::new("commands", message));
    }
    if PATHS.iter().chain(&["read", "write", "edit"]).any(restricts) {
        let message = "stricter here: a deny or ask on files also holds for commands and searches \
            that could reach them, and its `*` crosses directories";
        notes.push(Note::new("files", message));
    }
    if runs_commands && draft.catch_all("path_write") > Some(Action::Allow) {
        let message = "stricter here: an allowed command that writes a file still meets the \
            `path_write` rule `*`; remove that rule to let such commands through";
        notes.push(Note::new("writes", message));
    }
    notes
}

/// A few of `items`, for a note.
fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown = items.iter().take(SHOWN).map(|item| format!("`{item}`"));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
