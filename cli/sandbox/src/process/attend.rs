//! The supervisor's work while a sandbox runs: signals, sweeps, and the end.

use std::{
    fs::{self, File},
    io::Read,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
    process::{self, Child},
    time::{Duration, Instant},
};

use super::{
    channel::{Channel, readable},
    messages::{Ended, Signal},
};
use crate::{note, sweep::Sweeper};

/// How often protected files are checked where no event tells of a change.
const TICK: Duration = Duration::from_millis(200);
const FULL_SWEEP_INTERVAL: Duration = Duration::from_secs(2);
/// A burst of events gets one sweep in this time.
const QUICK_SWEEP_INTERVAL: Duration = Duration::from_millis(20);

/// A bubblewrap whose init has started.
pub struct Sandbox {
    pub bubblewrap: Child,
    /// Unset once the sandbox has been told to end.
    pub init: Option<Channel>,
}

/// Why a sandbox ends before its processes do.
pub enum Interruption {
    /// The host has gone or has had enough, or the sandbox was killed.
    Gone,
    /// It is no longer safe, as this note says.
    Unsafe(String),
}

pub struct Attendant<'a> {
    pub sandbox: Sandbox,
    pub sweeper: Sweeper<'a>,
    events: Option<OwnedFd>,
    has_events: bool,
    swept: Instant,
    swept_all: Instant,
}

impl Sandbox {
    /// Ends every process in it, and returns when they have gone.
    pub fn end(&mut self) {
        self.init = None;
        let _ = self.bubblewrap.wait();
    }

    /// What bubblewrap or init said, once they have ended.
    pub fn complaint(&mut self) -> String {
        let mut said = String::new();
        self.init = None;
        let _ = self.bubblewrap.stderr.take().map(|mut errors| errors.read_to_string(&mut said));
        self.end();
        said.trim().to_owned()
    }
}

impl<'a> Attendant<'a> {
    pub fn new(sandbox: Sandbox, sweeper: Sweeper<'a>, events: Option<OwnedFd>) -> Self {
        let now = Instant::now();
        Self { sandbox, sweeper, events, has_events: false, swept: now, swept_all: now }
    }

    /// Passes on the front's signals until the command ends.
    pub fn attend_command(&mut self, front: &Channel) -> Result<Ended, Interruption> {
        loop {
            let [has_ended, has_signal, _] = self.wait([Some(front.as_fd()), None])?;
            let init = self.sandbox.init.as_ref().ok_or(Interruption::Gone)?;
            if has_ended {
                return init.receive().map(|(ended, _)| ended).map_err(|_| Interruption::Gone);
            }
            if has_signal {
                let (signal, _) = front.receive::<Signal>().map_err(|_| Interruption::Gone)?;
                let _ = init.send(&signal, &[]);
            }
        }
    }

    /// Returns when the jobs have ended, or are to: one of `ends` is readable, or `marker` has gone.
    pub fn attend_jobs(&mut self, ends: [Option<BorrowedFd>; 2], marker: Option<&Path>) {
        while self.wait(ends).is_ok_and(|ready| !ready.contains(&true))
            && marker.is_none_or(|marker| marker.symlink_metadata().is_ok())
        {}
        let _ = marker.map(fs::remove_file);
    }

    /// Waits a moment, sweeps if that is due, and says whether init and each of `others` is readable.
    fn wait(&mut self, others: [Option<BorrowedFd>; 2]) -> Result<[bool; 3], Interruption> {
        let (init, [first, second]) = (self.sandbox.init.as_ref().map(AsFd::as_fd), others);
        let events = self.events.as_ref().filter(|_| !self.has_events).map(AsFd::as_fd);
        let timeout = if self.has_events { QUICK_SWEEP_INTERVAL } else { TICK };
        let [init, first, second, has_events] =
            readable([init, first, second, events], Some(timeout));
        self.has_events |= has_events;
        if init {
            return Ok([init, first, second]);
        }
        if let Some(alarm) = self.sweeper.alarm() {
            return Err(Interruption::Unsafe(note::ended(alarm)));
        }
        if self.has_events && self.swept.elapsed() >= QUICK_SWEEP_INTERVAL {
            let mut discarded = [0; 4096];
            let events = self.events.iter();
            events.for_each(|events| while rustix::io::read(events, &mut discarded).is_ok() {});
            self.sweeper.sweep_quickly();
            (self.has_events, self.swept) = (false, Instant::now());
        } else if self.swept_all.elapsed() >= FULL_SWEEP_INTERVAL {
            self.sweeper.sweep_all();
            self.swept_all = Instant::now();
        }
        Ok([init, first, second])
    }
}

/// Makes a file in the sandboxes' `/tmp`, which a later command can remove to end this one's jobs.
pub fn make_job_marker(temp: &Path) -> Option<String> {
    let name = format!("byleave-job-{}", process::id());
    File::create_new(temp.join(&name)).ok().map(|_| name)
}
