//! What a script's variables may hold.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::value::{Argument, Unknown};

/// How many values are kept for one variable, and how many combinations are tried for one command.
pub(super) const MAX_VALUES: usize = 256;

/// The shell keeps numbers in these.
const NUMBERS: &[&str] =
    &["?", "#", "$", "!", "RANDOM", "SECONDS", "LINENO", "PPID", "UID", "EUID"];
/// The shell fills these with text, whatever the script assigned to them.
const SET_BY_SHELL: &[&str] = &["_", "@", "*", "REPLY", "OLDPWD", "OPTARG", "MAPFILE", "DIRSTACK"];

/// The variables that are certain to have been assigned at some point of the script.
#[derive(Clone, Default)]
pub(super) struct Assigned(Rc<BTreeSet<String>>);

#[derive(Default)]
pub(super) struct Variables {
    by_name: BTreeMap<String, Values>,
    pub assigned: Assigned,
    /// Something ran that may have set any of them, or changed how they are split.
    pub untracked: bool,
    /// A new value makes its variable unknown, so that a loop which keeps changing one settles.
    pub widening: bool,
    /// Counts changes, which tells whether a loop needs another round.
    pub changes: usize,
}

#[derive(Default)]
struct Values {
    known: Vec<Argument>,
    /// What it may hold besides its known values.
    other: Unknown,
    overflowed: bool,
}

fn is_set_by_shell(name: &str) -> bool {
    SET_BY_SHELL.contains(&name)
        || name.starts_with("BASH")
        || name.starts_with(|first: char| first.is_ascii_digit())
}

impl Variables {
    /// Every value that the variable has been seen to take.
    pub fn known(&self, name: &str) -> &[Argument] {
        self.by_name.get(name).map_or(&[], |values| &values.known)
    }

    /// Whether it has taken more values than are kept.
    pub fn has_overflowed(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|values| values.overflowed)
    }

    /// Whether its value comes from the script, and not from the environment.
    pub fn is_assigned(&self, name: &str) -> bool {
        self.assigned.0.contains(name)
    }

    pub fn mark_assigned(&mut self, name: &str) {
        // Past this, copying the set for each branch would cost more than the script's length.
        if self.assigned.0.len() < MAX_VALUES && !self.is_assigned(name) {
            Rc::make_mut(&mut self.assigned.0).insert(name.to_owned());
        }
    }

    /// What it may hold besides its known values.
    pub fn unknown(&self, name: &str) -> Unknown {
        match self.by_name.get(name) {
            None if NUMBERS.contains(&name) => Unknown::Number,
            Some(values) if self.is_assigned(name) && !self.untracked && !is_set_by_shell(name) => {
                // A listing is evaluated only while its variable is unknown, so not once it has known values.
                if values.known.is_empty() { values.other.clone() } else { values.other.altered() }
            }
            _ => Unknown::Anything,
        }
    }

    /// Whether evaluating it as arithmetic can only give a number. The environment's own are trusted.
    pub fn is_numeric(&self, name: &str) -> bool {
        let is_number =
            |value: &Argument| value.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        !self.untracked
            && !is_set_by_shell(name)
            && self.by_name.get(name).is_none_or(|values| {
                matches!(values.other, Unknown::Covered | Unknown::Number)
                    && values.known.iter().all(is_number)
            })
    }

    pub fn remember(&mut self, name: &str, value: Argument) {
        let values = self.by_name.entry(name.to_owned()).or_default();
        let is_same = |known: &Argument| {
            (&known.text, &known.glob, &known.unknown) == (&value.text, &value.glob, &value.unknown)
        };
        let other = if value.unknown_at == Some(0) {
            // The text that follows an unknown start is not kept.
            if value.is_one_value || value.unknown == Unknown::Covered {
                value.unknown
            } else {
                Unknown::Anything
            }
        } else if values.known.iter().any(is_same) {
            return;
        } else if self.widening || values.known.len() >= MAX_VALUES {
            values.overflowed |= !self.widening;
            Unknown::Anything
        } else {
            self.changes += 1;
            return values.known.push(value);
        };
        let other = values.other.or(&other);
        self.changes += usize::from(other != values.other);
        values.other = other;
    }
}
