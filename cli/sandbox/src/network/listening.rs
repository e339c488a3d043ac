//! The TCP ports on which something listens in this network namespace.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
};

use rustix::net::{self, AddressFamily, SocketFlags, SocketType, netlink};

/// The most ports of one sandbox that are shared with others.
const MAX_PORTS: usize = 64;
pub(super) const MAX_ENCODED_BYTES: usize = 2 * MAX_PORTS;

/// `TCP_LISTEN`, among a socket's states.
const LISTEN: u8 = 10;
const IPPROTO_TCP: u8 = 6;

// From sock_diag(7) and netlink(7).
const NLMSG_DONE: u16 = 3;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_A_DUMP: u16 = 0x301;
const REQUEST_BYTES: u32 = 72;
const MAX_REPLY_BYTES: usize = 32 << 10;

/// Asks the kernel, since trying a connection would disturb the server.
pub(super) fn ports() -> io::Result<BTreeSet<u16>> {
    // The tables take milliseconds to read, so they serve only a kernel without `sock_diag`.
    let of = |family, table| queried(family).or_else(|_| listed(table));
    let mut ports = of(AddressFamily::INET, "/proc/net/tcp")?;
    // A kernel without IPv6 has neither.
    ports.extend(of(AddressFamily::INET6, "/proc/net/tcp6").unwrap_or_default());
    Ok(ports)
}

fn queried(family: AddressFamily) -> io::Result<BTreeSet<u16>> {
    let (kind, protocol) = (SocketType::DGRAM, Some(netlink::SOCK_DIAG));
    let socket = net::socket_with(AddressFamily::NETLINK, kind, SocketFlags::CLOEXEC, protocol)?;
    let mut socket = File::from(socket);
    socket.write_all(&query(family))?;
    let (mut ports, mut reply) = (BTreeSet::new(), vec![0; MAX_REPLY_BYTES]);
    loop {
        let length = socket.read(&mut reply)?;
        let mut rest = reply.get(..length).unwrap_or_default();
        while !rest.is_empty() {
            let (kind, body, next) = split_message(rest).ok_or(io::ErrorKind::InvalidData)?;
            match (kind, body) {
                (SOCK_DIAG_BY_FAMILY, &[_, _, _, _, high, low, ..]) => {
                    ports.insert(u16::from_be_bytes([high, low]));
                }
                (NLMSG_DONE, [0, 0, 0, 0, ..]) => return Ok(ports),
                _ => return Err(io::ErrorKind::Unsupported.into()),
            }
            rest = next;
        }
    }
}

/// An `nlmsghdr` and an `inet_diag_req_v2`, for the listening sockets of `family`.
fn query(family: AddressFamily) -> Vec<u8> {
    let mut query = Vec::from(REQUEST_BYTES.to_ne_bytes());
    query.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    query.extend(REQUEST_A_DUMP.to_ne_bytes());
    query.extend([0; 8]);
    query.extend([family.as_raw() as u8, IPPROTO_TCP, 0, 0]);
    query.extend((1u32 << LISTEN).to_ne_bytes());
    query.resize(REQUEST_BYTES as usize, 0);
    query
}

/// The type and body of the first netlink message, and the messages after it.
fn split_message(bytes: &[u8]) -> Option<(u16, &[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = u32::from_ne_bytes(*length) as usize;
    let next = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some((u16::from_ne_bytes(*rest.first_chunk()?), bytes.get(16..length)?, next))
}

fn listed(table: &str) -> io::Result<BTreeSet<u16>> {
    let rows = BufReader::new(File::open(table)?).lines().map_while(Result::ok).skip(1);
    Ok(rows.filter_map(|row| listening_port(&row)).collect())
}

fn listening_port(row: &str) -> Option<u16> {
    let mut columns = row.split_whitespace();
    let (_, port) = columns.nth(1)?.rsplit_once(':')?;
    (u8::from_str_radix(columns.nth(1)?, 16) == Ok(LISTEN))
        .then(|| u16::from_str_radix(port, 16).ok())?
}

/// The lowest of `ports`, as they are sent to another process.
pub(super) fn encode(ports: &BTreeSet<u16>) -> Vec<u8> {
    ports.iter().take(MAX_PORTS).flat_map(|port| port.to_be_bytes()).collect()
}

pub(super) fn decode(bytes: &[u8]) -> BTreeSet<u16> {
    bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect()
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_server_is_listed_and_its_client_is_not() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(server.local_addr().unwrap()).unwrap();
        for found in [ports().unwrap(), listed("/proc/net/tcp").unwrap()] {
            assert!(found.contains(&server.local_addr().unwrap().port()));
            assert!(!found.contains(&client.local_addr().unwrap().port()));
        }
    }
}
