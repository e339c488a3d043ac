//! Applies the table of programs that use the person's sign-in.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::forms::spellings;
use super::forms::words::{is_changing_verb, is_secret_noun, listed, within};
use super::harmless::git_subcommand;
use super::line::Line;
use super::signed_in_table::{READERS, Reader, SELECTORS, SHOWS_SECRETS, SIGNED_IN};
use crate::wildcard;

const GITHUB: &str = "https://github.com/";

static NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| spellings(SIGNED_IN).collect());

static READING: LazyLock<Vec<(String, &Reader)>> = LazyLock::new(|| {
    let forms = |row: &'static Reader| spellings(row.commands).map(move |form| (form, row));
    READERS.iter().flat_map(forms).collect()
});

/// Whether the command cannot work in the sandbox, for lack of the person's sign-in.
pub(crate) fn needs_sign_in(words: &[String]) -> bool {
    let line = Line::split(words.iter().map(String::as_str));
    let first = line.operands().next().map(|word| word.text);
    // After an option that is not known, the subcommand may be the word taken for its value.
    let is_named = |word| NAMES.contains(&format!("{} {word}", line.name));
    NAMES.contains(line.name)
        || line.subcommand().is_some_and(is_named)
        || ((line.name != "git" && (line.subcommand().is_none() || starts_with_option(words)))
            && first.is_some_and(is_named))
}

fn starts_with_option(words: &[String]) -> bool {
    words.get(1).is_some_and(|word| word.starts_with('-'))
}

/// Whether it is such a command, in a form that only reads from the person's own servers.
pub(crate) fn only_reads(words: &[String]) -> bool {
    let Some((program, mut rest)) = words.split_first() else { return false };
    rest = git_subcommand(words).map_or(rest, |(_, rest)| rest);
    while let [option, _, after @ ..] = rest
        && program != "git"
        && listed(SELECTORS, option)
    {
        rest = after;
    }
    let is_forge = matches!(program.as_str(), "gh" | "glab");
    match rest {
        [only] if listed("--version --help", only) => return NAMES.contains(program),
        [nouns @ .., last] if is_forge && last == "--help" && nouns.len() <= 2 => {
            return !nouns.iter().any(|word| word.starts_with('-') || word == "extension");
        }
        _ => {}
    }
    let whole = || std::iter::once(program).chain(rest);
    let is_form = |form: &str| {
        let mut words = whole();
        form.split(' ').all(|wanted| words.next().is_some_and(|word| fits(wanted, word)))
    };
    let Some((_, reader)) = READING.iter().find(|(form, _)| is_form(form)) else { return false };
    let mut options = rest.iter().filter(|word| word.starts_with('-'));
    options.all(|option| reader.admits(option))
        && match program.as_str() {
            // An address, or a refspec that moves a local branch.
            "git" => !rest.iter().any(|word| word.contains([':', '+'])),
            _ if is_forge => stays_on_forge(rest),
            _ => words.iter().all(|word| is_plain(word)) && !shows_secrets(rest),
        }
}

fn shows_secrets(words: &[String]) -> bool {
    static PAIRS: LazyLock<HashSet<String>> = LazyLock::new(|| spellings(SHOWS_SECRETS).collect());
    words.windows(2).any(|pair| PAIRS.contains(&pair.join(" ")))
}

fn fits(wanted: &str, word: &str) -> bool {
    let changes = || within(word).iter().any(|word| is_changing_verb(word));
    !word.starts_with('-') && wildcard::matches(wanted, word) && !(wanted == "*" && changes())
}

impl Reader {
    fn admits(&self, word: &str) -> bool {
        let name = word.split_once('=').map_or(word, |(name, _)| name);
        if !self.only.is_empty() {
            return listed(self.only, name);
        }
        // A long option may be cut short, and short ones may be joined.
        !self.never.split(' ').any(|never| match never.strip_prefix("--") {
            Some(_) => name.starts_with("--") && never.starts_with(name),
            None => !name.starts_with("--") && name.contains(never.trim_start_matches('-')),
        })
    }
}

/// Whether no word names another server, and no `--jq` filter reads the environment.
fn stays_on_forge(words: &[String]) -> bool {
    let is_api = words.first().is_some_and(|first| first == "api");
    let names_server = |word: &String| {
        let as_host = !is_api && !word.starts_with('.') && word.matches('/').count() > 1;
        let as_user = word.split_once('@').is_some_and(|(_, host)| host.contains(':'));
        !word.starts_with(GITHUB)
            && (word.contains("://") || (!word.contains(' ') && (as_host || as_user)))
    };
    let filters = words.iter().any(|word| word.starts_with('-') && word.contains('q'));
    let names_environment = |word: &String| {
        let mut names = word.split(|next: char| !next.is_alphanumeric() && next != '_');
        names.any(|name| name.ends_with("env") || name == "ENV")
    };
    !words.iter().any(|word| names_server(word) || (filters && names_environment(word)))
}

/// Whether a word names no address, file or credential.
fn is_plain(word: &str) -> bool {
    let word = word.strip_prefix("s3://").unwrap_or(word);
    !word.starts_with('@')
        && !["://", "=@"].iter().any(|mark| word.contains(mark))
        && !within(word).iter().any(|word| is_secret_noun(word) || word == "file")
}
