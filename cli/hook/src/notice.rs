//! Tells the person at a host that their agent waits, and where to answer.

use std::{
    fs::File,
    io::{IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
};

use byleave_hosts::Host;
use rustix::{fs::OFlags, process::Pid};

use super::observe::Caller;
use byleave_output as output;

/// A line across the top of the host's terminal, which is cleared when the wait is over.
pub struct Notice(Option<File>);

impl Notice {
    pub fn show(host: &dyn Host, caller: &Caller, gate_id: &str, is_ask: bool) -> Self {
        let text = match is_ask {
            true => {
                format!("an ask is open: `byleave answer {gate_id} allow`, or see `byleave inbox`")
            }
            false => format!("a question is open: see `byleave show {gate_id}`"),
        };
        output::complain(&text);
        // Other hosts show nothing of a hook until it has ended.
        let hidden = caller.interactive && !host.about().shows_notices;
        let mut notice = Self(caller.pid.filter(|_| hidden).and_then(terminal_of));
        notice.draw(&format!("\x07\x1b[7m byleave: {} \x1b[0m", output::text::line(&text)));
        notice
    }

    /// Saves the cursor, writes the first row without wrapping, and puts the cursor back.
    fn draw(&mut self, line: &str) {
        if let Some(terminal) = &mut self.0 {
            let _ = terminal
                .write_all(format!("\x1b7\x1b[H\x1b[?7l\x1b[2K{line}\x1b[?7h\x1b8").as_bytes());
        }
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        self.draw("");
    }
}

/// The terminal that a process reads from. A hook often has none of its own.
pub fn terminal_of(pid: Pid) -> Option<File> {
    let input = std::fs::read_link(format!("/proc/{}/fd/0", pid.as_raw_nonzero()))
        .unwrap_or_else(|_| "/dev/tty".into());
    let flags = (OFlags::NOCTTY | OFlags::NONBLOCK).bits().cast_signed();
    let device = input
        .starts_with("/dev")
        .then(|| File::options().write(true).custom_flags(flags).open(&input));
    device?.ok().filter(IsTerminal::is_terminal)
}
