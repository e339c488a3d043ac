//! What a launched host reports, folded into the result of its turn.

use byleave_proto::v1::{Call, Usage};

use crate::Host;

/// Something that a launched host reported.
#[derive(Debug, Clone, PartialEq)]
pub enum StreamEvent {
    /// The host's id for the conversation.
    Conversation(String),
    /// By now a hook that attached has received the start of the session.
    Started,
    /// The main agent said this.
    Text(String),
    /// An agent wants to call a tool.
    ToolCall(Call),
    /// A tool failed or was denied, with what the agent was told.
    ToolError(String),
}

/// The end of a turn.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TurnResult {
    /// The agent's final message.
    pub message: String,
    /// The host's own error, if it failed to finish the turn.
    pub error: Option<String>,
    /// The model that the host named.
    pub model: String,
    /// Tokens used.
    pub usage: Usage,
    /// Whether `usage` covers the conversation's earlier turns too.
    pub accumulates: bool,
}

/// A failure that time or another account ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The account has used up what it may.
    UsageLimit,
    /// The provider cannot be reached, or is failing.
    Outage,
}

const LIMITS: &str = "usage limit,rate limit,session limit,weekly limit,hit your,quota,resource exhausted,\
    too many requests,credit balance,out of credits,out of extra usage,429";
const OUTAGES: &str = "overloaded,unavailable,high demand,at capacity,internal server error,bad gateway,\
    connection error,connection refused,unable to connect,cannot connect,econnrefused,econnreset,enotfound,\
    fetch failed,timed out,stream disconnected,error sending request,500,502,503,504,529";

impl TurnResult {
    /// Only the host's error counts, never what the agent or a tool said.
    pub fn fault(&self) -> Option<Fault> {
        let error = self.error.as_ref()?.to_lowercase();
        let words: Vec<_> =
            error.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let words = format!(" {} ", words.join(" "));
        let names =
            |list: &str| list.split(',').any(|phrase| words.contains(&format!(" {phrase} ")));
        [(LIMITS, Fault::UsageLimit), (OUTAGES, Fault::Outage)]
            .into_iter()
            .find_map(|(list, fault)| names(list).then_some(fault))
    }
}

/// Reads the output of one host process.
#[derive(Debug, Default)]
pub struct Reader {
    events: Vec<StreamEvent>,
    /// A message that comes in pieces.
    pub(crate) draft: String,
    pub(crate) turn: TurnResult,
    ended: bool,
}

impl Reader {
    /// What this line says. One of no interest, or not JSON, says nothing.
    pub fn line(&mut self, host: &dyn Host, line: &[u8]) -> Vec<StreamEvent> {
        if let Ok(line) = serde_json::from_slice(line) {
            host.read(&line, self);
        }
        std::mem::take(&mut self.events)
    }

    /// The result, unless the output stopped in the middle of the turn.
    pub fn finish(self) -> Option<TurnResult> {
        self.ended.then_some(self.turn)
    }

    pub(crate) fn emit(&mut self, event: StreamEvent) {
        match &event {
            StreamEvent::Text(text) => self.turn.message.clone_from(text),
            // What the agent said before a call is not its final message.
            StreamEvent::ToolCall(_) => self.turn.message.clear(),
            _ => {}
        }
        self.events.push(event);
    }

    /// A later end replaces an earlier one, as when the host retries.
    pub(crate) fn end(&mut self, error: Option<&str>) {
        (self.ended, self.turn.error) = (true, error.map(str::to_owned));
    }

    /// The turn goes on after all.
    pub(crate) fn go_on(&mut self) {
        self.ended = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_told_from_the_hosts_error_alone() {
        let fault =
            |error: &str| TurnResult { error: Some(error.into()), ..Default::default() }.fault();
        assert_eq!(fault("You've hit your session limit · resets 3pm"), Some(Fault::UsageLimit));
        assert_eq!(fault(r#"{"type":"rate_limit_error"}"#), Some(Fault::UsageLimit));
        assert_eq!(fault("API Error: 529 Overloaded"), Some(Fault::Outage));
        assert_eq!(fault("400: the prompt has 215000 tokens"), None);
        let quoted =
            TurnResult { message: "API Error: 429 usage limit".into(), ..Default::default() };
        assert_eq!(quoted.fault(), None);
    }
}
