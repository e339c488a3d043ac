//! What passes through a hook, in terms that fit every host.

use byleave_proto::v1::Call;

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
}

/// What a host reported.
#[derive(Debug, Clone, PartialEq)]
pub enum EventKind {
    /// A conversation started or resumed.
    SessionStart,
    /// A person sent a prompt.
    Prompt {
        /// The prompt.
        text: String,
    },
    /// A tool is about to run.
    ToolCall(Call),
    /// The main agent ended its turn.
    TurnEnd {
        /// Its final message.
        message: String,
    },
    /// The conversation ended.
    SessionEnd {
        /// Why, in the host's words.
        reason: String,
    },
    /// An event that byleave has no use for.
    Other,
}

/// What a hook tells its host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// Carry on. Never the answer to a tool call.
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
    /// The agent gets another turn, with this text.
    Reprompt(String),
    /// Text for the person. The turn ends.
    Notice(String),
}

/// The host process that started a hook.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct HostProcess {
    /// Its process id, if it gave one.
    pub pid: Option<u32>,
    /// Whether a person is at its terminal or window.
    pub interactive: bool,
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
}
