//! A command as a set of flags and a list of other words, whatever their order and grouping.

use super::Role;
use super::line::{Item, Line};

#[derive(Debug, Default)]
pub(crate) struct Shape {
    pub flags: Vec<String>,
    /// How many flags there are, not counting other ways to spell them.
    pub written_flags: usize,
    /// The words that are not flags, in each reading of which ones are an option's value.
    pub operands: Vec<Vec<String>>,
    pub has_subcommands: bool,
}

impl Shape {
    /// What a command offers: each flag in all its spellings, with and without its value.
    pub fn of_command(words: &[String]) -> Self {
        let line = Line::split(words);
        let mut shape = Self::default();
        let (mut all, mut after_leading_values, mut certain) = (Vec::new(), Vec::new(), Vec::new());
        let mut subcommand = None;
        for item in &line.items {
            match item {
                Item::Option { name, value, .. } => {
                    shape.written_flags += 1;
                    let synonyms = line.rows.iter().flat_map(|row| row.synonyms_of(name)).copied();
                    for name in synonyms.chain([name.as_ref()]) {
                        shape.flags.push(name.to_owned());
                        shape.flags.extend(value.map(|value| format!("{name}={}", value.text)));
                    }
                }
                Item::Operand { word, maybe_value: true } => {
                    all.push(word.text.to_owned());
                    if !certain.is_empty() {
                        after_leading_values.push(word.text.to_owned());
                    }
                }
                Item::Operand { word, .. } | Item::Subcommand(word) => {
                    subcommand.get_or_insert(word.text);
                    for reading in [&mut all, &mut after_leading_values, &mut certain] {
                        reading.push(word.text.to_owned());
                    }
                }
            }
        }
        for alias in
            line.rows.iter().flat_map(|row| row.synonyms_of(subcommand.unwrap_or_default()))
        {
            let rest = after_leading_values.iter().skip(1).cloned();
            shape.operands.push([(*alias).to_owned()].into_iter().chain(rest).collect());
        }
        shape.operands.extend([all, after_leading_values, certain]);
        shape.operands.dedup();
        let options = words.iter().take_while(|word| *word != "--");
        shape.flags.extend(options.filter(|word| word.starts_with('-')).cloned());
        shape.flags.sort_unstable();
        shape.flags.dedup();
        shape
    }

    /// What a pattern demands.
    pub fn of_pattern(words: &[String]) -> Self {
        // More letters after one dash are a word, such as `-delete`, rather than a cluster.
        const MAX_CLUSTER: usize = 5;
        let is_word = |word: &&String| {
            word.len() > MAX_CLUSTER && word.starts_with('-') && !word.starts_with("--")
        };
        let (whole, rest): (Vec<_>, Vec<_>) = words.iter().partition(is_word);
        let line = Line::split(&rest);
        let mut flags: Vec<String> = whole.into_iter().cloned().collect();
        let mut operands = Vec::new();
        for item in &line.items {
            match item {
                Item::Option { name, value: Some(value), .. } if value.text != "*" => {
                    flags.push(format!("{name}={}", value.text));
                }
                Item::Option { name, .. } => flags.push(name.to_string()),
                Item::Operand { word, .. } | Item::Subcommand(word) => {
                    operands.push(word.text.to_owned())
                }
            }
        }
        // What could not be taken apart, such as `-*`, must be there as it is.
        let is_odd = |word: &&String| {
            word.strip_prefix('-').is_some_and(|rest| {
                !rest.starts_with(|first: char| first == '-' || first.is_ascii_alphanumeric())
            })
        };
        flags.extend(words.iter().filter(is_odd).filter(|word| *word != "-").cloned());
        let has_subcommands = line.has_subcommands();
        Self { written_flags: flags.len(), flags, operands: vec![operands], has_subcommands }
    }
}

/// The command without global options that change nothing a rule cares about, if it has only
/// those. A directory among them is judged as a path, as it would be after `cd`.
pub(crate) fn without_harmless_options(words: &[String]) -> Option<String> {
    let [program, first, ..] = words else { return None };
    if !first.starts_with('-') {
        return None;
    }
    let line = Line::split(words);
    let is_harmless = |item: &&Item| {
        matches!(item, Item::Option { role: Some(Role::Harmless | Role::Directory), .. })
    };
    match line.items.iter().find(|item| !is_harmless(item))? {
        Item::Subcommand(word) => Some(format!("{program} {}", words.get(word.index..)?.join(" "))),
        _ => None,
    }
}
