//! What a hook can tell of its host: the process and the account.

use std::{
    fs,
    path::{Path, PathBuf},
};

use byleave_domain::prelude::*;
use byleave_hosts::{Host, HostEvent, Tally};
use byleave_proto::v1::{Adapter, HandleHostEventRequest};
use rustix::process::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::host_life;
use byleave_state::{self as state, adapters::Accounts, launch::Attached};

/// At most this many shells stand between a host and its hook.
const SHELLS_BETWEEN: usize = 3;
const SCRIPT_RUNNERS: [&str; 3] = ["node", "bun", "deno"];

/// The host process that started this hook.
#[derive(Default)]
pub struct Caller {
    pub pid: Option<Pid>,
    pub interactive: bool,
    /// The name that it was started by, unless that is its usual one.
    binary: String,
    executable: PathBuf,
}

impl Caller {
    /// With `inspect`, also what takes a look at other processes.
    pub fn of(host: &dyn Host, inspect: bool) -> Self {
        let said = host.process(&state::env);
        let pid = host_life::living(said.pid);
        let mut caller =
            Self { pid, interactive: said.interactive.unwrap_or(false), ..Self::default() };
        let is_host = |process: &Process| {
            pid.is_some() || process.executable.to_string_lossy().contains(host.about().profile)
        };
        let start = pid.or_else(rustix::process::getppid).filter(|_| inspect);
        let Some(start) = start else { return caller };
        let ancestors =
            std::iter::successors(Process::of(start), |process| Process::of(process.parent?));
        let Some(mut process) = ancestors.take(SHELLS_BETWEEN + 1).find(is_host) else {
            return caller;
        };
        // A script that sets its process's title hides its own path.
        if let Some((script, Ok(real))) =
            said.script.map(|script| (PathBuf::from(&script), fs::canonicalize(script)))
        {
            (process.started_as, process.executable) = (script, real);
        }
        caller.pid = Some(process.pid);
        let at_terminal = || super::notice::terminal_of(process.pid).is_some();
        caller.interactive =
            said.interactive.unwrap_or_else(|| host.is_interactive(&process.args, at_terminal()));
        if process.started_as.file_stem().is_some_and(|stem| stem != host.about().profile)
            && process.started_as != process.executable
        {
            caller.binary =
                process.started_as.file_name().unwrap_or_default().to_string_lossy().into_owned();
        }
        Self { executable: process.executable, ..caller }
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
        let (mut system, id) =
            (System::new(), sysinfo::Pid::from_u32(pid.as_raw_nonzero().get().unsigned_abs()));
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_exe(UpdateKind::Always)
            .with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
        let process = system.process(id)?;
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

/// What a runner wants to know once its host has started.
pub fn attached(host: &dyn Host, event: &HostEvent) -> Attached {
    Attached {
        conversation: event.host_session_id.clone(),
        transcript: event.transcript.clone(),
        model: event.model.clone(),
        config_dir: host.config_dir(&state::env, &event.transcript),
        executable: Caller::of(host, true).executable,
    }
}

/// The fields of a request that say who does the work, and what it has used.
pub fn identity(
    host: &dyn Host,
    event: &HostEvent,
    caller: &Caller,
    accounts: &Accounts,
    tally: Option<Tally>,
) -> HandleHostEventRequest {
    let observed = accounts.install(
        host,
        &host.config_dir(&state::env, &event.transcript),
        &caller.executable,
    );
    let declared = accounts.by_binary(host, &caller.binary);
    let own = accounts.0.get(&observed.account).filter(|_| caller.binary.is_empty());
    HandleHostEventRequest {
        adapter: Some(Adapter {
            name: host.about().profile.into(),
            binary: own.map_or(&caller.binary, |account| &account.binary).clone(),
            model: tally.as_ref().map(|tally| tally.model.clone()).unwrap_or_default(),
        }),
        declared: declared
            .map(|(_, account)| accounts.install(host, &account.dir(), &caller.executable)),
        observed: Some(observed),
        total_usage: tally.as_ref().map(|tally| tally.usage),
        final_message: tally.and_then(|tally| tally.message),
        ..Default::default()
    }
}
