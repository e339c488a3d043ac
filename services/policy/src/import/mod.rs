//! Turns other tools' rules into policy files. pi-permission-system's own `config.json` needs no
//! turning: it is one.

mod claude_code;
mod front_matter;

pub use claude_code::{ClaudeSettings, Destination, claude_code};
pub use front_matter::pi_agent;

/// A policy file made from another format.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Converted {
    /// The file.
    pub text: String,
    /// What could not be carried over as it was.
    pub notes: Vec<Note>,
}

/// An entry that was left out or made stricter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// The entry, such as `allow WebFetch(domain:example.com)`.
    pub entry: String,
    /// What became of it, and why.
    pub message: String,
}
