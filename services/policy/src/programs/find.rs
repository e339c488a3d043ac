//! `find` and `fd`, whose arguments are an expression and may hold whole commands.

use super::line::Text;
use super::operands::{HERE, Reading, Use};
use crate::analysis::Access;

const RUNS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
const WRITES: &[&str] = &["-fprint", "-fprint0", "-fprintf", "-fls"];
const READS: &[&str] = &["-files0-from"];
const FILTERS: &[&str] = &["-name", "-iname", "-path", "-ipath", "-wholename"];
const TEXTS: &[&str] = &["-regex", "-iregex", "-printf", "-lname"];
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
            rest.next().zip(used).into_iter().for_each(|(value, used)| reading.add(value, used));
        } else if RUNS.contains(&word.text) {
            let ends = |end: &Text| {
                end.text == ";" || (end.text == "+" && words.get(end.index - 1) == Some(&"{}"))
            };
            let end = rest.find(ends).map_or(words.len(), |end| end.index);
            reading.commands.push(word.index + 1..end);
            // The command is handed what is found.
            if access == Access::Inspect {
                access = Access::Read;
            }
        } else if word.text == "-delete" {
            access = Access::Write;
        }
        negated = matches!(word.text, "!" | "-not");
    }
    roots.into_iter().for_each(|root| reading.add(root, Use::Path(access)));
    reading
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
    if words.iter().rev().skip(1).any(|word| *word == ";") {
        reading.runs = Some("--exec".to_owned());
    }
    words.get(..start).unwrap_or(words)
}
