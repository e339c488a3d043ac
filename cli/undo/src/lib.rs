//! Snapshots of a work tree, to show and undo what a run changed.
