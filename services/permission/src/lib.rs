//! The permission service: policies and decisions.
