//! Methods on the API's records, as extension traits. Import them from [`crate::prelude`].

pub(crate) mod accessors;
pub(crate) mod activity;
pub(crate) mod budgets;
pub(crate) mod changes;
pub(crate) mod cost;
pub(crate) mod dialogs;
pub(crate) mod labels;
mod names;
pub(crate) mod remembering;
pub(crate) mod timeline;
pub(crate) mod wording;

pub use activity::age;
pub use budgets::{LARGEST_BUDGET, UNPRICED_USD_PER_MILLION, grouped};
pub use cost::Spend;
pub use labels::title;
pub use names::Names;
pub use wording::lineage;
