//! Everything that differs between hosts: hook formats, launching, protected files and importers.
//!
//! A host is an agent CLI. All that byleave knows of one is in its folder here, behind [`Host`],
//! and [`ALL`] is the only list of them.
//! Everything takes values and returns values: no process or clock, and files only through [`Disk`].

mod claude_code;
mod codex;
mod gemini_cli;
mod opencode;
mod pi;

pub mod dialog;
mod hook;
pub mod import;
mod install;
mod launch;
mod ledger;
mod sandbox;
mod shared;
mod stream;
mod trust;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use byleave_policy::{Files, HostFiles};
use byleave_proto::v1::{Call, Dialog, HostQuestion, UsageReport};
use serde_json::Value;

pub use dialog::{CallRef, Choice, DialogAnswer, DialogAsk, Picked};
pub use hook::{
    DecodeError, EventKind, HookCommand, HostEvent, HostProcess, LastReply, Reply, transcript_row,
};
pub use install::{SettingsError, SettingsFile};
pub use launch::{Invocation, Launch, Resume, Transfer};
pub use ledger::{Entry, Ledger};
pub use sandbox::{Obstacle, Rewrite, Route, Setup, ShellCall, SkipsPrompt, Wrapped};
pub use stream::{Fault, Reader, StreamEvent, TurnResult};
pub use trust::{Account, Disk, Folder, LaunchError};

/// Looks up an environment variable.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The plain facts about a host.
#[derive(Debug)]
pub struct About {
    /// Its name in `byleave hook HOST`, such as "claude-code".
    pub name: &'static str,
    /// Its name in prose, such as "Claude Code".
    pub title: &'static str,
    /// Its name in an adapter identity, which is also its usual executable.
    pub profile: &'static str,
    /// Other tools' names for that profile.
    pub aliases: &'static [&'static str],
    /// Text in its `--help` that tells it from another program.
    pub signature: &'static str,
    /// The variable that selects an account's config directory.
    pub config_variable: &'static str,
    /// That directory by default, from the home directory.
    pub default_config: &'static str,
    /// The files in it that hold hooks.
    pub settings_files: &'static [&'static str],
    /// Where an administrator's settings are, on Linux and on macOS, if the host has any.
    pub managed_dirs: Option<[&'static str; 2]>,
    /// The files there that hold hooks.
    pub managed_files: &'static [&'static str],
    /// Its settings and sign-ins, which built-in rules guard.
    pub files: Files,
    /// Its paths that the starter policy must have rules for.
    pub starter_paths: StarterPaths,
    /// Whether a project's files can set variables that its hooks then get.
    pub project_sets_env: bool,
    /// Whether [`Reply::Ask`] opens a dialog of the host's own, with no further hook.
    pub has_dialog: bool,
    /// Whether its hook's standard error is shown to the person at once.
    pub shows_notices: bool,
    /// Whether a waiting hook is not told when the person interrupts its call.
    pub abandons_hooks: bool,
}

/// A host's paths in a default install, relative to the home directory. `*` is any one name.
#[derive(Debug)]
pub struct StarterPaths {
    /// Where it saves plans and long tool results, which the agent must be able to read back.
    pub output_dirs: &'static [&'static str],
    /// The files with its main credentials, which are denied.
    pub sign_ins: &'static [&'static str],
}

/// One agent CLI.
pub trait Host: Sync {
    /// The plain facts.
    fn about(&self) -> &'static About;

    /// See [`About::name`].
    fn name(&self) -> &'static str {
        self.about().name
    }

    /// Finds and reads its own rule files, for `byleave policy import`.
    fn importer(&self) -> &'static import::Importer;

    /// The config directory when no variable selects one.
    fn default_config_dir(&self, env: Env<'_>) -> PathBuf {
        Path::new(&env("HOME").unwrap_or_default())
            .iter()
            .chain(Path::new(self.about().default_config))
            .collect()
    }

    /// The config directory of a host with this environment, and this transcript if one is known.
    fn config_dir(&self, env: Env<'_>, _transcript: &str) -> PathBuf {
        env(self.about().config_variable)
            .map_or_else(|| self.default_config_dir(env), PathBuf::from)
    }

    /// Reads what the host wrote to a hook's standard input.
    fn decode(&self, payload: &[u8]) -> Result<HostEvent, DecodeError>;

    /// What a hook prints to give the host this reply.
    fn encode(&self, reply: &Reply) -> String;

    /// Under a runner, where nobody sees the host's own prompts: such a prompt as a tool call.
    fn restate(&self, _payload: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// The reply to that tool call, as a reply to the prompt.
    fn answer_restated(&self, reply: String) -> String {
        reply
    }

    /// Adds to an encoded allow that a person gave it, now or by a grant.
    fn approved(&self, reply: String) -> String {
        reply
    }

    /// Whether the host prompts for a command in spite of a hook's allow; see [`SkipsPrompt`].
    fn ignores_allow(&self) -> bool {
        false
    }

    /// Adds to an encoded reply whatever depends on the payload that the host sent.
    fn complete(&self, _payload: &[u8], reply: String) -> String {
        reply
    }

    /// What ties the tool call in `payload` to the events of its dialog.
    fn call_ref(&self, _payload: &[u8]) -> Option<CallRef> {
        None
    }

    /// The dialog in which the host can show this call while a hook waits on its gate.
    fn dialog(&self, _call: &Call) -> Dialog {
        Dialog::Unspecified
    }

    /// The reply that opens that dialog for the tool call in `payload`. Without one it is denied.
    fn open_dialog(&self, _payload: &[u8], ask: &DialogAsk) -> Option<String> {
        ask.command.is_none().then(|| self.encode(&Reply::Ask { reason: ask.text() }))
    }

    /// The reply that closes a dialog with an answer from outside. Under a runner, `payload` is
    /// instead the tool call whose questions were answered.
    fn close_dialog(&self, _payload: &[u8], choice: &Choice) -> String {
        self.encode(&match choice.clone() {
            Choice::Allow { note, .. } => Reply::Allow { reason: note },
            Choice::Deny { reason } => Reply::Deny { reason },
            Choice::Answers(_) | Choice::Closed => Reply::Nothing,
        })
    }

    /// The questions, or the plan, that the tool call in `payload` puts to the person.
    fn questions(&self, _payload: &[u8], _disk: &dyn Disk) -> Vec<HostQuestion> {
        Vec::new()
    }

    /// What a transcript says came of a call's dialog, by the rows that mention the call.
    fn recorded_choice(
        &self,
        _call_id: &str,
        _rows: &mut dyn Iterator<Item = Value>,
    ) -> Option<Choice> {
        None
    }

    /// Whether its settings let byleave confine commands at all, for `byleave validate`.
    fn can_confine(&self, _setup: &Setup<'_>) -> Result<(), Obstacle> {
        Ok(())
    }

    /// How this command is sure to reach the sandbox. It fails wherever [`Host::can_confine`] does.
    fn route(&self, setup: &Setup<'_>, call: &ShellCall<'_>) -> Result<Route, Obstacle>;

    /// For [`Route::Rewrite`]: the reply that allows the call in `payload`, with `command` in place
    /// of its own.
    fn rewrite(&self, _payload: &[u8], _command: &str) -> Option<String> {
        None
    }

    /// For [`Route::Wrapper`]: what a script is. It is `None` for a host that has no wrapper.
    fn wrapped(&self, _env: Env<'_>, _script: &str) -> Option<Wrapped> {
        None
    }

    /// What a hook's environment says of the host that started it.
    fn process(&self, _env: Env<'_>) -> HostProcess {
        HostProcess::default()
    }

    /// Where the environment does not say: whether the host's command line is an interactive one.
    fn is_interactive(&self, _args: &[String], _at_terminal: bool) -> bool {
        false
    }

    /// The agent's last reply in the rows of a transcript, for a host whose events leave it out.
    fn last_reply(&self, _rows: &mut dyn Iterator<Item = Value>) -> Option<LastReply> {
        None
    }

    /// How to read a row of its transcripts, for a host whose events leave out what it has used.
    fn usage_reader(&self) -> Option<fn(&Value) -> Option<Entry>> {
        None
    }

    /// The totals that a module of ours has put in an event.
    fn usage_report(&self, _payload: &[u8]) -> Option<UsageReport> {
        None
    }

    /// The directory with the transcripts of a conversation's subagents.
    fn subagent_transcripts(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }

    /// Makes [`About::settings_files`] or [`About::managed_files`] call `hook`, or with none takes
    /// byleave out of them.
    fn install(
        &self,
        files: &mut [SettingsFile],
        hook: Option<&HookCommand>,
    ) -> Result<(), SettingsError>;

    /// The files that [`Host::launch`] leaves in a config directory, relative to it.
    fn run_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The setting in [`About::settings_files`] that turns every hook off, if they have it.
    fn off_switch(&self, _files: &[SettingsFile]) -> Option<&'static str> {
        None
    }

    /// The source of managed settings, if any, that makes the host ignore
    /// [`About::managed_files`] on the machine whose `/` is `root`.
    fn managed_outranked_by(&self, _root: &Path, _account: Account<'_>) -> Option<PathBuf> {
        None
    }

    /// Whether the person has trusted a folder in the host itself.
    fn trusts(&self, _folder: &Folder, _account: Account<'_>) -> bool {
        false
    }

    /// How a runner starts the host for one turn, with the tool hook failing closed.
    fn launch(&self, launch: &Launch<'_>) -> Result<Invocation, LaunchError>;

    /// Whether a line of a launched host's standard error would mislead under a runner.
    fn is_noise(&self, _line: &str) -> bool {
        false
    }

    /// Passes what one line of a launched host's output says to `reader`.
    fn read(&self, line: &Value, reader: &mut Reader);
}

impl PartialEq for dyn Host {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for dyn Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Every host that byleave knows.
pub static ALL: &[&dyn Host] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &gemini_cli::GeminiCli,
    &pi::Pi,
    &opencode::OpenCode,
];

/// The host that a runner starts when no setting names one.
pub static DEFAULT: &dyn Host = &claude_code::ClaudeCode;

/// Every host's settings and sign-ins.
pub fn guarded_files() -> &'static [HostFiles] {
    static FILES: LazyLock<Vec<HostFiles>> = LazyLock::new(|| {
        let files = |about: &'static About| HostFiles {
            host: about.name,
            default_config: about.default_config,
            files: &about.files,
        };
        ALL.iter().map(|host| files(host.about())).collect()
    });
    &FILES
}

/// The host with this name, profile or alias.
pub fn by_name(name: &str) -> Option<&'static dyn Host> {
    ALL.iter().copied().find(|host| {
        let about = host.about();
        about.name == name || about.profile == name || about.aliases.contains(&name)
    })
}

/// Parses the name of a host on a command line. The error lists the valid names.
pub fn parse(name: &str) -> Result<&'static dyn Host, String> {
    by_name(name).ok_or_else(|| {
        let known: Vec<_> = ALL.iter().map(|host| host.name()).collect();
        format!("the hosts are {}", known.join(", "))
    })
}

/// One field of every host as "a, b or c", for help text.
pub fn choices(field: fn(&About) -> &'static str) -> String {
    listed(ALL.iter().map(|host| field(host.about())), "or")
}

/// Joins items with commas, and the last two with `conjunction`.
fn listed(items: impl Iterator<Item = impl Into<String>>, conjunction: &str) -> String {
    let mut items: Vec<String> = items.map(Into::into).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} {conjunction} {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}
