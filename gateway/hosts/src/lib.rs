//! Each host's dialect and launch profile.
//!
//! A host is an agent CLI. All that byleave knows of one is in its module here, behind [`Host`].
//! Everything takes values and returns values: no process, file or clock.

mod claude_code;
mod hook;
mod launch;

pub use hook::{DecodeError, EventKind, HostEvent, HostProcess, Reply};
pub use launch::{Launch, StreamEvent, TurnResult};

/// One agent CLI.
pub trait Host: Sync {
    /// Its name in `byleave hook HOST`, such as "claude-code".
    fn name(&self) -> &'static str;

    /// Its name in an adapter identity, such as "claude".
    fn profile(&self) -> &'static str;

    /// The executable to run when no binary override is set.
    fn binary(&self) -> &'static str;

    /// Reads what the host wrote to a hook's standard input.
    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError>;

    /// What a hook prints to give the host this reply.
    fn encode(&self, reply: &Reply) -> String;

    /// What a hook's environment says of the host that started it.
    fn process(&self, env: &dyn Fn(&str) -> Option<String>) -> HostProcess;

    /// The arguments that start the host for a runner, with the tool hook failing closed.
    fn launch_args(&self, launch: &Launch<'_>) -> Vec<String>;

    /// The line, without its newline, that gives a launched host a message from the user.
    fn user_message(&self, text: &str) -> String;

    /// Reads one line of a launched host's output. A line of no interest gives nothing.
    fn parse_stream(&self, line: &str) -> Vec<StreamEvent>;
}

/// Every host that byleave knows.
pub static ALL: &[&dyn Host] = &[&claude_code::ClaudeCode];

/// The host that a runner starts when no setting names one.
pub static DEFAULT: &dyn Host = &claude_code::ClaudeCode;

/// The host with this [`Host::name`].
pub fn by_name(name: &str) -> Option<&'static dyn Host> {
    ALL.iter().copied().find(|host| host.name() == name)
}

/// The host with this [`Host::profile`] or, failing that, this name.
pub fn by_profile(profile: &str) -> Option<&'static dyn Host> {
    ALL.iter().copied().find(|host| host.profile() == profile).or_else(|| by_name(profile))
}
