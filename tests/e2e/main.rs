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
mod accounts;
mod activity;
mod adapters;
mod asks;
mod audit;
mod authorizers;
mod binding;
mod browser;
mod budgets;
mod claude_code;
mod clients;
mod commands;
mod confine;
mod console;
mod context;
mod control;
mod cost;
mod crashes;
mod dashboard;
mod data;
mod deploy;
mod enforcement;
mod explaining;
mod fair_share;
mod faults;
mod grants;
mod grpcurl;
mod hooks;
mod host_details;
mod host_files;
mod hosts;
mod installing;
mod leaks;
mod limits;
mod load;
mod local_server;
mod main_job;
mod merging;
mod notifications;
mod observability;
mod outages;
mod pausing;
mod policies;
mod policy_commands;
mod projects;
mod protocols;
mod questions;
mod reference;
mod rehoming;
mod released;
mod replicas;
mod retries;
mod setting_up;
mod sign_in;
mod team;
mod tls;
mod unattended;
mod undo;
