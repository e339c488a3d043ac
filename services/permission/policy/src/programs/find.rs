//! `find` and `fd`, whose arguments are an expression and may hold whole commands.

use super::line::Text;
use super::reading::{HERE, Reading, Use};
use super::{Names, Operands, Program, Shows, find_names};
use crate::access::Access;
use crate::{Symlinks, Traversal, paths};

const RUNS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
const WRITES: &[&str] = &["-fprint", "-fprint0", "-fprintf", "-fls"];
const READS: &[&str] = &["-files0-from"];
const FILTERS: &[&str] = &["-name", "-iname", "-path", "-ipath", "-wholename"];
const TEXTS: &[&str] = &["-regex", "-iregex", "-printf", "-lname", "-newermt", "-mtime", "-mmin"];
/// With one of these, its output is not just the names that it finds.
const OTHER_OUTPUT: &[&str] =
    &["-printf", "-ls", "-fprintf", "-fls", "-fprint", "-fprint0", "--help"];
const LEADING: &[&str] = &["-H", "-L", "-P", "-E", "-x", "-s", "-f", "-O1", "-O2", "-O3", "--"];
const FD_RUNS: &[&str] = &["-x", "-X", "--exec", "--exec-batch"];

pub(super) fn read<'a>(words: &'a [&'a str]) -> Reading<'a> {
    let mut reading = Reading { uses_directory: true, ..Reading::default() };
    let mut rest =
        words.iter().enumerate().map(|(index, &text)| Text { index, text }).skip(1).peekable();
    while rest.next_if(|word| LEADING.contains(&word.text)).is_some() {}
    let is_root = |word: &Text| !word.text.starts_with('-') && !matches!(word.text, "(" | "!");
    let mut roots: Vec<_> = std::iter::from_fn(|| rest.next_if(is_root)).collect();
    if roots.is_empty() {
        roots.push(HERE);
    }
    let expression = rest.peek().and_then(|first| words.get(first.index..)).unwrap_or_default();
    reading.exposure.shows = Shows::ByOption;
    if expression.iter().any(|word| READS.contains(word)) || words.contains(&"-f") {
        reading.exposure.unnamed_files = Some("it takes its roots from elsewhere".to_owned());
    } else {
        reading.found = Some(found(words, &roots, expression));
        reading.prints_found =
            !expression.iter().any(|word| RUNS.contains(word) || OTHER_OUTPUT.contains(word));
    }
    // Filters of what is left out name nothing that is touched.
    let last_prune = words.iter().rposition(|word| *word == "-prune").unwrap_or(0);
    let (mut access, mut negated) = (Access::Inspect, false);
    while let Some(word) = rest.next() {
        let used = match word.text {
            option if WRITES.contains(&option) => Some(Use::Path(Access::Write)),
            option if READS.contains(&option) => Some(Use::Path(Access::Read)),
            option if FILTERS.contains(&option) && !negated && word.index > last_prune => {
                Some(Use::Filter)
            }
            _ => None,
        };
        if used.is_some() || FILTERS.contains(&word.text) || TEXTS.contains(&word.text) {
            let value = rest.next();
            reading
                .exposure
                .texts
                .extend(value.filter(|_| TEXTS.contains(&word.text)).map(|it| it.index));
            value.zip(used).into_iter().for_each(|(value, used)| reading.add(value, used));
        } else if RUNS.contains(&word.text) {
            let ends = |end: &Text| {
                end.text == ";" || (end.text == "+" && words.get(end.index - 1) == Some(&"{}"))
            };
            let end = rest.find(ends).map_or(words.len(), |end| end.index);
            reading.commands.push(word.index + 1..end);
            reading.runs_elsewhere |= word.text.ends_with("dir");
            // The command is handed what is found.
            if access == Access::Inspect
                && !words.get(word.index + 1).is_some_and(|it| only_looks(it))
            {
                access = Access::Read;
            }
        } else if word.text == "-delete" {
            access = Access::Write;
        }
        negated = matches!(word.text, "!" | "-not");
    }
    reading.exposure.values.clone_from(&reading.exposure.texts);
    roots.into_iter().for_each(|root| reading.add(root, Use::Path(access)));
    reading
}

fn only_looks(program: &str) -> bool {
    Program::named(paths::basename(program)).is_some_and(|row| {
        matches!(
            row.operands,
            Operands::Text
                | Operands::Paths(Access::Inspect)
                | Operands::PathsOrHere(Access::Inspect)
        )
    })
}

/// What the actions of an expression can be handed.
fn found<'a>(words: &[&str], roots: &[Text<'a>], expression: &[&str]) -> Names<'a> {
    // Only at the very start is a word sure not to be another's value.
    let (max_depth, rest) = match expression {
        ["-maxdepth", depth, rest @ ..] if !rest.contains(&"-maxdepth") => {
            (depth.parse().ok(), rest)
        }
        _ => (None, expression),
    };
    let follows = words.iter().any(|word| matches!(*word, "-L" | "-follow"));
    let branches = rest.iter().any(|word| matches!(*word, "-o" | "-or" | ","));
    Names {
        roots: roots.iter().map(|root| (root.index, root.text)).collect(),
        traversal: Traversal {
            max_depth,
            symlinks: if follows { Symlinks::Follow } else { Symlinks::Files },
            only_names: find_names::of(expression).unwrap_or_default(),
            ..Traversal::default()
        },
        only_files: rest.starts_with(&["-type", "f"]) && !branches,
    }
}

/// Takes the commands off the end of `fd`'s words, and returns the rest.
pub(super) fn split_fd<'a>(
    name: &str,
    words: &'a [&'a str],
    reading: &mut Reading,
) -> &'a [&'a str] {
    if !matches!(name, "fd" | "fdfind") {
        return words;
    }
    let is_run = |word: &str| {
        FD_RUNS.contains(&word)
            || (word.starts_with('-') && !word.starts_with("--") && word.ends_with(['x', 'X']))
    };
    let joined = |word: &&&str| {
        ["--exec=", "--exec-batch=", "-x", "-X"].iter().any(|run| word.starts_with(run))
            && !is_run(word)
    };
    let Some(start) = words.iter().position(|word| is_run(word)) else {
        reading.runs = words.iter().find(joined).map(|word| (*word).to_owned());
        return words;
    };
    reading.commands.push(start + 1..words.len());
    reading.appends_found = true;
    if words.iter().rev().skip(1).any(|word| *word == ";") {
        reading.runs = Some("--exec".to_owned());
    }
    words.get(..start).unwrap_or(words)
}
