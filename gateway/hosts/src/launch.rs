//! What a runner gives a host that it starts, and what it reads back.

use byleave_proto::v1::{Call, Usage};

/// How to start a host.
#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    /// The host's id for the conversation to go on with. Empty starts one.
    pub resume: &'a str,
    /// The model. Empty means the host's default.
    pub model: &'a str,
    /// Text to append to the host's own system prompt.
    pub context: &'a str,
    /// The program that decides tool calls.
    pub hook_program: &'a str,
    /// Its arguments.
    pub hook_args: &'a [String],
    /// How long the host lets that program run before it blocks the call.
    pub hook_timeout_seconds: u64,
}

/// Something that a launched host reported.
#[derive(Debug, Clone, PartialEq)]
pub enum StreamEvent {
    /// The host's id for the conversation.
    Conversation(String),
    /// The model that is at work.
    Model(String),
    /// The main agent said this.
    Text(String),
    /// An agent wants to call a tool.
    ToolCall(Call),
    /// A tool failed or was denied, with what the agent was told.
    ToolError(String),
    /// The turn is over.
    TurnEnd(TurnResult),
}

/// The end of a turn.
#[derive(Debug, Clone, PartialEq)]
pub struct TurnResult {
    /// The agent's final message or, if the turn failed, the host's error.
    pub message: String,
    /// Whether the host failed to finish the turn.
    pub failed: bool,
    /// Tokens used in this turn alone, subagents included.
    pub usage: Usage,
}
