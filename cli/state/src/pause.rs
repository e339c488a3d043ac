//! The time until which the person's own sessions are left to their hosts' prompts.

use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::Home;

const FILE: &str = "paused-until";

/// The longest pause.
pub const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

/// When the pause ends, while there is one. A file that cannot be read is no pause.
pub fn end(home: &Home) -> Option<SystemTime> {
    end_as_of(home, SystemTime::now())
}

/// Pauses until `end`, or with `None` ends the pause.
pub fn set_end(home: &Home, end: Option<SystemTime>) -> Result<()> {
    match end {
        Some(end) => home.write(FILE, &humantime::format_rfc3339_millis(end).to_string()),
        None => home.remove(FILE),
    }
}

fn end_as_of(home: &Home, now: SystemTime) -> Option<SystemTime> {
    let end = humantime::parse_rfc3339(&home.read(FILE).ok()??).ok()?;
    // A clock that was set back must not stretch a pause without bound.
    (end.duration_since(now).ok()? <= LONGEST).then_some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_ends_by_itself() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::open(scratch.path()).unwrap();
        let (end, second) = (SystemTime::UNIX_EPOCH + LONGEST * 9, Duration::from_secs(1));
        set_end(&home, Some(end)).unwrap();
        assert_eq!(end_as_of(&home, end - second), Some(end));
        assert_eq!(end_as_of(&home, end + second), None);
        assert_eq!(end_as_of(&home, end - LONGEST - second), None);
        home.write(FILE, "for ever").unwrap();
        assert_eq!(end_as_of(&home, end - second), None);
    }
}
