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
mod confined;
mod fleet;
mod hook;
mod model;
mod postgres;
mod process;
mod proxy;
mod real_host;
mod sandbox;
mod server;
mod tls;
pub mod tools;
mod wait;
pub mod web;

pub use agent::{Agent, bind_block, block, create_block};
pub use browser::Browser;
pub use client::{Client, reason};
pub use cluster::{Cluster, ROLES};
pub use confined::Confined;
pub use fleet::{Fleet, Replica};
pub use hook::{HostSession, permission};
pub use model::{Model, Step};
pub use postgres::{Postgres, postgres_database};
pub use process::{Execute, Finished, Process};
pub use proxy::Proxy;
pub use real_host::RealHost;
pub use sandbox::Sandbox;
pub use server::{Server, free_port};
pub use sysinfo::Signal;
pub use tls::certificates;
pub use wait::{eventually, within};
