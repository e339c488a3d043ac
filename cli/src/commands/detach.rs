//! The step between a client and the server that it starts. It ends once the server is ready,
//! which leaves the server in no terminal, process group or process tree of the client's.

use std::{
    env,
    io::{BufRead, BufReader},
    process::{self, Command, Stdio},
};

use anyhow::{Context, Result};

pub fn run() -> Result<()> {
    rustix::process::setsid()?;
    // Whoever waits for the client to close an inherited pipe must not wait for the server.
    close_fds::set_fds_cloexec(3, &[]);
    let mut server = Command::new(env::current_exe()?)
        .args(["serve", "--autostarted"])
        .stdout(Stdio::piped())
        .spawn()?;
    let stdout = server.stdout.take().context("the server has no output")?;
    if BufReader::new(stdout).read_line(&mut String::new())? == 0 {
        server.wait()?;
        // The server has said why, and that is to stay the log's last line.
        process::exit(1);
    }
    Ok(())
}
