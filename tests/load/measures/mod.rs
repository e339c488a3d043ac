//! One module for each measure.

pub mod bulk;
pub mod confine;
pub mod decisions;
pub mod disk;
pub mod engine;
pub mod hook;
pub mod remote;
pub mod scale;
pub mod sizes;
pub mod snapshots;
pub mod soak;
pub mod team;
pub mod tenants;
pub mod waiters;
