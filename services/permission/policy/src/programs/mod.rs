//! What is known of programs. The knowledge is in tables; the code here only applies it.

mod exposure;
mod find;
mod find_names;
pub(crate) mod forms;
mod harmless;
mod line;
mod operands;
mod output;
mod reading;
mod recursion;
mod risky;
mod search_table;
mod sed;
mod shape;
mod signed_in;
mod signed_in_table;
mod table;
mod variables;
mod wrapper_table;
mod wrappers;

use std::sync::LazyLock;

use foldhash::HashMap;

pub(crate) use exposure::{Shows, may_use_secrets};
pub(crate) use harmless::{git_subcommand, is_harmless, only_prints};
pub(crate) use operands::read;
pub(crate) use output::{Output, output};
pub(crate) use reading::{Names, Operand, Reading, Use};
pub(crate) use recursion::{Recursion, host_search};
pub(crate) use risky::{checkout_operand, fails_confined, is_privileged, is_risky};
pub(crate) use shape::{Shape, without_harmless_options};
pub(crate) use signed_in::{needs_sign_in, only_reads};
pub(crate) use variables::{OUTSIDE_VARIABLE, changes_what_runs, looks_secret, only_styles_output};
pub(crate) use wrapper_table::Trust;
pub(crate) use wrappers::{Inner, Unwrapped, unwrap_command};

use crate::access::Access;

/// What a program takes the words that are not options for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operands {
    /// Never paths.
    Text,
    /// Targets, branches or packages; a path only when it looks like one.
    Names,
    /// Perhaps paths, put to an unknown use.
    Unknown,
    Paths(Access),
    /// Like `Paths`, and the current directory when there are none.
    PathsOrHere(Access),
    /// A script, pattern or mode, then paths.
    ScriptThen(Access),
    /// A pattern and its replacement, then files to rewrite.
    Replacement,
    /// A pattern, then the roots of a search.
    Search(Access),
    /// The last is written, and the others are used like this.
    Transfer(Access),
    InputThenOutput,
}

/// What an option means for the analysis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Takes a value that is not a path.
    Text,
    /// Takes a name and a value.
    Pair,
    /// Takes a name and a file to read.
    NamedFile,
    Path(Access),
    /// Takes a file that says what else to read.
    List,
    /// Takes the directory that other paths start from.
    Directory,
    /// Takes the destination, so that every operand is a source.
    Destination,
    /// Takes a glob that selects files.
    Filter,
    /// Takes the script or pattern, so that the first operand is not it.
    Script,
    ScriptFile,
    /// Takes an interpreter's source text, unless a script file came first.
    Code,
    /// Takes `name=value`, where `@file` stands for what that file holds.
    Field,
    /// Takes a program to run.
    Runs,
    /// Takes `key=value`, where some keys name a program to run.
    Setting,
    /// The operands are rewritten.
    InPlace,
    /// The first operand is not a script or pattern.
    NoScript,
    /// Changes what later commands mean.
    Reconfigures,
    /// Takes no value, and changes nothing that a rule could care about.
    Harmless,
    /// Takes no value.
    Flag,
}

impl Role {
    fn values(self) -> usize {
        match self {
            Self::InPlace | Self::NoScript | Self::Reconfigures | Self::Harmless | Self::Flag => 0,
            Self::Pair | Self::NamedFile => 2,
            _ => 1,
        }
    }
}

#[derive(Debug)]
struct Program {
    operands: Operands,
    options: HashMap<&'static str, Role>,
    synonyms: Vec<Vec<&'static str>>,
    has_subcommands: bool,
    /// Its options are words after one dash, not clusters of letters.
    word_options: bool,
}

/// By name, such as `git` or `git commit`; the empty name stands for every other program.
static PROGRAMS: LazyLock<HashMap<String, Program>> = LazyLock::new(|| {
    let listed = |list: &str, name: &str| list.split_whitespace().any(|item| item == name);
    let mut programs = HashMap::default();
    for &(names, operands, options) in table::PROGRAMS {
        for name in names.split(',').map(str::trim) {
            let synonyms = table::SYNONYMS.iter().filter(|(program, _)| *program == name);
            let program = Program {
                operands,
                options: options
                    .iter()
                    .flat_map(|&(role, list)| {
                        list.split_whitespace().map(move |option| (option, role))
                    })
                    .collect(),
                synonyms: synonyms
                    .flat_map(|(_, groups)| {
                        groups.split(',').map(|group| group.split_whitespace().collect())
                    })
                    .collect(),
                has_subcommands: listed(table::WITH_SUBCOMMANDS, name),
                word_options: listed(table::WITH_WORD_OPTIONS, name),
            };
            programs.insert(name.to_owned(), program);
        }
    }
    programs
});

impl Program {
    fn named(name: &str) -> Option<&'static Self> {
        PROGRAMS.get(name)
    }

    fn synonyms_of(&self, word: &str) -> &[&'static str] {
        // Option parsers accept the start of a long option.
        let abbreviates =
            |name: &&str| word.len() > 3 && word.starts_with("--") && name.starts_with(word);
        let exact = self.synonyms.iter().find(|group| group.contains(&word));
        exact
            .or_else(|| self.synonyms.iter().find(|group| group.iter().any(abbreviates)))
            .map_or(&[], Vec::as_slice)
    }
}

/// Whether the shell itself evaluates this command's arguments, array subscripts included.
pub(crate) fn evaluates_subscripts(name: &str) -> bool {
    table::EVALUATING_BUILTINS.contains(&name)
}
