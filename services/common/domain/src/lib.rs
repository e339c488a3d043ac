//! The words that every service shares: ids, callers and their rights, errors, limits and time.

pub mod caller;
pub mod error;
pub mod ids;
pub mod limits;
pub mod records;
pub mod time;
mod vigil;

pub use caller::{Badge, Caller, Sight};
pub use error::{Error, Result};
pub use vigil::Vigil;

/// The `kind` of a gate about a tool call.
pub const ASK: &str = "ask";

/// The methods that byleave adds to the API's records.
pub mod prelude {
    pub use crate::records::{accessors::*, labels::*, remembering::*, wording::*};
}
