//! Gates that show in the host's own dialog and in the inbox at once.
//!
//! Three hook processes share a note about the call. That of the tool call `open`s the dialog. The
//! next one `wait`s while it shows, and closes it with an answer from outside. A later one `report`s
//! an answer that was given in it.

mod notes;
pub mod open;
pub mod report;
pub mod wait;

pub use notes::Subject;
