//! A command as a set of flags and a list of other words, whatever their order and grouping.

use std::borrow::Cow;

use super::Role;
use super::line::{Item, Line};

#[derive(Debug, Default)]
pub(crate) struct Shape<'a> {
    pub flags: Vec<Cow<'a, str>>,
    /// How many flags there are, not counting other ways to spell them.
    pub written_flags: usize,
    /// The words that are not flags, in each reading of which ones are an option's value.
    pub operands: Vec<Vec<&'a str>>,
    pub has_subcommands: bool,
}

impl<'a> Shape<'a> {
    /// What a command contains: each flag in all its spellings, with and without its value.
    pub fn of_command(words: &'a [impl AsRef<str>]) -> Self {
        let words = words.iter().map(AsRef::as_ref);
        let line = Line::split(words.clone());
        let mut shape = Self::default();
        let (mut all, mut after_leading_values, mut certain) = (Vec::new(), Vec::new(), Vec::new());
        let mut subcommand = None;
        for item in &line.items {
            match item {
                Item::Option { name, value, .. } => {
                    shape.written_flags += 1;
                    let synonyms = line.rows.iter().flat_map(|row| row.synonyms_of(name)).copied();
                    for name in synonyms.map(Cow::Borrowed).chain([name.clone()]) {
                        shape
                            .flags
                            .extend(value.map(|value| [&name, "=", value.text].concat().into()));
                        shape.flags.push(name);
                    }
                }
                Item::Operand { word, maybe_value: true } => {
                    all.push(word.text);
                    if !certain.is_empty() {
                        after_leading_values.push(word.text);
                    }
                }
                Item::Operand { word, .. } | Item::Subcommand(word) => {
                    subcommand.get_or_insert(word.text);
                    for reading in [&mut all, &mut after_leading_values, &mut certain] {
                        reading.push(word.text);
                    }
                }
            }
        }
        for alias in
            line.rows.iter().flat_map(|row| row.synonyms_of(subcommand.unwrap_or_default()))
        {
            let rest = after_leading_values.iter().skip(1).copied();
            shape.operands.push([*alias].into_iter().chain(rest).collect());
        }
        shape.operands.extend([all, after_leading_values, certain]);
        shape.operands.dedup();
        let options = words.take_while(|word| *word != "--");
        shape.flags.extend(options.filter(|word| word.starts_with('-')).map(Cow::Borrowed));
        shape.flags.sort_unstable();
        shape.flags.dedup();
        shape
    }

    /// What a pattern requires.
    pub fn of_pattern(words: &'a [String]) -> Self {
        // More letters after one dash are a word, such as `-delete`, rather than a cluster.
        const MAX_CLUSTER: usize = 5;
        let is_word = |word: &&String| {
            word.len() > MAX_CLUSTER && word.starts_with('-') && !word.starts_with("--")
        };
        let (whole, rest): (Vec<_>, Vec<_>) = words.iter().partition(is_word);
        let line = Line::split(rest.into_iter().map(String::as_str));
        let mut flags = Vec::from_iter(whole.into_iter().map(Cow::from));
        let mut operands = Vec::new();
        for item in &line.items {
            match item {
                Item::Option { name, value: Some(value), .. } if value.text != "*" => {
                    flags.push(format!("{name}={}", value.text).into());
                }
                Item::Option { name, .. } => flags.push(name.clone()),
                Item::Operand { word, .. } | Item::Subcommand(word) => operands.push(word.text),
            }
        }
        // What could not be taken apart, such as `-*`, must be there as it is.
        let is_odd = |word: &&String| {
            word.strip_prefix('-').is_some_and(|rest| {
                !rest.starts_with(|first: char| first == '-' || first.is_ascii_alphanumeric())
            })
        };
        flags.extend(words.iter().filter(is_odd).filter(|word| *word != "-").map(Cow::from));
        let has_subcommands = line.has_subcommands();
        Self { written_flags: flags.len(), flags, operands: vec![operands], has_subcommands }
    }
}

/// The command without global options that change nothing a rule cares about, if it has only
/// those. A directory among them is evaluated as a path, as it would be after `cd`.
pub(crate) fn without_harmless_options(words: &[Cow<str>]) -> Option<String> {
    let [program, first, ..] = words else { return None };
    if !first.starts_with('-') {
        return None;
    }
    let line = Line::split(words.iter().map(AsRef::as_ref));
    let is_harmless = |item: &&Item| {
        matches!(item, Item::Option { role: Some(Role::Harmless | Role::Directory), .. })
    };
    match line.items.iter().find(|item| !is_harmless(item))? {
        Item::Subcommand(word) => Some(format!("{program} {}", words.get(word.index..)?.join(" "))),
        _ => None,
    }
}
