//! The permission service's tables.

mod decisions;
mod grants;
mod hits;
mod policies;
mod retention;

pub use decisions::Decisions;
pub use grants::Grants;
pub use hits::Hits;
pub use policies::Policies;
