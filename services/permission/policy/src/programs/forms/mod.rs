//! Which forms of a command one approval may stand for. The knowledge is in `table` and `words`.

mod options;
mod reader;
mod scripts;
mod table;
pub(crate) mod words;

use std::sync::LazyLock;

use foldhash::HashMap;

/// What an approval of a command may be widened to, and what a grant must spell out to cover it.
#[derive(Debug)]
pub(crate) struct Form {
    pub reach: Reach,
    /// By position, the words that a pattern's bare `*` does not stand for.
    pub needs: Vec<(usize, Need)>,
    /// It forces, destroys or publishes something, or may.
    pub is_risky: bool,
    /// The position of an awk program whose `$` names fields and no shell variable.
    pub awk_program: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// This many words say what it does, and the others may vary.
    After(usize),
    /// The last word starts a family of scripts, such as `lint` and `lint:fix`.
    Family,
    Exact,
    /// Its words do not say what it does, as when it runs what it reads. No grant covers it.
    Once,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// The pattern has this very word.
    Literal,
    /// The pattern has this word, or one like `scripts/*` that fits it.
    Like,
}

impl Form {
    pub fn of(words: &[String]) -> Self {
        reader::read(&Vec::from_iter(words.iter().map(String::as_str)), 0)
    }
}

/// What a program or subcommand takes its operands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Rest {
    /// It only reads, whatever they are.
    Reads,
    /// One is as good as another: tests, packages, branches.
    Any,
    /// Files that it changes.
    Files,
    /// The first says where or what, as a remote does, and the others may vary.
    Target,
    /// The first names a script of the project.
    Task,
    /// Nouns and then a verb, as in `gh pr view` or `docker logs`.
    Verbs,
    /// The same, where any noun may name a service, as in `aws logs delete-log-group`.
    Services,
    /// Each may change what it does.
    Unknown,
    Destructive,
    /// The first is a program's file.
    Script,
    /// Those after this many are statements. With none, it runs what it reads.
    Statements(usize),
    /// A command, which runs here.
    Command,
    /// After this many, a command that runs elsewhere, where its paths are not evaluated.
    Remote(usize),
    Awk,
    Sed,
}

/// A program or subcommand. Each list has spaces between its items.
#[derive(Debug)]
struct Row {
    /// Commas separate commands, and `|` the choices for one word.
    names: &'static str,
    rest: Rest,
    /// Options that take a value.
    valued: &'static str,
    /// Options that take none.
    switches: &'static str,
    /// Options that force or destroy.
    risky: &'static str,
    /// Every option that this row does not list is risky.
    closed: bool,
    /// Options that make it write. A grant covers them only if it has them.
    writing: &'static str,
    /// Options that make it only look, or hold it back. An offer keeps them.
    looking: &'static str,
    /// Options whose value is code, or a file of code.
    code: &'static str,
    /// Wildcard patterns for operands that force or destroy.
    risky_operands: &'static str,
    /// With more operands than this it changes something, unless an option says to only look.
    most_operands: usize,
}

/// By name, such as `git` or `git stash list`.
static ROWS: LazyLock<HashMap<String, &'static Row>> = LazyLock::new(|| {
    let named = |row: &'static Row| spellings(row.names).map(move |name| (name, row));
    table::ROWS.iter().flat_map(named).collect()
});

/// Each command of a list in which commas separate commands, and `|` the choices for one word.
pub(super) fn spellings(names: &str) -> impl Iterator<Item = String> {
    names.split(',').flat_map(|command| {
        command.split_whitespace().fold(vec![String::new()], |starts, choices| {
            let longer = |start: &String| {
                let join = |choice| format!("{start} {choice}").trim_start().to_owned();
                choices.split('|').map(join).collect::<Vec<_>>()
            };
            starts.iter().flat_map(longer).collect()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_has_one_row_and_each_subcommand_a_parent() {
        let mut seen = std::collections::HashSet::new();
        for name in table::ROWS.iter().flat_map(|row| spellings(row.names)) {
            let parent = name.rsplit_once(' ').map(|(parent, _)| parent);
            assert!(parent.is_none_or(|parent| ROWS.contains_key(parent)), "{name} has no parent");
            assert!(seen.insert(name.clone()), "{name} has two rows");
        }
    }
}
