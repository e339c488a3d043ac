//! Which of a command's words are paths, and what is done to them.

use std::collections::BTreeMap;

use super::line::{Item, Line, Text};
use super::reading::{HERE, Operand, Reading, Use};
use super::{Operands, Role, exposure, find, recursion, sed, table, variables};
use crate::access::Access;
use crate::file::{CommandEffect, Effects};
use crate::{paths, wildcard};

pub(crate) fn read<'a>(
    words: &'a [&'a str],
    declared: &BTreeMap<String, CommandEffect>,
) -> Reading<'a> {
    let mut reading = Reading::default();
    let name = words.first().map_or("", |word| paths::basename(word));
    if name == "find" {
        return find::read(words);
    }
    let own = find::split_fd(name, words, &mut reading);
    let line = Line::split(own.iter().copied());
    let mut kind = line.rows.last().map_or(Operands::Unknown, |row| row.operands);
    if name == "rg" && line.options().any(|option| option == "--files") {
        kind = Operands::Search(Access::Inspect);
    }
    reading.recursion = recursion::of(&line);
    if name == "git" && only_names_files(&line) {
        (kind, reading.recursion) = (Operands::Paths(Access::Inspect), None);
    }
    reading.writes_second_operand = kind == Operands::InputThenOutput;
    reading.sets_up = table::SETTING_UP.split(' ').any(|program| program == name);
    reading.is_opaque = kind == Operands::Unknown;
    reading.uses_directory = kind != Operands::Text;
    let declared = matches!(kind, Operands::Unknown | Operands::Names)
        .then(|| declared_effects(declared, name, &line))
        .flatten();
    let loose = match declared {
        Some(Effects { read: false, write: false }) => None,
        Some(Effects { read: true, write: false }) => Some(Access::Read),
        Some(Effects { read: false, write: true }) => Some(Access::Write),
        Some(_) => Some(Access::Edit),
        None => loose_access(kind),
    };

    let (mut operands, mut scripts) = (Vec::new(), Vec::new());
    let (mut has_script, mut in_place, mut destination) = (false, false, None);
    // BSD programs, as on macOS, take every word after their first file for a file.
    let files_before = match kind {
        Operands::Paths(Access::Read) if !line.has_subcommands() && name != "diff" => Some(0),
        Operands::ScriptThen(Access::Read) if name == "sed" => Some(1),
        _ => None,
    };
    for item in &line.items {
        let (option, role, value) = match item {
            Item::Subcommand(word) => {
                reading.operands.extend(loose.map(|access| Operand {
                    index: word.index,
                    text: word.text,
                    used: Use::Name(access),
                }));
                continue;
            }
            Item::Operand { word, .. } => {
                let keyed = word.text.find('=').and_then(|at| word.text.split_at_checked(at + 1));
                match keyed.and_then(|(key, text)| Some((line.role(key)?, text))) {
                    Some((role, text)) => (word.text, Some(role), Some(Text { text, ..*word })),
                    None if line.role(word.text) == Some(Role::Reconfigures) => {
                        (word.text, Some(Role::Reconfigures), None)
                    }
                    None => {
                        operands.push(*word);
                        continue;
                    }
                }
            }
            Item::Option { name, role, value } => (name.as_ref(), *role, *value),
        };
        has_script |= matches!(role, Some(Role::Script | Role::ScriptFile | Role::NoScript));
        in_place |= role == Some(Role::InPlace);
        if let Some(value) = value.filter(|_| files_before.is_some_and(|it| operands.len() > it)) {
            reading.add(value, Use::Name(Access::Read));
        }
        // The other side of a comparison may be a directory as well.
        reading.roots.extend(
            value
                .filter(|_| name == "diff" && role == Some(Role::Path(Access::Read)))
                .map(|it| (it.index, it.text)),
        );
        match (role, value) {
            (Some(Role::Runs | Role::Reconfigures), _) => reading.runs = Some(option.to_owned()),
            (Some(Role::Setting), Some(value)) if setting_runs(value.text) => {
                reading.runs = Some(option.to_owned())
            }
            (Some(Role::Path(access)), Some(value)) => reading.add(value, Use::Path(access)),
            (Some(Role::ScriptFile | Role::NamedFile | Role::List), Some(value)) => {
                reading.add(value, Use::Path(Access::Read))
            }
            (Some(Role::Directory), Some(value)) => reading.add(value, Use::Directory),
            (Some(Role::Filter), Some(value)) => reading.add(value, Use::Filter),
            (Some(Role::Code), Some(value)) if operands.is_empty() => reading.add(value, Use::Code),
            (Some(Role::Code), Some(value)) => reading.add(value, Use::Maybe(Access::Unknown)),
            (Some(Role::Field), Some(value)) => {
                if let Some((_, text)) = value.text.split_once("=@") {
                    reading.add(Text { text, ..value }, Use::Path(Access::Read));
                }
            }
            (Some(Role::Script), Some(value)) => scripts.push(value),
            (Some(Role::Destination), _) => destination = value,
            (None, Some(value)) if value.text != "/" => {
                loose.into_iter().for_each(|access| reading.add(value, Use::Name(access)))
            }
            _ => {}
        }
    }

    if let Operands::ScriptThen(_) | Operands::Search(_) = kind {
        // An empty word after `sed -i` is BSD's backup suffix.
        operands.retain(|word| !(in_place && word.text.is_empty()));
        if !has_script && !operands.is_empty() {
            scripts.push(operands.remove(0));
        }
    }
    if kind == Operands::Replacement {
        operands.drain(..operands.len().min(2));
    }
    if matches!(name, "sed" | "gsed") {
        scripts.iter().for_each(|script| sed::read(*script, &mut reading));
    }
    if in_place {
        kind = Operands::Paths(Access::Edit);
    }
    reading.exposure = exposure::of(&line, kind, &scripts);
    let searches_here = reading.recursion.as_ref().is_some_and(|it| it.defaults_to_here);
    // GNU programs then do nothing and BSD ones go on, so no use is proven.
    if line.items.iter().any(|item| matches!(item, Item::Option { name, .. } if name == "--help"))
        && kind == Operands::Paths(Access::Write)
    {
        kind = Operands::Paths(Access::Unknown);
    }
    match kind {
        Operands::PathsOrHere(_) if operands.is_empty() => operands.push(HERE),
        Operands::Search(Access::Inspect) if operands.is_empty() => operands.push(HERE),
        _ if operands.is_empty() && searches_here => operands.push(HERE),
        Operands::Transfer(_) if operands.len() > 1 || destination.is_some() => {
            transfer(
                destination.or_else(|| operands.pop()),
                destination.is_some(),
                &operands,
                &mut reading,
            );
        }
        _ => {}
    }
    reading.roots.extend(operands.iter().map(|word| (word.index, word.text)));
    for (position, word) in operands.into_iter().enumerate() {
        let used = match (kind, loose) {
            (Operands::InputThenOutput, _) => {
                Use::Path(if position == 0 { Access::Read } else { Access::Write })
            }
            (Operands::Replacement, _) => Use::Path(Access::Edit),
            (Operands::Text, _) if matches!(name, "echo" | "printf") => Use::Printed,
            (_, None) => continue,
            (Operands::Names, Some(access)) => Use::Name(access),
            (Operands::Unknown, Some(access)) => Use::Maybe(access),
            // git's operands are also revisions, such as `HEAD:path`.
            (Operands::Paths(access) | Operands::ScriptThen(access), _)
                if line.has_subcommands() =>
            {
                Use::Maybe(access)
            }
            (
                Operands::Paths(access)
                | Operands::PathsOrHere(access)
                | Operands::ScriptThen(access)
                | Operands::Search(access)
                | Operands::Transfer(access),
                _,
            ) => Use::Path(access),
            (Operands::Text, _) => continue,
        };
        reading.add(word, used);
    }
    reading
}

/// Whether a git command neither shows nor changes what its paths hold.
fn only_names_files(line: &Line) -> bool {
    let subcommand = line.subcommand().unwrap_or_default();
    table::GIT_NAMES_ONLY.iter().any(|(name, required, others)| {
        let is_in = |list: &str, option: &str| list.split_whitespace().any(|it| it == option);
        *name == subcommand
            && (required.is_empty() || line.options().any(|option| is_in(required, option)))
            && line.options().all(|option| is_in(required, option) || is_in(others, option))
    })
}

/// What may be done to a path in an option that the table does not list.
fn loose_access(kind: Operands) -> Option<Access> {
    match kind {
        Operands::Text => None,
        Operands::Paths(access)
        | Operands::PathsOrHere(access)
        | Operands::ScriptThen(access)
        | Operands::Search(access)
            if !access.may_write() =>
        {
            Some(access)
        }
        _ => Some(Access::Unknown),
    }
}

fn transfer<'a>(
    destination: Option<Text<'a>>,
    is_directory: bool,
    sources: &[Text],
    reading: &mut Reading<'a>,
) {
    let Some(destination) = destination else { return };
    reading.add(destination, Use::Path(Access::Write));
    if is_directory || sources.len() > 1 || destination.text.ends_with(['/', '.']) {
        let created = |source: &Text| {
            (destination.index, format!("{}/{}", destination.text, paths::basename(source.text)))
        };
        reading.created.extend(sources.iter().map(created));
    }
}

fn setting_runs(setting: &str) -> bool {
    let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
    let key = key.trim().to_ascii_lowercase();
    !variables::is_harmless_program(value)
        && table::RUNNING_SETTINGS
            .split_whitespace()
            .any(|pattern| wildcard::matches(pattern, &key))
}

/// The policy's `commandEffects`: the deepest subcommand that declares any, unless an option voids it.
fn declared_effects(
    declared: &BTreeMap<String, CommandEffect>,
    name: &str,
    line: &Line,
) -> Option<Effects> {
    let mut entry = declared.get(name)?;
    let mut effects = None;
    let mut subcommands = line.items.iter().filter_map(|item| match item {
        Item::Subcommand(word) | Item::Operand { word, .. } => Some(word.text),
        Item::Option { .. } => None,
    });
    loop {
        let voids = |item: &Item| matches!(item, Item::Option { name, .. } if entry.unless_option.iter().any(|option| option == name));
        if line.items.iter().any(voids) {
            return None;
        }
        effects = entry.effects.or(effects);
        match subcommands.next().and_then(|word| entry.subcommands.get(word)) {
            Some(deeper) => entry = deeper,
            None => return effects,
        }
    }
}
