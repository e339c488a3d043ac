//! Runs a command in a sandbox made from the policy.

#[cfg(target_os = "linux")]
pub mod network;
