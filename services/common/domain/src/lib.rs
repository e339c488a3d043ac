//! The types that every service shares: ids, callers and their rights, errors, limits and time.

pub mod budget_card;
pub mod caller;
pub mod error;
pub mod ids;
mod lease_grace;
pub mod limits;
pub mod permit;
pub mod records;
mod stamp;
pub mod time;
mod visibility;

pub use caller::{Caller, CallerHeader};
pub use error::{Error, Result};
pub use ids::{DecisionId, GateId, GrantId, MachineId, Owner, ProjectId, RunId, SessionId};
pub use lease_grace::LeaseGrace;
pub use permit::{CanAct, CanAnswer, CanSee, CanSteer, CanStop, Permit};
pub use stamp::Stamp;
pub use visibility::Visibility;

/// The `kind` of a gate about a tool call.
pub const ASK: &str = "ask";

/// The `kind` of a gate about a question that a host's own tool asks.
pub const HOST_QUESTION: &str = "host-question";

/// The `kind` of a gate about a plan that a host's own tool presents.
pub const HOST_PLAN: &str = "host-plan";

/// The `kind` of a gate about merging a run's change, and the id of its option that does so.
pub const MERGE: &str = "merge";

/// The `kind` of a gate about a change that could not be merged for a conflict.
pub const MERGE_CONFLICT: &str = "merge-conflict";

/// The option of a [`HOST_QUESTION`] that stands for the answer's reason.
pub const OTHER: &str = "other";

/// The methods that byleave adds to the API's records.
pub mod prelude {
    pub use crate::records::{
        accessors::*,
        activity::*,
        budgets::*,
        changes::*,
        cost::{Spending, UsageReportExt},
        dialogs::*,
        labels::*,
        remembering::*,
        timeline::*,
        wording::*,
    };
}
