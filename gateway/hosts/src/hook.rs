//! What passes through a hook, in terms that fit every host.

mod payload;

use byleave_proto::v1::{Call, Usage};

use crate::dialog::{CallRef, DialogAnswer};

pub use payload::transcript_row;

/// The command that a host runs as its hook.
#[derive(Debug, Clone)]
pub struct HookCommand {
    /// The program, then its arguments.
    pub words: Vec<String>,
    /// It replies within this time.
    pub timeout_seconds: u32,
}

impl HookCommand {
    /// The longest timeout that every host takes: JavaScript's timers overflow at 24 days.
    pub const MAX_SECONDS: u32 = 2_000_000;

    /// After this long the hook counts as hung.
    pub(crate) fn hung_seconds(&self) -> u32 {
        self.timeout_seconds.min(Self::MAX_SECONDS) + 10
    }

    /// Stands for the state directory in the `byleave shell` of a hook that has no `--home`.
    pub const DEFAULT_HOME: &str = "default";

    /// `byleave shell HOST HOME` for the same program and state directory.
    pub(crate) fn shell_words(&self, host: &str) -> [String; 4] {
        let program = self.words.first().map_or("byleave", String::as_str);
        let home = self.words.iter().skip_while(|word| *word != "--home").nth(1);
        [program, "shell", host, home.map_or(Self::DEFAULT_HOME, String::as_str)].map(str::to_owned)
    }

    /// The same for a host that also calls it when a dialog of its own opens.
    pub(crate) fn with_dialog(&self) -> Self {
        Self { words: [&self.words[..], &["--dialog".to_owned()]].concat(), ..*self }
    }

    pub(crate) fn for_shell(&self) -> String {
        // Only a NUL cannot be quoted, and no path holds one.
        shlex::try_join(self.words.iter().map(String::as_str)).unwrap_or_else(|_| "exit 2".into())
    }
}

/// The agent's last reply, by its transcript.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LastReply {
    /// The model at work.
    pub model: String,
    /// Its message.
    pub message: Option<String>,
}

/// One event that a host reported to its hook.
#[derive(Debug, Clone, PartialEq)]
pub struct HostEvent {
    /// The host's own id for the conversation.
    pub host_session_id: String,
    /// The directory that the host is in now.
    pub cwd: String,
    /// The model, or empty when this event does not name it.
    pub model: String,
    /// What happened.
    pub kind: EventKind,
    /// The file that holds the conversation, if the host names one.
    pub transcript: String,
}

/// What a host reported.
#[derive(Debug, Clone, PartialEq)]
pub enum EventKind {
    /// A conversation started or resumed, or the host compacted it.
    SessionStart,
    /// A person sent a prompt.
    Prompt {
        /// The prompt.
        text: String,
    },
    /// The host began a turn by itself, as when a background task has ended.
    Wakeup {
        /// What it told the model.
        text: String,
    },
    /// A tool is about to run.
    ToolCall(Call),
    /// The host shows its own dialog about a call, which the reply can close.
    DialogOpen(CallRef),
    /// Calls have ended, or the person has answered in their dialogs.
    DialogAnswered(Vec<DialogAnswer>),
    /// The main agent ended its turn.
    TurnEnd {
        /// Its final message.
        message: String,
        /// Tokens used in the turn, if the event says.
        usage: Option<Usage>,
    },
    /// The conversation ended.
    SessionEnd {
        /// Why, in the host's words.
        reason: String,
        /// Tokens that no turn has reported, if the event says.
        usage: Option<Usage>,
    },
    /// An event that byleave has no use for.
    Other,
}

impl EventKind {
    /// Whether a person has written. A prompt without text holds only what the host added.
    pub fn is_by_person(&self) -> bool {
        matches!(self, Self::Prompt { text } if !text.trim().is_empty())
    }
}

/// What a hook tells its host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// Carry on. For a tool call, it leaves the verdict to the host's own rules.
    Nothing,
    /// Text for the model at the start of a session.
    SessionContext(String),
    /// Text for the model beside a person's prompt.
    PromptContext(String),
    /// The tool call may run.
    Allow {
        /// Why.
        reason: String,
    },
    /// The tool call must not run.
    Deny {
        /// Why, for the model.
        reason: String,
    },
    /// The host is to ask the person itself.
    Ask {
        /// Why.
        reason: String,
    },
    /// The agent gets another turn, with this text.
    Reprompt(String),
    /// Text for the person. The turn ends.
    Notice(String),
}

/// The host process that started a hook.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HostProcess {
    /// Its process id, if it gave one.
    pub pid: Option<u32>,
    /// Whether a person is at its terminal or window, if it says.
    pub interactive: Option<bool>,
    /// The script that it was started as, if it says.
    pub script: Option<String>,
}

/// A payload that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// It is not the JSON that the host sends.
    #[error("the hook payload is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    /// It lacks a field that its event needs.
    #[error("the hook payload has no `{0}`")]
    Missing(&'static str),
    /// It is a tool call with text that each program would repair in its own way.
    #[error("it holds text that is not Unicode, such as a lone surrogate; send it without that")]
    NotUnicode,
    /// Parsing it would take too much memory.
    #[error(
        "it is over the limit on JSON values, which is {}",
        byleave_tool_call::MAX_INPUT_VALUES
    )]
    TooManyValues,
}
