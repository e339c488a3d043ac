//! What a command prints, where that bounds what the next one is given.

use super::line::Line;
use super::{Names, Reading, Use};
use crate::{IgnoreFiles, Symlinks, Traversal};

/// Programs that print some of the lines that they are fed, with the options that keep lines whole.
const LINE_FILTERS: &[(&str, &str)] = &[
    ("sort", "-u -r -n -V -f -z"),
    ("uniq", ""),
    ("cat", ""),
    ("head", "-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    ("tail", "-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    ("grep", "-v -i -E -F -e -w -x"),
    ("egrep", "-v -i -e -w -x"),
];
/// Options with which grep and ripgrep still print one whole name on each line.
const NAME_OPTIONS: &str = "-l -L --files --files-with-matches -r -R --recursive -i -E -F -P -w -s -I \
    -e -Z -0 --null -g --glob -t --type --include --exclude --exclude-dir --hidden -n";
const REVISION_OPTIONS: &str = "--short --verify -q --quiet --abbrev-ref --tags --always --abbrev \
    --show-current --max-count --max-parents -n -1 --count --fork-point";

#[derive(Debug)]
pub(crate) enum Output<'a> {
    Other,
    /// Whole numbers.
    Number,
    /// Names of git commits or branches.
    Revision,
    /// Some of the lines of its input.
    Filtered,
    /// Its input without some characters.
    Trimmed,
    Names(Names<'a>),
}

pub(crate) fn output<'a>(words: &'a [&'a str], reading: &Reading<'a>) -> Output<'a> {
    let line = Line::split(words.iter().copied());
    let has = |name| line.options().any(|option| option == name);
    let only = |list: &str| line.options().all(|option| list.split(' ').any(|it| it == option));
    let operands = || line.operands().map(|word| word.text);
    let has_files =
        reading.operands.iter().any(|it| it.index > 0 && matches!(it.used, Use::Path(_)));
    let names = |roots, traversal: Traversal, only_files| {
        // A program that is given a link's name follows it.
        let symlinks = traversal.symlinks.max(Symlinks::Files);
        Output::Names(Names { roots, traversal: Traversal { symlinks, ..traversal }, only_files })
    };
    let here = vec![(0, "./")];
    let tracked = Traversal { ignore_files: IgnoreFiles::Git, ..Traversal::default() };
    let is_number = |word: &str| word.parse::<u64>().is_ok();
    let lists_matches = has("-l") || has("--files-with-matches") || has("--files");
    let filter = LINE_FILTERS.iter().find(|(name, _)| *name == line.name);
    match (line.name, words.get(1).copied().unwrap_or_default()) {
        ("find", _) if reading.prints_found => {
            reading.found.clone().map_or(Output::Other, Output::Names)
        }
        ("wc", _) if !has_files => Output::Number,
        ("seq", _) if only("") && operands().all(is_number) => Output::Number,
        ("nproc", "") | ("date", "+%s") if words.len() <= 2 => Output::Number,
        ("tr", "-d") if words.len() == 3 => Output::Trimmed,
        ("grep", _) if has("-c") && only("-c -v -i -E -F -e -w") && reading.roots.len() < 2 => {
            Output::Number
        }
        ("grep" | "rg", _) if lists_matches && only(NAME_OPTIONS) => match &reading.recursion {
            // To ripgrep, `-r` gives a replacement.
            Some(it) if line.name == "grep" || !has("-r") => {
                names(reading.roots.clone(), it.traversal.clone(), true)
            }
            _ => Output::Other,
        },
        ("ls", _) if only("-1 -t -r -S -A") && operands().next().is_none() => {
            let traversal =
                Traversal { max_depth: Some(1), skip_hidden: !has("-A"), ..Default::default() };
            names(here, traversal, false)
        }
        ("git", "ls-files") if only("-z -c -m --cached --modified") => {
            // Its operands are patterns. Those for a name narrow the list; others are taken not to.
            let only_names = operands().map(|it| {
                super::recursion::simple_glob(it)
                    .filter(|it| it.starts_with("*.") && it.matches('*').count() == 1)
            });
            let only_names = only_names.collect::<Option<_>>().unwrap_or_default();
            match operands().any(|it| it.starts_with(['/', ':']) || it.contains("..")) {
                true => Output::Other,
                false => names(here, Traversal { only_names, ..tracked }, true),
            }
        }
        ("git", "diff")
            if has("--name-only")
                && only("--name-only --cached --staged --diff-filter --relative -z")
                && operands().count() < 2 =>
        {
            names(here, tracked, true)
        }
        ("git", "merge-base" | "describe") if only(REVISION_OPTIONS) => Output::Revision,
        ("git", "rev-list") if only(REVISION_OPTIONS) && has("--count") => Output::Number,
        ("git", "rev-list") if only(REVISION_OPTIONS) => Output::Revision,
        ("git", "branch") if words.len() == 3 && has("--show-current") => Output::Revision,
        // It repeats a word that it cannot resolve.
        ("git", "rev-parse")
            if only(REVISION_OPTIONS)
                && !words.contains(&"--")
                && operands().all(|it| {
                    ["HEAD", "@", "origin/", "main", "master"].iter().any(|start| {
                        it.starts_with(start) && !it.contains(['.', ' ', '*', '$', '['])
                    })
                }) =>
        {
            Output::Revision
        }
        _ if filter.is_some_and(|(_, options)| only(options)) && !has_files => Output::Filtered,
        _ => Output::Other,
    }
}
