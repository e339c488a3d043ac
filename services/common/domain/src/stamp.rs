//! The run, owner, project and adapter that a decision or a gate belongs to.

use byleave_proto::v1::{self, Adapter};

use crate::ids::{Owner, ProjectId, RunId, SessionId};

/// [`v1::Stamp`], with `None` where the message has an empty string.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamp {
    /// The run. `None` for a call outside any run.
    pub run: Option<RunId>,
    /// The session within the run.
    pub session: Option<SessionId>,
    /// The run's owner. `None` only if an admin called `Decide` without naming one.
    pub owner: Option<Owner>,
    /// The project that the run was bound to at the time. `None` for an unbound run.
    pub project: Option<ProjectId>,
    /// The session's adapter identity.
    pub adapter: Option<Adapter>,
    /// The session's stage.
    pub stage: String,
    /// The session's account. Empty for the host's unnamed default.
    pub account: String,
}

impl From<v1::Stamp> for Stamp {
    fn from(stamp: v1::Stamp) -> Self {
        Self {
            run: RunId::optional(stamp.run_id),
            session: SessionId::optional(stamp.session_id),
            owner: Owner::optional(stamp.owner),
            project: ProjectId::optional(stamp.bound_project_id),
            adapter: stamp.adapter,
            stage: stamp.stage,
            account: stamp.account,
        }
    }
}

impl From<Stamp> for v1::Stamp {
    fn from(stamp: Stamp) -> Self {
        Self {
            run_id: stamp.run.map(String::from).unwrap_or_default(),
            session_id: stamp.session.map(String::from).unwrap_or_default(),
            owner: stamp.owner.map(String::from).unwrap_or_default(),
            bound_project_id: stamp.project.map(String::from).unwrap_or_default(),
            adapter: stamp.adapter,
            stage: stamp.stage,
            account: stamp.account,
        }
    }
}
