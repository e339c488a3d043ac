//! How a host's shell command gets into byleave's sandbox, in terms that fit every host.
//!
//! Each way ends in `byleave shell`. The hook promises a sandbox only where the host gives it a
//! [`Route`]. With an [`Obstacle`], a command that needs one asks.

use std::path::{Path, PathBuf};

use crate::{Account, HookCommand};

/// What decides whether a host's commands can be confined.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// The account's settings and environment.
    pub account: Account<'a>,
    /// The directory that the host works in.
    pub cwd: &'a Path,
    /// The host's command line, if it is running.
    pub args: &'a [String],
    /// The hook that asks.
    pub hook: &'a HookCommand,
    /// Whether a hook without `--home` would use the same state directory.
    pub is_default_home: bool,
    /// Whether the hook is a runner's.
    pub has_runner: bool,
}

impl Setup<'_> {
    /// The values that follow any of `flags` on the command line, after a space or `=`.
    pub(crate) fn flag_values(&self, flags: &[&str]) -> Vec<&str> {
        let following = self.args.iter().skip(1).map(|next| Some(next.as_str())).chain([None]);
        let pairs = self.args.iter().zip(following);
        let values = pairs.filter_map(|(arg, next)| match arg.split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => Some(value),
            _ => next.filter(|_| flags.contains(&arg.as_str())),
        });
        values.collect()
    }
}

/// A call of a host's shell tool.
#[derive(Clone, Copy)]
pub struct ShellCall<'a> {
    /// What the host sent to the hook.
    pub payload: &'a [u8],
    /// The command.
    pub command: &'a str,
    /// The file that holds the conversation, if the host names one.
    pub transcript: &'a str,
}

/// How one command reaches `byleave shell`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// The host starts every command through it. See [`Host::wrapped`](crate::Host::wrapped).
    Wrapper,
    /// The hook's reply replaces the command.
    Rewrite(Rewrite),
}

/// A command that starts `byleave shell` with an id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rewrite {
    /// The text before the id.
    pub before: String,
    /// The text after it.
    pub after: String,
    /// Whether it runs outside the host's own sandbox. A command that is allowed outside ours then
    /// needs it too.
    pub leaves_host_sandbox: bool,
    /// When [`Rewrite::bare`] may stand in for it.
    pub skips_prompt: SkipsPrompt,
    /// Whether the host puts it in parentheses, which a command that does not parse could close.
    pub is_in_subshell: bool,
}

/// When byleave's allow takes the place of a prompt that the host would put after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SkipsPrompt {
    /// The host puts none, or one of its deny rules must see the command.
    #[default]
    Never,
    /// A rule of the person's may ask about the command, so a person must have approved it.
    IfApproved,
    /// The prompt is only the host's default.
    Always,
}

impl Rewrite {
    /// The command without the agent's text, which the host runs unasked.
    pub fn bare(&self, id: &str) -> String {
        format!("{}{id}", self.before)
    }

    /// Whether to use [`Rewrite::bare`] for an allowed command, with a sandbox or without.
    pub fn is_bare(&self, approved: bool) -> bool {
        self.skips_prompt == SkipsPrompt::Always
            || (approved && self.skips_prompt == SkipsPrompt::IfApproved)
    }

    /// Keeps `command` on a later line, where the host's own rules see it and no shell gets to it.
    pub(crate) fn keeping(words: &[String], command: &str) -> Self {
        let before = format!("{} ", exec_line(words));
        Self { before, after: format!("\n{command}"), ..Self::default() }
    }

    /// The whole command.
    pub fn with_id(&self, id: &str) -> String {
        format!("{}{id}{}", self.before, self.after)
    }
}

/// Makes a shell replace itself with `words`.
pub(crate) fn exec_line(words: &[String]) -> String {
    // Only a NUL cannot be quoted, and no path holds one.
    format!("exec {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or("false".into()))
}

/// A script that a host has passed to its wrapper.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wrapped {
    /// The shell that the host would have run it with.
    pub shell: String,
    /// Whether it is certainly no command of the agent's, as a hook or an MCP server is not.
    pub is_hosts_own: bool,
    /// The command within it, if that can be told.
    pub command: Option<String>,
    /// The file that it ends by writing its directory to.
    pub cwd_file: Option<PathBuf>,
    /// The file with the person's aliases and functions, which it starts by reading.
    pub startup_file: Option<PathBuf>,
}

/// Why a host's commands cannot be confined. Each message ends on what to do, after a semicolon.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// Of two hooks that rewrite a command, the host takes one.
    #[error(
        "another hook in {0} gets shell calls, and could take a command out of the sandbox; \
         remove it, or give it a matcher that leaves the shell out"
    )]
    OtherHook(String),
    /// bubblewrap cannot start inside the host's sandbox.
    #[error(
        "its own sandbox is on in {0}, and byleave's cannot start inside it; \
         turn that one off to use byleave's"
    )]
    OwnSandbox(String),
    /// The host has room for one wrapper.
    #[error("its shell already has the wrapper {0}; remove that to use byleave's sandbox")]
    OtherWrapper(String),
    /// A rule of the host's would no longer match once the command is rewritten.
    #[error("a rule in {0} would not hold for a confined command; move it into byleave's policy")]
    OwnRule(String),
    /// The install is older than the sandbox, or the session is older than the install.
    #[error("it is not set up for the sandbox; run `byleave install`, and start it again")]
    NotInstalled,
    /// The call is not one for a POSIX shell on this machine, or another extension has changed it.
    #[error("this call does not go straight to its shell; use its own shell tool")]
    OtherShell,
}
