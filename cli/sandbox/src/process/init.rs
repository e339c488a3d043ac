//! The first process of a sandbox. When it ends, the kernel ends all the others.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{self, Command},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::retry_on_intr,
    process::{DumpableBehavior, Pid, WaitOptions, set_dumpable_behavior, wait},
};

use super::{
    channel::Channel,
    messages::{Ended, Ready, Signal, Start},
    seccomp, sockets,
};
use crate::{
    error::{Error, Result, Step},
    launch::Exit,
};

/// A process that ends this soon after the command is no background job.
const STRAGGLERS: Duration = Duration::from_millis(20);

pub fn run() -> Result<Exit> {
    if process::id() != 1 {
        return Err(Error::Start("`confine --init` runs only as a sandbox's first process".into()));
    }
    // This keeps the command from tracing it, and from taking its open files.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).step("protect the first process")?;
    close_fds::set_fds_cloexec(3, &[]);
    let channel = Arc::new(Channel::from_stdin().step("reach the supervisor")?);
    channel.send(&Ready, &[]).step("reach the supervisor")?;
    seccomp::apply(sockets::keep_inside().is_some()).step("filter system calls")?;
    let (start, mut files) = channel.receive::<Start>().step("reach the supervisor")?;
    if let Some(network) = files.split_off(files.len().min(3)).pop() {
        crate::network::start_helper(network).step("start the sandbox's network")?;
    }
    start.links.iter().for_each(|links| links.make());

    let exit = match spawn(&start, files).step("start the command")? {
        Ok(command) => {
            let channel = channel.clone();
            thread::Builder::new()
                .spawn(move || pass_signals(&channel, command))
                .step("start a thread")?;
            wait_for(command).step("wait for the command")?
        }
        Err(exit) => exit,
    };
    channel.send(&Ended { exit, has_jobs: has_jobs() }, &[]).step("reach the supervisor")?;
    while retry_on_intr(|| wait(WaitOptions::empty())).is_ok() {}
    Ok(Exit::Code(0))
}

/// The command's process, or else the exit that a shell gives for one that it cannot start.
fn spawn(start: &Start, stdio: Vec<OwnedFd>) -> io::Result<Result<Pid, Exit>> {
    let [stdin, stdout, stderr] = stdio.try_into().map_err(|_| ErrorKind::InvalidInput)?;
    let mut errors = File::from(stderr.try_clone()?);
    let mut command = Command::new(&start.program);
    command.args(&start.args).env_clear().envs(start.variables.clone()).current_dir(&start.cwd);
    command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
    Ok(command.spawn().map(|child| Pid::from_child(&child)).map_err(|error| {
        let _ = writeln!(errors, "byleave: {}: {error}", start.program.display());
        Exit::Code(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
    }))
}

/// The supervisor ends the sandbox by closing the channel.
fn pass_signals(channel: &Channel, command: Pid) {
    while let Ok((Signal(number), _)) = channel.receive() {
        let signal = rustix::process::Signal::from_named_raw(number);
        let _ = signal.map(|signal| rustix::process::kill_process_group(command, signal));
    }
    process::exit(0);
}

fn wait_for(command: Pid) -> io::Result<Exit> {
    loop {
        let ended = retry_on_intr(|| wait(WaitOptions::empty()))?;
        if let Some((_, status)) = ended.filter(|(process, _)| *process == command) {
            let by_signal = status.terminating_signal().map(Exit::Signal);
            return Ok(by_signal.unwrap_or(Exit::Code(status.exit_status().unwrap_or(1))));
        }
    }
}

fn has_jobs() -> bool {
    let since = Instant::now();
    loop {
        match wait(WaitOptions::NOHANG) {
            Err(_) => return false,
            Ok(Some(_)) => {}
            Ok(None) if since.elapsed() > STRAGGLERS => return true,
            Ok(None) => thread::sleep(Duration::from_millis(1)),
        }
    }
}
