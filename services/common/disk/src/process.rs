//! Whether a runner or a host on this machine still lives, even after a reboot.

use std::{fs, process::Command, sync::LazyLock};

use byleave_proto::v1::Process;
use rustix::{
    io::Errno,
    process::{Pid, test_kill_process},
};

/// Empty if the system does not say.
static BOOT_ID: LazyLock<String> = LazyLock::new(|| {
    let id = if cfg!(target_os = "macos") {
        let asked = Command::new("/usr/sbin/sysctl").args(["-n", "kern.bootsessionuuid"]).output();
        asked.ok().and_then(|output| String::from_utf8(output.stdout).ok())
    } else {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
    };
    id.unwrap_or_default().trim().to_owned()
});

/// What tells the process with this id from every other, if the system has the means.
pub fn identify(pid: Option<u32>) -> Option<Process> {
    let boot_id = Some(BOOT_ID.clone()).filter(|id| !id.is_empty())?;
    let Some(pid) = pid else { return Some(Process { boot_id, ..Process::default() }) };
    let start_ticks = status(pid).map_or(0, |status| status.start_ticks);
    Some(Process { boot_id, pid_namespace: namespace(), pid, start_ticks })
}

/// Whether `process` was started since this machine last booted.
pub(crate) fn is_of_this_boot(process: &Process) -> bool {
    process.boot_id == *BOOT_ID
}

/// For a process of this machine that has certainly ended, the reason for its session's record.
pub fn why_gone(process: &Process) -> Option<&'static str> {
    if process.boot_id.is_empty() || BOOT_ID.is_empty() {
        None
    } else if is_of_this_boot(process) {
        has_ended(process).then_some("its process has ended")
    } else {
        Some("its machine has restarted")
    }
}

fn has_ended(process: &Process) -> bool {
    let pid = process.pid.try_into().ok().and_then(Pid::from_raw);
    let Some(pid) = pid.filter(|_| process.pid_namespace == namespace()) else { return false };
    let is_another = |now: Status| ![0, now.start_ticks].contains(&process.start_ticks);
    test_kill_process(pid) == Err(Errno::SRCH)
        || status(process.pid).is_some_and(|now| now.has_exited || is_another(now))
}

/// An id means something only in its own namespace, and a start time only on its own clock.
fn namespace() -> String {
    let links = ["/proc/self/ns/pid", "/proc/self/ns/time"].map(fs::read_link);
    links.iter().flatten().map(|link| link.to_string_lossy()).collect()
}

struct Status {
    /// Its parent has yet to reap it.
    has_exited: bool,
    start_ticks: u64,
}

/// Fields 3 and 22 of Linux's `stat`. The name before them can hold spaces and brackets.
fn status(pid: u32) -> Option<Status> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some(Status { has_exited: fields.next()? == "Z", start_ticks: fields.nth(18)?.parse().ok()? })
}
