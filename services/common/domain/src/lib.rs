//! The words that every service shares: ids, callers and their rights, errors, limits and time.

pub mod caller;
pub mod error;
pub mod ids;
mod lease_grace;
pub mod limits;
pub mod records;
pub mod time;

pub use caller::{Caller, CallerHeader, Visibility};
pub use error::{Error, Result};
pub use lease_grace::LeaseGrace;

/// The `kind` of a gate about a tool call.
pub const ASK: &str = "ask";

/// The methods that byleave adds to the API's records.
pub mod prelude {
    pub use crate::records::{accessors::*, labels::*, remembering::*, wording::*};
}
