//! Programs that run another command, and where that command starts.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::wrapper_table::{Trust, WRAPPERS, Wrapper};
use crate::paths;

/// Shells whose syntax is read, and others.
const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "rbash"];
const FOREIGN_SHELLS: &[&str] = &["fish", "csh", "tcsh", "nu", "pwsh"];
const SHELL_VALUED: &[&str] = &["--rcfile", "--init-file"];
const STDIN_SCRIPTS: &[&str] = &["-", "/dev/stdin", "/dev/fd/*", "/proc/*/fd/*", "<(*"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Inner {
    /// The words from this one on.
    Words(usize),
    /// Shell code, made from the words in this range.
    Script(String, std::ops::Range<usize>),
    /// Shell code from standard input, or from a process.
    Stdin,
}

#[derive(Debug)]
pub(crate) struct Unwrapped<'a> {
    pub trust: Trust,
    pub inner: Inner,
    /// Words of the form `NAME=value`.
    pub assignments: Vec<usize>,
    /// Its own words that may be paths.
    pub operands: Vec<usize>,
    /// Its options' files, each within a word.
    pub files: Vec<(usize, &'a str)>,
    /// An option is not known, so the command may start a word later.
    pub may_start_later: bool,
    pub directory: Option<(usize, &'a str)>,
    /// Text that it replaces with what it reads.
    pub placeholder: Option<&'a str>,
    /// It splits what it reads at a character of the caller's choice.
    pub has_delimiter: bool,
}

impl Unwrapped<'_> {
    fn new(trust: Trust) -> Self {
        Self {
            trust,
            inner: Inner::Stdin,
            assignments: Vec::new(),
            operands: Vec::new(),
            files: Vec::new(),
            may_start_later: false,
            directory: None,
            placeholder: None,
            has_delimiter: false,
        }
    }
}

static BY_NAME: LazyLock<HashMap<&str, &Wrapper>> = LazyLock::new(|| {
    WRAPPERS
        .iter()
        .flat_map(|wrapper| wrapper.names.split(',').map(move |name| (name.trim(), wrapper)))
        .collect()
});

/// `None` for a command that runs no other, which includes a wrapper that is given none.
pub(crate) fn unwrap_command<'a>(words: &[&'a str]) -> Option<Unwrapped<'a>> {
    let name = paths::basename(words.first()?);
    if SHELLS.contains(&name) || FOREIGN_SHELLS.contains(&name) {
        return shell(
            words,
            if SHELLS.contains(&name) { Trust::Transparent } else { Trust::Opaque },
        );
    }
    match (name, words.get(1)) {
        ("source" | ".", Some(file)) => {
            return is_stdin(file).then(|| Unwrapped::new(Trust::Opaque));
        }
        ("trap", Some(_)) => {
            let index = 1 + usize::from(words.get(1) == Some(&"--"));
            let script = words.get(index).filter(|script| !script.starts_with('-'))?;
            return Some(Unwrapped {
                inner: Inner::Script((*script).to_owned(), index..index + 1),
                ..Unwrapped::new(Trust::Runner)
            });
        }
        _ => {}
    }
    let mut spelled = name.to_owned();
    for (length, next) in (1..=3).zip(words.iter().skip(1)) {
        if let Some(wrapper) = BY_NAME.get(spelled.as_str()) {
            return wrapper.inner(words, length);
        }
        spelled.extend([" ", next]);
    }
    BY_NAME.get(spelled.as_str())?.inner(words, words.len().min(4))
}

fn is_stdin(file: &str) -> bool {
    STDIN_SCRIPTS.iter().any(|pattern| crate::wildcard::matches(pattern, file))
}

fn shell<'a>(words: &[&'a str], mut trust: Trust) -> Option<Unwrapped<'a>> {
    let (mut has_script, mut from_stdin) = (false, false);
    let mut rest = words.iter().copied().enumerate().skip(1);
    let operand = loop {
        match rest.next() {
            Some((_, "--version" | "--help")) => return None,
            Some((_, "--")) => break rest.next(),
            Some((_, "--command")) => has_script = true,
            Some((_, option)) if SHELL_VALUED.contains(&option) => {
                trust = Trust::Opaque;
                rest.next();
            }
            Some((_, option)) if option.starts_with("--") => {}
            Some((_, option)) if option.len() > 1 && option.starts_with(['-', '+']) => {
                has_script |= option.contains('c');
                from_stdin |= option.contains('s');
                if option.contains(['O', 'k']) {
                    trust = Trust::Opaque;
                }
                for _ in option.matches(['o', 'O']) {
                    rest.next();
                }
            }
            operand => break operand,
        }
    };
    let operands = rest.map(|(index, _)| index).collect();
    match operand {
        Some((index, script)) if has_script => Some(Unwrapped {
            inner: Inner::Script(script.to_owned(), index..index + 1),
            operands,
            ..Unwrapped::new(trust)
        }),
        Some((_, file)) if !from_stdin && !is_stdin(file) => None,
        _ => Some(Unwrapped { operands, ..Unwrapped::new(Trust::Opaque) }),
    }
}

impl Wrapper {
    fn inner<'a>(&self, words: &[&'a str], start: usize) -> Option<Unwrapped<'a>> {
        let mut found = Unwrapped::new(self.trust);
        let (mut own_operands, mut options_ended) = (self.operands, false);
        let mut rest = words.iter().copied().enumerate().skip(start);
        while let Some((index, word)) = rest.next() {
            if word == "--" && !options_ended {
                options_ended = true;
            } else if word.starts_with('-') && !options_ended {
                let Some((option, attached)) = self.valued_option(word, &mut found)? else {
                    continue;
                };
                let (index, value) =
                    attached.map(|value| (index, value)).or_else(|| rest.next())?;
                if listed(self.scripts, &option) {
                    let script =
                        [value].into_iter().chain(rest.map(|(_, word)| word)).collect::<Vec<_>>();
                    // `env -S` splits its string by rules of its own.
                    let trust = if option == "-c" { found.trust } else { Trust::Opaque };
                    return Some(Unwrapped {
                        trust,
                        inner: Inner::Script(script.join(" "), index..words.len()),
                        ..found
                    });
                } else if listed(self.directories, &option) {
                    found.directory = Some((index, value));
                } else if self.trust == Trust::Appends && matches!(option.as_str(), "-I" | "-J") {
                    found.placeholder = Some(value);
                } else if matches!(option.as_str(), "-d" | "--delimiter") {
                    found.has_delimiter |= value != "\\n";
                } else if listed(self.files, &option) {
                    found.files.push((index, value));
                }
            } else if own_operands > 0 {
                own_operands -= 1;
                found.operands.extend(
                    word.starts_with(|first: char| !first.is_ascii_digit()).then_some(index),
                );
            } else if !self.joins
                && word.split_once('=').is_some_and(|(name, _)| !name.contains('/'))
            {
                found.assignments.push(index);
            } else if self.joins {
                let script = words.get(index..)?.join(" ");
                return Some(Unwrapped {
                    inner: Inner::Script(script, index..words.len()),
                    ..found
                });
            } else {
                return Some(Unwrapped { inner: Inner::Words(index), ..found });
            }
        }
        // `sudo -i` and `su` start a shell.
        (self.trust == Trust::Opaque).then_some(found)
    }

    /// The option in `word` that takes a value, if any; `None` if one stops the command running.
    fn valued_option<'a>(
        &self,
        word: &'a str,
        found: &mut Unwrapped<'a>,
    ) -> Option<Option<(String, Option<&'a str>)>> {
        let options: Vec<(String, Option<&str>)> = if word.starts_with("--") || word == "-" {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            vec![(name.to_owned(), value)]
        } else {
            let attached = |end: usize| word.get(end..).filter(|text| !text.is_empty());
            word.char_indices()
                .skip(1)
                .map(|(at, letter)| (format!("-{letter}"), attached(at + letter.len_utf8())))
                .collect()
        };
        for (option, attached) in options {
            if listed(self.inert, &option) || matches!(option.as_str(), "--help" | "--version") {
                return None;
            } else if [self.valued, self.scripts, self.directories, self.files]
                .iter()
                .any(|list| listed(list, &option))
            {
                return Some(Some((option, attached)));
            } else if self.trust == Trust::Appends && option == "-i" {
                found.placeholder = Some(attached.unwrap_or("{}"));
                break;
            } else if !listed(self.flags, &option)
                && !option.ends_with(|last: char| last.is_ascii_digit())
                && self.trust != Trust::Runner
            {
                // It may take a value, and then the command starts somewhere else.
                found.trust = Trust::Opaque;
                found.may_start_later = true;
            }
        }
        Some(None)
    }
}

fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|item| item == word)
}
