//! Decides between a command that was approved in its host's dialog and a denial from outside.
//!
//! The host tells nobody of the approval until the command has ended. But its wrapper starts the
//! command, so the wrapper and the waiting hook each try to make one link, and the first wins.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

const WINNER: &str = "winner";
const COMMAND: &str = "command";
const DENIAL: &str = "denial";
const STOPPED: &str = "stopped";

/// The race of one call, in a directory of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Race(pub PathBuf);

impl Race {
    /// Whether the command may start.
    pub fn start(&self) -> bool {
        let _ = symlink(COMMAND, self.0.join(WINNER));
        let has_lost = self.is_won_by(DENIAL);
        if has_lost {
            let _ = fs::write(self.0.join(STOPPED), "");
        }
        !has_lost
    }

    /// Keeps the command from starting, unless it has.
    pub fn deny(&self) {
        let _ = symlink(DENIAL, self.0.join(WINNER));
    }

    pub fn has_started(&self) -> bool {
        self.is_won_by(COMMAND)
    }

    /// Whether the wrapper has refused the command. To the host, that is a command that failed.
    pub fn was_stopped(&self) -> bool {
        self.0.join(STOPPED).exists()
    }

    fn is_won_by(&self, side: &str) -> bool {
        fs::read_link(self.0.join(WINNER)).is_ok_and(|winner| winner == Path::new(side))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_a_command_and_its_denial_wins() {
        for is_denied_first in [true, false] {
            let dir = tempfile::tempdir().unwrap();
            let race = Race(dir.path().into());
            if is_denied_first {
                race.deny();
            }
            assert_eq!(race.start(), !is_denied_first);
            race.deny();
            assert_eq!(
                (race.was_stopped(), race.has_started()),
                (is_denied_first, !is_denied_first)
            );
        }
    }
}
