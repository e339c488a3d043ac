//! Methods on the API's records, as extension traits. Import them from [`crate::prelude`].

pub(crate) mod accessors;
pub(crate) mod labels;
pub(crate) mod remembering;
pub(crate) mod wording;

pub use wording::lineage;
