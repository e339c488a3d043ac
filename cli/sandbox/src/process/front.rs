//! The process that the host waits for. It stands for the command, whose jobs may outlive it.

use std::{
    env,
    fs::{self, File},
    io::{self, Seek, Write},
    os::{fd::AsFd, unix::process::parent_id},
    process::{Command, Stdio},
};

use nix::sys::{
    signal::{SigSet, Signal::*},
    signalfd::SignalFd,
};
use prost::Message;
use rustix::fs::{MemfdFlags, memfd_create};

use super::{
    channel::{Channel, readable},
    messages::{Job, Outcome, Signal},
};
use crate::{
    error::{Error, Result, Step},
    launch::{Exit, Launch},
    ticket::{SERVER_VARIABLES, Ticket},
};

/// What may stand between a host and its command.
const GO_BETWEENS: [&str; 8] = ["sh", "bash", "dash", "zsh", "fish", "env", "timeout", "byleave"];

pub fn run(ticket: &Ticket, launch: &Launch) -> Result<Exit> {
    let channel = start_supervisor(ticket, launch).step("start the supervisor")?;
    let passed_on =
        SigSet::from_iter([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH]);
    let signals = SignalFd::new(&passed_on).ok().filter(|_| passed_on.thread_block().is_ok());
    loop {
        let [has_ended, has_signal] =
            readable([Some(channel.as_fd()), signals.as_ref().map(AsFd::as_fd)], None);
        if has_ended {
            return match channel.receive::<Outcome>() {
                Ok((outcome, _)) => outcome.map_err(Error::Start),
                // The supervisor was killed, and the sandbox with it.
                Err(_) => Ok(Exit::Signal(SIGKILL as i32)),
            };
        }
        let signal =
            signals.as_ref().filter(|_| has_signal).and_then(|it| it.read_signal().ok()?);
        if let Some(signal) = signal {
            let _ = channel.send(&Signal(signal.ssi_signo.cast_signed()), &[]);
        }
    }
}

fn start_supervisor(ticket: &Ticket, launch: &Launch) -> io::Result<Channel> {
    // No open file of the host's may reach the sandbox.
    close_fds::set_fds_cloexec(3, &[]);
    let (channel, theirs) = Channel::pair()?;
    let mut supervisor = Command::new(env::current_exe()?);
    supervisor.args(["confine", "--supervisor"]).stdin(theirs).stdout(Stdio::null());
    SERVER_VARIABLES.iter().for_each(|name| _ = supervisor.env_remove(name));
    let mut starter = supervisor.envs(&ticket.server_variables).spawn()?;
    drop(supervisor);

    let mut copy = File::from(memfd_create("ticket", MemfdFlags::CLOEXEC)?);
    copy.write_all(&ticket.encode_to_vec())?;
    copy.rewind()?;
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let files = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd(), copy.as_fd()];
    channel.send(&Job { launch: launch.clone(), host: host() }, &files)?;
    starter.wait().map(|_| channel)
}

/// The nearest process above this one that is no shell.
fn host() -> Option<i32> {
    let mut process = parent_id().cast_signed();
    loop {
        let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        let (name, rest) = status.split_once('(')?.1.rsplit_once(") ")?;
        if !GO_BETWEENS.contains(&name) {
            return Some(process);
        }
        process = rest.split(' ').nth(1)?.parse().ok()?;
    }
}
