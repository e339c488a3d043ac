//! Snapshots of a work tree, to show and undo what a run changed.
//!
//! The hook and the runner call [`Conversation`], which takes a snapshot before a turn's first
//! change and another at its end. `byleave diff` and `undo` call [`RunSnapshots`].
//!
//! This code runs outside the sandbox, on a tree that an agent controls. So it reads and writes that
//! tree itself, following no link, and git sees only a repository of byleave's own.
//!
//! Modules import only from earlier rows:
//!
//! | Modules | Job |
//! |---|---|
//! | `error`, `limits`, `version`, `records` | Plain types, and their files in the state directory |
//! | `work_tree`, `repository`, `git` | The agent's files, its `.git`, and byleave's repository |
//! | `coverage`, `denies` | Which files a snapshot covers |
//! | `index`, `history`, `marker`, `store` | What is kept for a work tree |
//! | `scan`, `snapshot` | Finds the files that changed, and saves them |
//! | `turn`, `undo`, `patch`, `prune` | Pairs of snapshots: making, reversing, showing, deleting |
//! | `conversation`, `run` | The interface |

mod conversation;
mod coverage;
mod denies;
mod error;
mod git;
mod history;
mod index;
mod limits;
mod marker;
pub mod patch;
mod prune;
mod records;
mod repository;
mod run;
mod scan;
mod snapshot;
mod store;
mod turn;
mod undo;
mod version;
mod work_tree;

pub use conversation::Conversation;
pub use error::{Error, Result};
pub use patch::path_text;
pub use prune::prune;
pub use run::{RunSnapshots, Turn, Undone};
pub use undo::{Action, LaterEdits};
