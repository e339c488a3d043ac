//! What a runner gives a host that it starts.

use std::path::{Path, PathBuf};

use crate::{Disk, Env, HookCommand};

/// One turn to start.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// The user's message.
    pub message: &'a str,
    /// The conversation to go on with.
    pub resume: Option<Resume<'a>>,
    /// The model. Empty means the host's default.
    pub model: &'a str,
    /// Text to add to what the host itself tells the model.
    pub context: &'a str,
    /// The user's arguments, which add to ours.
    pub extra_args: &'a [String],
    /// The hook. It must receive the start of the session, by which the runner knows that it attached.
    pub hook: &'a HookCommand,
    /// The directory to work in.
    pub cwd: &'a Path,
    /// The top of its git work tree, if it is in one.
    pub root: Option<&'a Path>,
    /// Whether the person has trusted it, so that its own hooks, servers and env files may load.
    pub trusted: bool,
    /// Whether this machine has a sandbox for its commands.
    pub has_sandbox: bool,
    /// The person's home directory, with its links followed.
    pub home: &'a Path,
    /// A directory for this launch's own files.
    pub scratch: &'a Path,
    /// The account's config directory.
    pub config_dir: &'a Path,
    /// The environment that the host inherits.
    pub env: Env<'a>,
    /// The disk.
    pub disk: &'a dyn Disk,
}

impl Launch<'_> {
    /// Those of `names` that exist in the directory or above it in its repository, outermost first.
    /// What is in the home directory or above it is the person's own, and is left out.
    pub(crate) fn found(&self, names: &[&str]) -> Vec<PathBuf> {
        let is_projects = |dir: &&Path| {
            self.root.is_none_or(|root| dir.starts_with(root))
                && !self.home.starts_with(dir)
                && *dir != self.config_dir
        };
        let dirs: Vec<_> = self.cwd.ancestors().filter(is_projects).collect();
        let paths = dirs.iter().rev().flat_map(|dir| names.iter().map(|name| dir.join(name)));
        paths.filter(|path| self.disk.exists(path)).collect()
    }
}

/// An earlier conversation.
#[derive(Debug, Clone, Copy)]
pub struct Resume<'a> {
    /// The host's id for it.
    pub id: &'a str,
    /// The file that holds it, if one is known.
    pub transcript: Option<&'a str>,
    /// Whether it last ran in another directory.
    pub moved: bool,
    /// Whether it last ran under another binary or account.
    pub switched: bool,
}

/// How to start a host.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Invocation {
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables to add.
    pub env: Vec<(String, String)>,
    /// Variables to set to nothing, unless something else sets them.
    pub blank: Vec<String>,
    /// The files of an untrusted folder that do not load.
    pub skipped: Vec<PathBuf>,
    /// Its standard input.
    pub input: String,
    /// Files to write first.
    pub files: Vec<(PathBuf, String)>,
    /// A file to copy first, and where to.
    pub copy: Option<(PathBuf, PathBuf)>,
    /// Commands that bring the conversation over first.
    pub transfer: Option<Transfer>,
    /// Arguments for a start that reaches no model, which shows first whether the hook attaches.
    pub rehearsal: Option<Vec<String>>,
    /// Whether the hook is to give the context when the session starts.
    pub context_by_hook: bool,
}

/// Two commands of the host's that move a conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transfer {
    /// Arguments with which the earlier install prints it.
    pub export: Vec<String>,
    /// Arguments with which this one, in the new directory, reads the file named after them.
    pub import: Vec<String>,
}

impl Invocation {
    pub(crate) fn new(launch: &Launch<'_>, args: &[&str]) -> Self {
        let mut invocation = Self { input: launch.message.to_owned(), ..Self::default() };
        invocation.push(args);
        invocation
    }

    pub(crate) fn push(&mut self, args: &[impl AsRef<str>]) {
        self.args.extend(args.iter().map(|arg| arg.as_ref().to_owned()));
    }

    /// Adds `flag` with `value`, unless that is empty.
    pub(crate) fn option(&mut self, flag: &str, value: &str) {
        if !value.is_empty() {
            self.push(&[flag, value]);
        }
    }
}
