//! The harness of the end-to-end tests, which drive the built `byleave` binary from outside.
//!
//! A test makes a [`Sandbox`], starts a [`Server`] in it, and then acts as an [`Agent`], a
//! [`Client`], a [`HostSession`] or the command line. Only the [`Model`] is a stand-in.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a harness reports a failure by panicking"
)]

mod agent;
mod browser;
mod client;
mod cluster;
mod hook;
mod model;
mod process;
mod real_host;
mod sandbox;
mod server;
pub mod tools;
mod wait;
pub mod web;

pub use agent::{Agent, bind_block, block, create_block};
pub use browser::Browser;
pub use client::{Client, reason};
pub use cluster::{Cluster, postgres_database};
pub use hook::{HostSession, permission};
pub use model::{Model, Step};
pub use process::{Execute, Finished, Process};
pub use real_host::RealHost;
pub use sandbox::Sandbox;
pub use server::Server;
pub use wait::{eventually, within};
