//! The hosts' dialects, against payloads captured from the versions that `tests/tools.sh` pins.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod claude_code;
mod dialects;
mod every_host;
mod import;
mod install;
mod sandbox;
#[allow(dead_code, reason = "the engine's own tests use the rest")]
#[path = "../../../../services/permission/policy/tests/policy/world.rs"]
mod world;
