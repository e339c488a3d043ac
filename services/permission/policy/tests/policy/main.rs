//! The engine through its public API, against real directories.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing)]

mod advice;
mod built_in;
mod cases;
mod differential;
mod files;
mod grant_reach;
mod grants;
mod host_tools;
mod limits;
mod lint;
mod managed;
mod network;
mod placement;
mod properties;
mod record;
mod reports;
mod schema;
mod shell;
mod tools;
mod world;
