//! What a call may show, evaluated against a real repository on this machine's disk.
//! The expected verdicts are model-labelled.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

mod computed;
mod files;
mod machine;
mod searches;
