//! What one run did to one work tree.

use byleave_domain::time::Micros;
use byleave_proto::v1::RunRules;

use crate::coverage::Coverage;

#[derive(prost::Message)]
pub struct History {
    /// The oldest first.
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<Step>,
    /// The start of its latest turn.
    #[prost(message, optional, tag = "2")]
    pub latest: Option<TurnStart>,
}

impl History {
    /// The turn that has no second snapshot yet.
    pub fn open_turn(&self) -> Option<&TurnStart> {
        self.latest.as_ref().filter(|turn| turn.is_open)
    }

    /// The trees that it refers to.
    pub fn trees(self) -> impl Iterator<Item = String> {
        let pairs = self.steps.into_iter().flat_map(|step| [step.before, step.after]);
        pairs.chain(self.latest.map(|turn| turn.tree))
    }
}

/// A turn's first snapshot, with all that its second needs.
#[derive(prost::Message)]
pub struct TurnStart {
    #[prost(int64, tag = "1")]
    pub at: Micros,
    #[prost(string, tag = "2")]
    pub tree: String,
    /// From [`crate::repository::Repository::head`].
    #[prost(string, tag = "3")]
    pub head: String,
    /// The name of its conversation's marker.
    #[prost(string, tag = "4")]
    pub marker: String,
    #[prost(message, required, tag = "5")]
    pub rules: RunRules,
    #[prost(message, required, tag = "6")]
    pub coverage: Coverage,
    #[prost(bytes = "vec", repeated, tag = "7")]
    pub empty_dirs: Vec<Vec<u8>>,
    #[prost(bool, tag = "8")]
    pub is_open: bool,
    /// Of its files, to know them again after a move.
    #[prost(uint64, repeated, tag = "9")]
    pub inodes: Vec<u64>,
}

/// A turn or an undo, as two trees. Those of an undo hold only the files that it changed.
#[derive(Clone, prost::Message)]
pub struct Step {
    /// The parts of one undo share it.
    #[prost(int64, tag = "1")]
    pub at: Micros,
    #[prost(string, tag = "2")]
    pub before: String,
    #[prost(string, tag = "3")]
    pub after: String,
    /// Whether HEAD came to another commit.
    #[prost(bool, tag = "4")]
    pub moved_head: bool,
    /// For a turn that never reported its end: changes after this time may be a person's.
    #[prost(int64, optional, tag = "5")]
    pub unsure_after: Option<Micros>,
    /// The directories that were empty before it, which an undo leaves in place.
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub empty_dirs: Vec<Vec<u8>>,
    #[prost(message, optional, tag = "7")]
    pub undo: Option<Undo>,
    /// The files that it did not make, but moved here from where no snapshot has them.
    #[prost(bytes = "vec", repeated, tag = "8")]
    pub moved_in: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, prost::Message)]
pub struct Undo {
    /// It reversed the steps from this time on.
    #[prost(int64, tag = "1")]
    pub since: Micros,
    /// Unset if it was killed.
    #[prost(bool, tag = "2")]
    pub is_finished: bool,
    /// Whether it reversed every change of those steps.
    #[prost(bool, tag = "3")]
    pub is_whole: bool,
}
