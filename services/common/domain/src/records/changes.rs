//! A run's change in plain words, the same in every front end. Nothing here is escaped.

use byleave_proto::v1::{Change, ChangedFile, Conflict, Review};

/// How each message that gives the agent more to do ends.
pub const SAY_WHEN_READY: &str = "When that is done, end on a `ready-for-merge` block again.";

/// Methods on [`Change`].
#[easy_ext::ext(ChangeWording)]
pub impl Change {
    /// Such as `3 files, +40 -2`.
    fn size(&self) -> String {
        let plural = if self.files == 1 { "" } else { "s" };
        format!("{} file{plural}, +{} -{}", self.files, self.added, self.removed)
    }
}

/// Methods on [`ChangedFile`].
#[easy_ext::ext(ChangedFileWording)]
pub impl ChangedFile {
    /// Such as `+40 -2`, or why its lines are not shown.
    fn size(&self) -> String {
        match self.note.as_str() {
            "" => format!("+{} -{}", self.added, self.removed),
            note => note.to_owned(),
        }
    }
}

/// Methods on [`Conflict`].
#[easy_ext::ext(ConflictWording)]
pub impl Conflict {
    /// What the agent is told.
    fn instructions(&self, target: &str) -> String {
        format!(
            "Your change was not merged, as {target:?} has moved on and conflicts with it in {:?}. \
             In your worktree, commit your work, run `git merge {}`, resolve the conflicts so that \
             both changes hold, and check the result. {SAY_WHEN_READY}",
            self.paths, self.commit,
        )
    }
}

/// Methods on [`Review`].
#[easy_ext::ext(ReviewWording)]
pub impl Review {
    /// `merged` or `discarded`.
    fn word(&self) -> &'static str {
        if self.commit.is_empty() { "discarded" } else { "merged" }
    }

    /// Who did what.
    fn sentence(&self) -> String {
        let (by, change) =
            (self.by.clone().unwrap_or_default(), self.change.clone().unwrap_or_default());
        match String::from_iter(self.commit.chars().take(10)).as_str() {
            "" => format!("Discarded by {by} ({})", change.size()),
            commit => {
                format!("Merged into {} as {commit} by {by} ({})", change.target, change.size())
            }
        }
    }
}
