//! One module for each screen. A part marked `data-live` is fetched again by the script.

pub mod audit;
pub mod budgets;
pub mod change;
pub mod charts;
pub mod decisions;
pub mod grants;
pub mod inbox;
pub mod policies;
pub mod policy_editor;
pub mod projects;
mod replay;
pub mod runs;
pub mod suggestions;
mod timeline;

use serde::Deserialize;

/// Which page of a list.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Paging {
    page: String,
}
