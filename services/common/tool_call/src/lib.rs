//! The tools that byleave knows, and a call to one.
//!
//! Each host adapter translates its host's tools into this vocabulary. The crate is pure, so the
//! policy engine, the adapters and the front ends can all use it.
//!
//! A [`ToolCall`] is what an agent submitted. A [`RedactedCall`] is what the log keeps of it.

mod call;
pub mod field;
pub mod label;
mod redacted;
pub mod secret_text;
mod size;
mod tool;

pub use call::{AsCallRef, CallRef, InputError, MAX_INPUT_DEPTH, ToolCall};
pub use redacted::{MASK, RedactedCall};
pub use size::{MAX_INPUT_VALUES, has_too_many_values};
pub use tool::{LEAVE_SANDBOX, MCP_RESOURCE_TOOLS, Tool};
