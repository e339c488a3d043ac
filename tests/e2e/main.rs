//! The end-to-end tests: one binary, since each would cost a link, with a module for each topic.
//! `docs/testing.md` says how to run them and which promise each one holds.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test reports a failure by panicking"
)]

mod access;
mod binding;
mod claude_code;
mod commands;
mod context;
mod crashes;
mod grpcurl;
mod hooks;
mod local_server;
mod main_job;
mod policies;
mod protocols;
mod retries;
