//! Splits a command's words into options and operands, as far as the table knows the program.

use std::borrow::Cow;

use super::{Program, Role};
use crate::access::Access;
use crate::paths;

/// Text within the word at `index`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Text<'a> {
    pub index: usize,
    pub text: &'a str,
}

#[derive(Debug)]
pub(super) enum Item<'a> {
    Option {
        name: Cow<'a, str>,
        role: Option<Role>,
        value: Option<Text<'a>>,
    },
    Subcommand(Text<'a>),
    /// `maybe_value`: it follows an option that is not known, and may belong to it.
    Operand {
        word: Text<'a>,
        maybe_value: bool,
    },
}

pub(super) struct Line<'a> {
    pub name: &'a str,
    /// The program's row, then its subcommand's.
    pub rows: Vec<&'static Program>,
    pub items: Vec<Item<'a>>,
}

type Words<'a, 'w> = &'w mut dyn Iterator<Item = Text<'a>>;

impl<'a> Line<'a> {
    pub fn split(words: impl Iterator<Item = &'a str>) -> Self {
        let mut words = words.enumerate().map(|(index, text)| Text { index, text });
        let name = words.next().map_or("", |word| paths::basename(word.text));
        let rows = Program::named(name).or_else(|| Program::named("")).into_iter().collect();
        let mut line = Self { name, rows, items: Vec::new() };
        let mut wants_subcommand = line.has_subcommands();
        let mut options_ended = false;
        while let Some(word) = words.next() {
            let is_option = word.text.len() > 1
                && (word.text.starts_with('-') || (wants_subcommand && word.text.starts_with('+')));
            // To jq, `-1,env` is a filter.
            let is_option = is_option
                && (name != "jq"
                    || word.text.chars().nth(1).is_some_and(|it| it == '-' || it.is_alphabetic()));
            if word.text == "--" && !options_ended {
                options_ended = true;
            } else if is_option && !options_ended {
                line.option(word, &mut words);
            } else {
                let maybe_value = !options_ended
                    && matches!(
                        line.items.last(),
                        Some(Item::Option { role: None, value: None, .. })
                    );
                let row = wants_subcommand
                    .then(|| Program::named(&[name, " ", word.text].concat()))
                    .flatten();
                if wants_subcommand && (row.is_some() || !maybe_value) {
                    wants_subcommand = false;
                    line.rows.extend(row.or_else(|| Program::named(&[name, " *"].concat())));
                    line.items.push(Item::Subcommand(word));
                } else {
                    line.items.push(Item::Operand { word, maybe_value });
                }
            }
        }
        line
    }

    pub fn has_subcommands(&self) -> bool {
        self.rows.first().is_some_and(|row| row.has_subcommands)
    }

    pub fn subcommand(&self) -> Option<&'a str> {
        self.items.iter().find_map(|item| match item {
            Item::Subcommand(word) => Some(word.text),
            _ => None,
        })
    }

    pub fn operands(&self) -> impl Iterator<Item = Text<'a>> {
        self.items.iter().filter_map(|item| match item {
            Item::Operand { word, .. } => Some(*word),
            _ => None,
        })
    }

    pub fn options(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|item| match item {
            Item::Option { name, .. } => Some(name.as_ref()),
            _ => None,
        })
    }

    pub fn has_word_options(&self) -> bool {
        self.name == "find" || self.rows.first().is_some_and(|row| row.word_options)
    }

    pub fn role(&self, name: &str) -> Option<Role> {
        let options = &self.rows.last()?.options;
        let known = options.get(name).copied();
        if known.is_some() || name.len() <= 2 || !name.starts_with("--") {
            return known;
        }
        // Option parsers accept the start of a long option, and these are the ones that matter.
        let matters = |role: Role| {
            matches!(role, Role::Path(Access::Read | Access::Write) | Role::Runs | Role::InPlace)
                || matches!(role, Role::List | Role::Script | Role::ScriptFile)
        };
        let fitting =
            options.iter().filter(|(option, role)| matters(**role) && option.starts_with(name));
        fitting.min_by_key(|(option, _)| **option).map(|(_, role)| *role)
    }

    fn option(&mut self, word: Text<'a>, rest: Words<'a, '_>) {
        let within = |text| Text { text, ..word };
        if word.text.starts_with("--") || word.text.starts_with('+') || self.has_word_options() {
            let (name, value) = word
                .text
                .split_once('=')
                .map_or((word.text, None), |(name, value)| (name, Some(value)));
            let role = if name.starts_with('+') { Some(Role::Flag) } else { self.role(name) };
            return self.push_option(name.into(), role, value.map(within), rest);
        }
        for (at, letter) in word.text.char_indices().skip(1) {
            // ripgrep's `-.` is an option like any other.
            if !(letter.is_ascii_alphanumeric() || (letter == '.' && self.name == "rg")) {
                // An unknown option with its value attached: `-C../x`, `-f=x`, `-Isrc/x`.
                let start = if matches!(letter, '.' | '~' | '=') { at } else { at.min(2) };
                let text = word.text.get(start..).unwrap_or_default().trim_start_matches('=');
                if let Some(Item::Option { value: value @ None, .. }) =
                    self.items.last_mut().filter(|_| at > 1)
                {
                    *value = Some(within(text));
                }
                return;
            }
            let name = match word.text.get(..2) {
                Some(first) if at == 1 => Cow::Borrowed(first),
                _ => format!("-{letter}").into(),
            };
            let role = self.role(&name);
            let attached = word.text.get(at + 1..).filter(|text| !text.is_empty());
            // tree gives each letter of a cluster the next word.
            let is_detached =
                self.name == "tree" && attached.is_some_and(|it| it.parse::<u32>().is_err());
            let takes_rest =
                !is_detached && role.is_some_and(|role| role.values() > 0 || role == Role::InPlace);
            self.push_option(name, role, attached.filter(|_| takes_rest).map(within), rest);
            if takes_rest {
                return;
            }
        }
    }

    fn push_option(
        &mut self,
        name: Cow<'a, str>,
        role: Option<Role>,
        attached: Option<Text<'a>>,
        rest: Words<'a, '_>,
    ) {
        let value = match (role.map_or(0, Role::values), attached) {
            (0, _) | (_, Some(_)) => attached,
            (count, None) => rest.nth(count - 1),
        };
        self.items.push(Item::Option { name, role, value });
    }
}
