//! Snapshots and undo, on real files and real git.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test reports a failure by panicking"
)]

mod desk;
mod files;
mod ignores;
mod safety;
mod turns;
