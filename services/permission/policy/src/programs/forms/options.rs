//! What one word of options, such as `-rf` or `--force=true`, does to a command.

use super::Row;
use super::words::{self, fits, listed};

#[derive(Debug, Default)]
pub(super) struct Options {
    pub risky: bool,
    pub writing: bool,
    pub looking: bool,
    pub code: bool,
    /// The next word is a value.
    pub takes_next: bool,
    /// The next word may be a value or an operand.
    pub may_take_next: bool,
}

impl Options {
    pub fn of(row: &Row, word: &str) -> Self {
        let (name, value) =
            word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let mut found = Self::default();
        let is_listed = found.note(row, name);
        let is_common = !is_listed && name.len() > 2 && found.note_common(name);
        if !is_listed && !is_common && !name.starts_with("--") {
            return Self::of_letters(row, word);
        }
        if !is_listed {
            // Option parsers accept the start of a long option.
            let starts = |list: &str| {
                name.len() > 2 && list.split_whitespace().any(|option| option.starts_with(name))
            };
            found.risky |= starts(row.risky) || (row.closed && !found.looking);
            found.writing |= starts(row.writing);
            found.code |= starts(row.code);
            // Go's programs take `--flag` for `-flag`, and most take `--no-flag` to undo `--flag`.
            let (single, undone) = (name.get(1..).unwrap_or_default(), name.strip_prefix("--no-"));
            found.risky |= listed(row.risky, single)
                || undone.is_some_and(|flag| {
                    listed(row.looking, &format!("--{flag}")) || fits(words::LOOKING_OPTIONS, flag)
                });
            found.writing |= listed(row.writing, single);
            found.may_take_next = !fits(words::SWITCHES, name.trim_start_matches('-'));
        }
        if let Some(value) = value {
            (found.takes_next, found.may_take_next) = (false, false);
            // As in `--dry-run=false`.
            if found.looking && listed("false none no off 0", &value.to_ascii_lowercase()) {
                (found.looking, found.risky) = (false, true);
            }
        }
        found
    }

    fn of_letters(row: &Row, word: &str) -> Self {
        let mut found = Self::default();
        let mut letters = word.chars().skip(1).peekable();
        while let Some(letter) = letters.next() {
            let is_listed = found.note(row, &format!("-{letter}"));
            found.risky |= row.closed && !is_listed;
            found.may_take_next = !is_listed;
            if found.takes_next {
                found.takes_next = letters.peek().is_none();
                break;
            }
        }
        found
    }

    /// Adds what the row says of an option, and tells whether it says anything.
    fn note(&mut self, row: &Row, name: &str) -> bool {
        let lists = [row.risky, row.writing, row.looking, row.code, row.valued, row.switches];
        let found @ [risky, writing, looking, code, valued, _] =
            lists.map(|list| listed(list, name));
        self.risky |= risky;
        self.writing |= writing;
        self.looking |= looking;
        self.code |= code;
        self.takes_next = valued || code;
        found.contains(&true)
    }

    fn note_common(&mut self, name: &str) -> bool {
        let name = name.trim_start_matches('-');
        self.risky = fits(words::RISKY_OPTIONS, name);
        self.writing = fits(words::WRITING_OPTIONS, name);
        self.looking = fits(words::LOOKING_OPTIONS, name);
        self.risky || self.writing || self.looking
    }
}
