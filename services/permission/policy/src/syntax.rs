//! The parts of a policy file's syntax that code which writes policies needs, as importers do.

pub use crate::file::{Entry, SECRETS, Surface, json};
pub use crate::lint::is_assignment;
pub use crate::rules::network::{HostPattern, NETWORK};
pub use crate::rules::secrets::names_secret;

/// Paths as text.
pub mod paths {
    pub use crate::paths::{after_home, basename, below, normalise};
}

/// Patterns with `*` and `?`.
pub mod wildcard {
    pub use crate::wildcard::{is_catch_all, matches};
}
