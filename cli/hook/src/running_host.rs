//! Inspects the host process that started this hook.

use std::{
    fs::{self, File},
    io::IsTerminal,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use byleave_hosts::Host;
use byleave_state as state;
use rustix::{fs::OFlags, process::Pid};

use crate::{MAX_SHELLS_BETWEEN, liveness, processes};

const SCRIPT_RUNNERS: [&str; 3] = ["node", "bun", "deno"];

/// The host process that started this hook.
#[derive(Default)]
pub struct RunningHost {
    /// Its process id, if known.
    pub pid: Option<Pid>,
    /// Whether a person is at its terminal or window.
    pub interactive: bool,
    /// The name that it was started by, unless that is its usual one.
    pub binary: String,
    /// Its executable or script, with symlinks resolved.
    pub executable: PathBuf,
    /// Its command line.
    pub args: Vec<String>,
}

impl RunningHost {
    /// Reads what the environment says. With `inspect`, also reads the process table, which is slower.
    pub fn of(host: &dyn Host, inspect: bool) -> Self {
        let reported = host.process(&state::env);
        let pid = liveness::find(reported.pid);
        let mut running =
            Self { pid, interactive: reported.interactive.unwrap_or(false), ..Self::default() };
        let is_host = |process: &Process| {
            pid.is_some() || process.executable.to_string_lossy().contains(host.about().profile)
        };
        let mut next = pid.or_else(rustix::process::getppid).filter(|_| inspect);
        let ancestors = std::iter::from_fn(|| {
            Process::of(next.take()?).inspect(|process| next = process.parent)
        });
        let Some(mut process) = ancestors.take(MAX_SHELLS_BETWEEN + 1).find(is_host) else {
            return running;
        };
        // A script that sets its process's title hides its own path.
        if let Some((script, Ok(real))) =
            reported.script.map(|script| (PathBuf::from(&script), fs::canonicalize(script)))
        {
            (process.started_as, process.executable) = (script, real);
        }
        running.pid = Some(process.pid);
        let at_terminal = || terminal_of(process.pid).is_some();
        running.interactive = reported
            .interactive
            .unwrap_or_else(|| host.is_interactive(&process.args, at_terminal()));
        if process.started_as.file_stem().is_some_and(|stem| stem != host.about().profile)
            && process.started_as != process.executable
        {
            running.binary =
                process.started_as.file_name().unwrap_or_default().to_string_lossy().into_owned();
        }
        Self { executable: process.executable, args: process.args, ..running }
    }

    /// What a server needs to see that this host has ended. On macOS that takes a process of its
    /// own, which a tool call is spared.
    pub fn identify(&self, is_tool_call: bool) -> Option<byleave_proto::v1::Process> {
        if is_tool_call && cfg!(target_os = "macos") {
            return None;
        }
        let pid = self.pid.filter(|_| !is_tool_call);
        byleave_disk::process::identify(pid.map(|pid| pid.as_raw_nonzero().get().unsigned_abs()))
    }
}

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    args: Vec<String>,
    /// For a script these two are the script, and not its interpreter.
    started_as: PathBuf,
    executable: PathBuf,
}

impl Process {
    fn of(pid: Pid) -> Option<Self> {
        let id = sysinfo::Pid::from_u32(pid.as_raw_nonzero().get().unsigned_abs());
        processes::inspect(id, |process| Self::read(pid, process))
    }

    fn read(pid: Pid, process: &sysinfo::Process) -> Option<Self> {
        let args: Vec<_> =
            process.cmd().iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let first = Path::new(args.first()?);
        let runs_script = SCRIPT_RUNNERS.iter().any(|runner| first.ends_with(runner));
        let script =
            args.iter().skip(1).find(|arg| runs_script && !arg.starts_with('-')).map(Path::new);
        let executable = script
            .and_then(|script| script.canonicalize().ok())
            .or_else(|| Some(process.exe()?.into()))?;
        let parent =
            process.parent().and_then(|parent| Pid::from_raw(parent.as_u32().try_into().ok()?));
        Some(Self { pid, parent, started_as: script.unwrap_or(first).into(), executable, args })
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
