//! Runs a command in a sandbox made from the policy.
