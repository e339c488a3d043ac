//! Tells the person at a host that their agent waits, and where to answer.

use std::{fs::File, io::Write};

use byleave_hosts::Host;
use byleave_output as output;

use crate::running_host::{RunningHost, terminal_of};

/// A line across the top of the host's terminal, which is cleared when the wait is over.
pub struct Notice(Option<File>);

impl Notice {
    /// Prints the notice, and draws it on the terminal if the host would not show it.
    pub fn show(host: &dyn Host, running: &RunningHost, gate_id: &str, is_ask: bool) -> Self {
        let text = match is_ask {
            true => {
                format!("an ask is open: `byleave answer {gate_id} allow`, or see `byleave inbox`")
            }
            false => format!("a question is open: see `byleave show {gate_id}`"),
        };
        output::complain(&text);
        // Other hosts show nothing of a hook until it has ended.
        let hidden = running.interactive && !host.about().shows_notices;
        let mut notice = Self(running.pid.filter(|_| hidden).and_then(terminal_of));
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
