//! The hosts' dialects, against payloads captured from the versions that `tests/tools.sh` pins.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod claude_code;
mod dialects;
mod install;
