//! The self-hosted control plane for coding agents.
