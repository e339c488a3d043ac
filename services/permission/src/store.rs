//! The permission service's tables.

mod contexts;
mod decisions;
mod grants;
mod hits;
mod policies;
mod retention;
mod row;
mod short_form;

pub use decisions::Decisions;
pub use grants::Grants;
pub use hits::Hits;
pub use policies::Policies;
