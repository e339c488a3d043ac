//! Reads the process table, one process at a time.

use std::cell::RefCell;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

thread_local! {
    /// Shared, since making one reads the statistics of the whole machine.
    static SYSTEM: RefCell<System> = RefCell::new(System::new());
}

/// What `read` makes of a process, with its executable, command line and original environment.
pub fn inspect<T>(pid: Pid, read: impl FnOnce(&Process) -> Option<T>) -> Option<T> {
    let wanted = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_exe(UpdateKind::OnlyIfNotSet)
        .with_cmd(UpdateKind::OnlyIfNotSet)
        .with_environ(UpdateKind::OnlyIfNotSet);
    SYSTEM.with_borrow_mut(|system| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
        read(system.process(pid)?)
    })
}
