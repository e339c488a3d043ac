//! Commands that run no code of the project's and write only where their words say.
//!
//! Only these may leave the sandbox beside a command that is let out. Analysis reports the options
//! with which one of them writes or runs something, such as `sort -o` and `rg --pre`.

use super::forms::{Form, words::listed};

const PROGRAMS: &str = "cd pwd ls cat tac head tail wc echo printf true false : exit test [ [[ grep \
    egrep fgrep rg find fd sort uniq cut paste tr rev fold column nl sed diff cmp comm jq base64 stat \
    du df basename dirname realpath readlink which type command sleep seq date uname whoami id nproc \
    printenv md5sum sha1sum sha256sum shasum";

/// No option or operand makes one of these write or run anything.
const PRINTERS: &str = "cat tac head tail wc nl cut paste rev grep egrep fgrep diff cmp comm jq du \
    env printenv md5sum sha1sum sha256sum";

/// The words of `set` that only make a script stop sooner.
const STRICT_MODE: &str = "-e -u -eu -euo -o pipefail";

const GIT_READING: &str = "status diff log show blame grep shortlog describe rev-parse rev-list \
    ls-files ls-tree cat-file check-ignore merge-base show-ref for-each-ref";
/// These read in some forms and change the repository in others.
const GIT_LISTING: &str = "branch tag config";
const GIT_EXACTLY: &[&str] = &["remote", "remote -v", "stash list", "worktree list"];

/// Whether the command only prints, whatever its computed words turn out to be.
pub(crate) fn only_prints(words: &[String]) -> bool {
    words.first().is_some_and(|program| listed(PRINTERS, program))
}

pub(crate) fn is_harmless(words: &[String]) -> bool {
    let Some((program, rest)) = words.split_first() else { return false };
    match git_subcommand(words) {
        Some((_, [subcommand, ..])) if listed(GIT_READING, subcommand) => true,
        Some((_, [subcommand, ..])) if listed(GIT_LISTING, subcommand) => !Form::of(words).is_risky,
        Some((_, [remote, verb, _])) if remote == "remote" => verb == "get-url",
        Some((_, rest)) => GIT_EXACTLY.contains(&rest.join(" ").as_str()),
        None if program == "set" => {
            !rest.is_empty() && rest.iter().all(|word| listed(STRICT_MODE, word))
        }
        None => listed(PROGRAMS, program),
    }
}

/// For a git command: the directory of its `-C` or nothing, and its words from the subcommand on.
/// `None` if it has a global option that may point git at other settings.
pub(crate) fn git_subcommand(words: &[String]) -> Option<(&str, &[String])> {
    let (_, mut rest) = words.split_first().filter(|(program, _)| *program == "git")?;
    let mut directory = "";
    loop {
        rest = match rest {
            [option, value, after @ ..] if option == "-C" && directory.is_empty() => {
                directory = value;
                after
            }
            [option, after @ ..] if listed("-P --no-pager --no-optional-locks", option) => after,
            [subcommand, ..] if !subcommand.starts_with('-') => return Some((directory, rest)),
            _ => return None,
        };
    }
}
