//! The TCP ports on which something listens in this network namespace.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, BufRead, BufReader},
};

/// The most ports of one sandbox that are shared with others.
const MAX_PORTS: usize = 64;
pub(super) const MAX_ENCODED_BYTES: usize = 2 * MAX_PORTS;

/// A socket's state in the kernel's table.
const LISTEN: &str = "0A";

/// Reads the kernel's tables, since trying a connection would disturb the server.
pub(super) fn ports() -> io::Result<BTreeSet<u16>> {
    let mut ports = listed("/proc/net/tcp")?;
    // A kernel without IPv6 has no such table.
    ports.extend(listed("/proc/net/tcp6").unwrap_or_default());
    Ok(ports)
}

fn listed(table: &str) -> io::Result<BTreeSet<u16>> {
    let rows = BufReader::new(File::open(table)?).lines().map_while(Result::ok).skip(1);
    Ok(rows.filter_map(|row| listening_port(&row)).collect())
}

fn listening_port(row: &str) -> Option<u16> {
    let mut columns = row.split_whitespace();
    let (_, port) = columns.nth(1)?.rsplit_once(':')?;
    (columns.nth(1)? == LISTEN).then(|| u16::from_str_radix(port, 16).ok())?
}

/// The lowest of `ports`, as they are sent to another process.
pub(super) fn encode(ports: &BTreeSet<u16>) -> Vec<u8> {
    ports.iter().take(MAX_PORTS).flat_map(|port| port.to_be_bytes()).collect()
}

pub(super) fn decode(bytes: &[u8]) -> BTreeSet<u16> {
    bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect()
}
