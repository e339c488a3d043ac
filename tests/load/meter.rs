//! What processes have used, from Linux's `/proc`.

use std::fs;

/// The CPU time of these processes so far, in microseconds.
pub fn cpu(pids: &[u32]) -> f64 {
    // Linux shows user and system time in hundredths of a second.
    let ticks = |pid: &u32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
        fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    };
    pids.iter().map(ticks).sum::<f64>() * 10_000.0
}

/// Resident memory now, in MiB.
pub fn resident(pid: u32) -> f64 {
    mebibytes(pid, "VmRSS:").unwrap()
}

/// The most resident memory so far, in MiB.
pub fn peak(pid: u32) -> f64 {
    peak_if_running(pid).unwrap()
}

pub fn peak_if_running(pid: u32) -> Option<f64> {
    mebibytes(pid, "VmHWM:")
}

fn mebibytes(pid: u32, key: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != key).nth(1)?;
    Some(kibibytes.parse::<f64>().unwrap() / 1024.0)
}
