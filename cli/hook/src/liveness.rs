//! Detects the exit of a host that a person started.

use std::{future, time::Duration};

use rustix::{
    io::Errno,
    process::{Pid, getppid, test_kill_process},
};
use tokio::time::sleep;

/// The process with this id, if there is one. From inside a sandbox a host's id may name none.
pub fn find(pid: Option<u32>) -> Option<Pid> {
    Pid::from_raw(pid?.try_into().ok()?).filter(|pid| exists(*pid))
}

/// Completes when `host`, or else this process's parent, is gone. A host that is killed outright
/// sends its hooks no signal.
pub fn exit_of(host: Option<Pid>) -> impl Future<Output = ()> {
    let parent = getppid();
    async move {
        let Some(host) = host.or(parent) else { return future::pending().await };
        // A dead parent exists until it is reaped, but its children are reparented at once.
        while exists(host) && (parent != Some(host) || getppid() == parent) {
            sleep(Duration::from_millis(250)).await;
        }
    }
}

fn exists(pid: Pid) -> bool {
    test_kill_process(pid) != Err(Errno::SRCH)
}
