//! What a run is doing and since when, the same in every front end.

use byleave_proto::v1::{Activity, Run, RunStatus};
use prost_types::Timestamp;

use super::{budgets::*, changes::ReviewWording};
use crate::time::{self, Micros, SECOND};

/// The time from `since` to `now` in its largest unit, such as `40s`, `12m`, `3h` or `2d`.
pub fn age(since: Option<Timestamp>, now: Micros) -> String {
    match now.saturating_sub(time::micros(since)).max(0) / SECOND {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Methods on [`Run`].
#[easy_ext::ext(RunActivity)]
pub impl Run {
    /// Whether any of its sessions has yet to end.
    fn is_live(&self) -> bool {
        matches!(self.status(), RunStatus::Running | RunStatus::Waiting)
    }

    /// Such as `waiting 3m`, `working 40m, silent 12m` or `finished 2h ago, ready for merge`.
    fn activity_line(&self, now: Micros) -> String {
        let since = age(self.activity_since.or(self.updated_at), now);
        let mut line = match self.activity() {
            _ if !self.is_live() => format!("{} {since} ago", self.status()),
            // A server of an earlier release.
            Activity::Unspecified => self.status().to_string(),
            activity => format!("{activity} {since}"),
        };
        if self.silent {
            line += &format!(", silent {}", age(self.active_at, now));
        }
        match self.low_budget() {
            Some(budget) if budget.is_spent() => line += ", budget used up",
            Some(budget) => line += &format!(", budget at {}%", budget.percent()),
            None => {}
        }
        if self.ready_for_merge {
            line += ", ready for merge";
        }
        match (&self.review, &self.set_up) {
            (Some(review), _) => line += &format!(", {}", review.word()),
            (_, Some(set_up)) if !set_up.failure.is_empty() => line += ", set-up failed",
            (_, Some(set_up)) if !set_up.ended && self.is_live() => line += ", setting up",
            _ => {}
        }
        line
    }

    /// Sorts first the runs that wait, then the silent, the working, the idle and the ended ones.
    fn urgency(&self) -> u8 {
        match self.activity() {
            _ if !self.is_live() => 4,
            Activity::Waiting => 0,
            _ if self.silent => 1,
            Activity::Working => 2,
            Activity::Idle | Activity::Unspecified => 3,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_age_of_the_activity_and_of_a_silence() {
        let at = |seconds| Some(time::timestamp(seconds * SECOND));
        let line = |status: RunStatus, activity: Activity, silent| {
            let (status, activity) = (status.into(), activity.into());
            let (activity_since, active_at) = (at(0), at(6500));
            Run { status, activity, activity_since, active_at, silent, ..Run::default() }
                .activity_line(7300 * SECOND)
        };
        assert_eq!(line(RunStatus::Running, Activity::Working, true), "working 2h, silent 13m");
        assert_eq!(line(RunStatus::Waiting, Activity::Waiting, false), "waiting 2h");
        assert_eq!(line(RunStatus::Lost, Activity::Idle, false), "lost 2h ago");
        assert_eq!([age(at(9), 0), age(at(0), 3 * time::DAY)], ["0s", "3d"]);
    }
}
