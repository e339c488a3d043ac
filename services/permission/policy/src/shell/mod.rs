//! Shell analysis: every command that a script would run, and every path that it would touch.
//!
//! [`parser`] reads the text into [`syntax`]; [`walk`] follows its flow; [`invoke`]
//! looks through each command's wrappers; [`operands`] places the paths; [`disclosure`] bounds what
//! it may show.

mod braces;
mod builtins;
mod directories;
mod disclosure;
mod escapes;
mod expand;
mod invoke;
mod operands;
mod parser;
mod reexpansion;
mod simple;
mod syntax;
mod value;
mod variables;
mod walk;

use std::cell::Cell;

use crate::findings::{Analysis, Subject};
use crate::{LimitError, MAX_COMMAND_BYTES, Policy};
use directories::Directories;
use walk::{Stop, Walker};

/// Bounds the work on one call, in bytes handled: nested scripts and loops are read repeatedly.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    const FULL: usize = 6 * MAX_COMMAND_BYTES;

    fn spend(&self, bytes: usize) -> bool {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.unwrap_or(0));
        left.is_some()
    }
}

/// Runs a recursive step, on a new stack if this one is nearly used up.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 * 1024, 4 * 1024 * 1024, step)
}

pub(crate) fn analyse(
    policy: &Policy,
    command: &str,
    directory: String,
    analysis: &mut Analysis,
) -> Result<(), LimitError> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(LimitError::COMMAND);
    }
    analysis.is_shell = true;
    let budget = Budget(Cell::new(Budget::FULL));
    let mut walker = Walker::new(policy, command, &directory, &budget, analysis);
    let whole = 0..command.len();
    let walked = walker.script(command, whole.clone(), true, &Directories::only(directory));
    // The last command may be the one too many.
    match walked.and_then(|_| walker.spend(0)) {
        Err(Stop::Limit(limit)) => return Err(limit),
        Err(Stop::Exhausted) => walker.unreadable(whole.clone(), "it is too involved to follow"),
        Ok(()) => {}
    }
    // An assignment or a redirect alone is still a use of the shell.
    let is_evaluated =
        |subject: &Subject| matches!(subject, Subject::Command(command) if !command.only_if_named);
    if !walker.analysis.findings.iter().any(|finding| is_evaluated(&finding.subject)) {
        walker.command(&command.split_whitespace().collect::<Vec<_>>(), None, false, whole);
    }
    Ok(())
}
