//! What the agent is told about the sandbox, after its command's own output.

use std::path::Path;

use crate::{
    sweep::{Alarm, Taken},
    view::layout::{Access, Layout, Mount},
};

const HOW_TO_LEAVE: &str = "To ask a person to run it outside the sandbox, start the command with `BYLEAVE_OUTSIDE_SANDBOX=1 `.";

/// A merge or a switch may bring in a guarded file, which then looks deleted.
const HOW_TO_RESTORE: &str = "If git tracks one, do not commit its deletion: restore it with `BYLEAVE_OUTSIDE_SANDBOX=1 git restore PATH`. ";

/// More names than this would bury the command's own error.
const MAX_NAMES: usize = 3;

/// Parts of error messages, in lower case, and what of the sandbox causes them.
const SYMPTOMS: &[(&[&str], &str)] = &[
    (
        &["read-only file system", "erofs"],
        "only the project and /tmp are writable, and not git's hooks and config, agents' settings, \
         or what the policy protects",
    ),
    (
        &["resource busy", "ebusy"],
        "a protected file, or a folder that holds one, cannot be replaced, moved or deleted",
    ),
    (
        &["operation not permitted", "eperm", "no new privileges"],
        "namespaces and root's rights are not available, and Unix sockets may not be",
    ),
    (
        &["daemon socket", "docker.sock"],
        "the Unix sockets of this machine's services are out of reach",
    ),
    (&["failed to sign", "couldn't load public key"], "signing keys are not available"),
];

const NETWORK_SYMPTOMS: &[&str] = &[
    "could not resolve host",
    "failure in name resolution",
    "eai_again",
    "network is unreachable",
    "enetunreach",
];

const MISSING: &[&str] = &["no such file", "enoent", "not found", "does not exist"];

/// What is known of a command that failed.
pub struct Failure<'a> {
    pub command: &'a str,
    /// The end of what it printed, unless that went to a terminal.
    pub output: Option<String>,
    pub layout: &'a Layout,
    pub hidden_variables: &'a [String],
    pub has_own_network: bool,
}

impl Failure<'_> {
    /// Says what the sandbox stopped, if there is a sign that it did.
    pub fn note(&self) -> Option<String> {
        let Some(output) = &self.output else {
            return Some(format!("this command ran in a sandbox. {HOW_TO_LEAVE}"));
        };
        let lower = output.to_lowercase();
        let shows = |signs: &[&str]| signs.iter().any(|sign| has_word(&lower, sign));
        let symptoms = SYMPTOMS.iter().filter(|(signs, _)| shows(signs));
        let mut causes = Vec::from_iter(symptoms.map(|(_, cause)| (*cause).to_owned()));
        if self.has_own_network && shows(NETWORK_SYMPTOMS) {
            causes.push("the network is reached only through the proxy in $HTTPS_PROXY".into());
        }
        let is_mentioned = |name: &str| has_word(output, name) || has_word(self.command, name);
        let masks = self.layout.0.iter().filter(|(path, mount)| {
            matches!(mount, Mount::Mask { .. } | Mount::Hidden)
                && self.layout.restricts(path)
                && !path.starts_with("/etc")
                && path.file_name().is_some_and(|name| is_mentioned(&name.to_string_lossy()))
        });
        causes.extend(listed(
            "the policy makes these read as empty",
            masks.map(|(it, _)| it.display()),
        ));
        let variables = self.hidden_variables.iter().filter(|name| is_mentioned(name));
        causes.extend(listed("these secret variables are not set", variables));
        causes.extend(listed("these are outside what it can see", self.unseen_paths(output)));
        (!causes.is_empty()).then(|| {
            format!("this command ran in a sandbox, where {}. {HOW_TO_LEAVE}", causes.join("; "))
        })
    }

    /// The paths that it missed in places that it cannot see. Whether they exist is not told.
    fn unseen_paths<'o>(&self, output: &'o str) -> impl Iterator<Item = &'o str> {
        let misses = |line: &&str| MISSING.iter().any(|sign| line.to_lowercase().contains(sign));
        let separates = |next: char| next.is_whitespace() || "\"'`‘’:,()".contains(next);
        let words = output.lines().filter(misses).flat_map(move |line| line.split(separates));
        words.filter(|word| {
            let path = Path::new(word);
            let top = path.ancestors().find(|it| it.parent() == Some(Path::new("/")));
            let is_own = ["/proc", "/dev"].iter().any(|dir| path.starts_with(dir))
                || matches!(self.layout.covering(path), Some((_, Mount::Link(_))));
            top.is_some_and(Path::exists) && !is_own && self.layout.access(path) == Access::None
        })
    }
}

/// Says which files a sweep took away.
pub fn taken(taken: &[Taken]) -> Option<String> {
    let describe = |Taken { path, kept }: &Taken| match kept {
        Some(kept) => format!("{} (now {})", path.display(), kept.display()),
        None => path.display().to_string(),
    };
    let lead = "a command in the sandbox may not create these, so they were taken away";
    let names = listed(lead, taken.iter().map(describe))?;
    let is_in_work_tree = |it: &Taken| !it.path.iter().any(|name| name == ".git");
    let advice = if taken.iter().any(is_in_work_tree) { HOW_TO_RESTORE } else { "" };
    Some(format!("{names}. {advice}{HOW_TO_LEAVE}"))
}

/// Says why a sandbox was ended.
pub fn ended(alarm: Alarm) -> String {
    match alarm {
        Alarm::Replaced(path) => format!(
            "{} was replaced from outside the sandbox, so the command was ended. Run it again.",
            path.display()
        ),
        Alarm::Persistent(path) => {
            format!("the command was ended, as it kept making {}.", path.display())
        }
    }
}

/// Says how to end the jobs that a command left running.
pub fn jobs(marker: &str) -> String {
    format!(
        "background jobs are still running, unseen by later commands. To end them: rm /tmp/{marker}"
    )
}

fn listed(lead: &str, names: impl Iterator<Item = impl ToString>) -> Option<String> {
    let mut names = Vec::from_iter(names.map(|name| name.to_string()));
    names.dedup();
    let more = names.len().saturating_sub(MAX_NAMES);
    names.truncate(MAX_NAMES);
    names.extend((more > 0).then(|| format!("and {more} more")));
    (!names.is_empty()).then(|| format!("{lead}: {}", names.join(", ")))
}

fn has_word(text: &str, word: &str) -> bool {
    let continues = |next: char| next.is_alphanumeric() || next == '_';
    text.match_indices(word).any(|(start, _)| {
        let (before, after) = (text.get(..start), text.get(start + word.len()..));
        !before.is_some_and(|it| it.ends_with(continues))
            && !after.is_some_and(|it| it.starts_with(continues))
    })
}
