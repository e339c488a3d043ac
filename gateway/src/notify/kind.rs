//! What a notification can be about.

use serde::{Deserialize, Serialize};

use byleave_proto::v1::{RunStatus, event::Body};

/// A notification's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    #[serde(rename = "gate.waiting")]
    GateWaiting,
    #[serde(rename = "run.turn_finished")]
    TurnFinished,
    #[serde(rename = "run.ready_for_merge")]
    ReadyForMerge,
    #[serde(rename = "run.set_up_failed")]
    SetUpFailed,
    #[serde(rename = "run.paused")]
    Paused,
    #[serde(rename = "run.failed")]
    Failed,
    #[serde(rename = "run.lost")]
    Lost,
    #[serde(rename = "budget.warning")]
    BudgetWarning,
}

impl Kind {
    /// The kind for a session that ends like this, if someone should be told.
    pub(super) fn of_end(status: RunStatus) -> Option<Self> {
        match status {
            RunStatus::Paused => Some(Self::Paused),
            RunStatus::Failed => Some(Self::Failed),
            RunStatus::Lost => Some(Self::Lost),
            _ => None,
        }
    }

    /// The kind for an event as it was recorded.
    pub(super) fn of_event(body: &Body) -> Option<Self> {
        match body {
            Body::TurnEnd(_) => Some(Self::TurnFinished),
            Body::ReadyForMerge(_) => Some(Self::ReadyForMerge),
            Body::SetUp(_) => Some(Self::SetUpFailed),
            Body::BudgetWarning(warning) if !warning.repeated => Some(Self::BudgetWarning),
            Body::SessionEnd(end) => Self::of_end(end.status()),
            _ => None,
        }
    }

    /// Words to follow the agent's name.
    pub(super) fn words(self) -> &'static str {
        match self {
            Self::GateWaiting => "has a question",
            Self::TurnFinished => "has finished a turn",
            Self::ReadyForMerge => "has work ready for merge",
            Self::SetUpFailed => "works in a worktree whose set-up failed",
            Self::Paused => "is paused by a budget, a usage limit or an outage",
            Self::Failed => "has failed",
            Self::Lost => "was lost",
            Self::BudgetWarning => "is near the end of a budget",
        }
    }
}
