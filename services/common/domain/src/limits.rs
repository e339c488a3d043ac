//! The limits on what a caller may send.

use std::borrow::Cow;

use crate::{Error, Result};

/// The largest request that a port accepts.
pub const MESSAGE_BYTES: usize = 16 << 20;

/// The largest message between services or back to a client. An ask repeats parts of the request
/// that raised it, so it can outgrow that request.
pub const CARRIED_BYTES: usize = 4 * MESSAGE_BYTES;

/// The most gates that a run may have open.
pub const OPEN_GATES: usize = 1000;

/// How many projects a gate lists as options. Any other can still be picked by id or name.
pub const OFFERED_PROJECTS: u32 = 50;

/// The longest path, as on Linux.
pub const PATH_BYTES: usize = 4096;

/// The longest name or id that a caller may choose.
pub const NAME_BYTES: usize = 256;

/// The most models in a usage report, or under one counter.
pub const MODELS: usize = 64;

/// Refuses `text` if it has more than `limit` bytes.
pub fn check(name: &'static str, text: &str, limit: usize) -> Result<()> {
    if text.len() > limit { Err(Error::Limit { name, limit }) } else { Ok(()) }
}

/// At most `max` characters of `text`, with a mark where it was cut. Never for evidence.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max).and_then(|(end, _)| text.get(..end)) {
        Some(start) => Cow::Owned(format!("{start}…")),
        None => Cow::Borrowed(text),
    }
}
