//! The tools that byleave knows, and a call to one.
//!
//! Each host adapter translates its host's tools into this vocabulary. The crate is pure, so the
//! policy engine, the adapters and the front ends can all use it.

pub mod field;
mod tool;

pub use tool::Tool;
