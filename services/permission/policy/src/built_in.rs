//! The rules that protect byleave itself. No policy and no setting loosens them.

use crate::access::Access;
use crate::paths;

pub(crate) const STATE_REASON: &str = "byleave's own state directory is closed to agents";
pub(crate) const ENCLOSES_REASON: &str = "byleave's own state directory is within it";
pub(crate) const TOKEN_REASON: &str = "byleave's token is closed to agents";
pub(crate) const API_REASON: &str = "an agent may not call byleave's services directly";
pub(crate) const COMMAND_REASON: &str = "an agent may not answer for itself or administer byleave";

pub(crate) const HOME_VARIABLE: &str = "BYLEAVE_HOME";
pub(crate) const TOKEN_VARIABLE: &str = "BYLEAVE_TOKEN";
/// Added to the state directory's name, it gives the one for worktrees, which is not protected.
pub(crate) const WORK_SUFFIX: &str = "-work";

const MAX_ARGUMENTS: usize = 256;

/// Commands that answer gates or administer byleave. An empty list forbids every subcommand.
const FORBIDDEN_COMMANDS: &[(&str, &[&str])] = &[
    ("answer", &[]),
    ("audit", &[]),
    ("backup", &[]),
    ("bind", &[]),
    ("budget", &["set", "remove"]),
    ("clean", &[]),
    ("confine", &[]),
    ("console", &[]),
    ("grant", &[]),
    ("hold", &[]),
    ("hook", &[]),
    ("init", &[]),
    ("install", &[]),
    ("keep", &[]),
    ("keep-connection", &[]),
    ("login", &[]),
    ("merge", &[]),
    ("pause", &[]),
    ("policy", &["set", "import", "monitor", "reset", "allow", "ask", "deny", "edit"]),
    ("price", &["set", "load", "remove"]),
    ("project", &["add", "move", "attach", "remove", "import", "remotes", "account", "release"]),
    ("prune", &[]),
    ("logout", &[]),
    ("restore", &[]),
    ("run", &[]),
    ("send", &[]),
    ("serve", &[]),
    ("shutdown", &[]),
    ("stop", &[]),
    ("token", &[]),
    ("top", &[]),
    ("undo", &[]),
    ("uninstall", &[]),
];

/// Whether `path` is in the state directory. Case is ignored, as some file systems ignore it.
pub(crate) fn is_state(path: &str, state_dir: &str) -> bool {
    !state_dir.is_empty()
        && path.split_at_checked(state_dir.len()).is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(state_dir) && (rest.is_empty() || rest.starts_with('/'))
        })
}

/// Whether this use of a directory may read what the state directory below it holds.
pub(crate) fn encloses_state(path: &str, access: Access, state_dir: &str) -> bool {
    let reads = match access {
        Access::Read | Access::Stage | Access::Edit => true,
        // To a program that is not known, a lone slash is more often a separator.
        Access::Unknown => path != "/",
        Access::Inspect | Access::Write => false,
    };
    reads && paths::below(path, state_dir).is_some()
}

/// Whether `byleave` with these arguments answers or administers.
pub(crate) fn is_forbidden_command(arguments: &[&str]) -> bool {
    if let Some((&("--help" | "-h"), before)) = arguments.split_last()
        && !before.iter().any(|word| word.starts_with('-'))
    {
        return false;
    }
    // No reading command takes so many, and the search below is quadratic in them.
    if arguments.len() > MAX_ARGUMENTS {
        return true;
    }
    subcommands(arguments).any(|(command, rest)| {
        let closed = FORBIDDEN_COMMANDS.iter().find(|(name, _)| *name == command);
        is_computed(command)
            || closed.is_some_and(|(_, only)| {
                only.is_empty()
                    || subcommands(rest)
                        .any(|(second, _)| only.contains(&second) || is_computed(second))
            })
    })
}

/// The words that may be the subcommand: one that follows an option may be its value instead.
fn subcommands<'a>(words: &'a [&'a str]) -> impl Iterator<Item = (&'a str, &'a [&'a str])> {
    let (mut rest, mut after_option) = (words, false);
    std::iter::from_fn(move || {
        loop {
            let (&word, tail) = rest.split_first()?;
            let is_option = word.starts_with('-');
            rest = if is_option || after_option { tail } else { &[] };
            after_option = is_option && !word.contains('=') && word != "--json";
            if !is_option {
                return Some((word, tail));
            }
        }
    })
}

fn is_computed(word: &str) -> bool {
    word.contains(['$', '*', '?', '['])
}

/// Why a word that a program may act on (inline code, a URL, a remote command) is refused.
pub(crate) fn why_text_is_forbidden(
    text: &str,
    state_dir: &str,
    home: &str,
) -> Option<&'static str> {
    let names = |name: &str| {
        let continues = |next: char| next.is_alphanumeric() || "-_.".contains(next);
        text.contains(name)
            && text
                .split(name)
                .skip(1)
                .any(|after| !after.trim_start_matches('}').starts_with(continues))
    };
    let below_home = || paths::below(home, state_dir).filter(|_| text.contains('~'));
    if names(TOKEN_VARIABLE) {
        Some(TOKEN_REASON)
    } else if names(HOME_VARIABLE)
        || (!state_dir.is_empty() && names(state_dir))
        || below_home().is_some_and(|rest| names(&format!("~/{rest}")))
    {
        Some(STATE_REASON)
    } else if names_service(text) {
        Some(API_REASON)
    } else {
        None
    }
}

pub(crate) fn names_service(text: &str) -> bool {
    let text = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    let is_service = |first: char| first.is_ascii_uppercase() || "${[".contains(first);
    text.contains("byleave")
        && text.split("byleave.v1.").skip(1).any(|after| after.starts_with(is_service))
}

/// Whether a forbidden command is among the arguments of a program that might run it.
pub(crate) fn contains_forbidden_command(arguments: &[&str]) -> bool {
    // Enough for global options and two subcommands, and it keeps the search linear.
    const REACH: usize = 12;
    if !arguments.iter().any(|word| word.contains("byleave")) {
        return false;
    }
    let separates = |next: char| next.is_whitespace() || "\"'`;&|(),[]".contains(next);
    let words: Vec<&str> = arguments
        .iter()
        .flat_map(|word| word.split(separates))
        .filter(|word| !word.is_empty())
        .collect();
    words.iter().enumerate().any(|(position, word)| {
        let after =
            words.iter().skip(position + 1).take(REACH).take_while(|word| !is_computed(word));
        paths::basename(word) == "byleave"
            && is_forbidden_command(&after.copied().collect::<Vec<_>>())
    })
}
