//! Where a connection goes: a host in its one spelling, and a port.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

/// The spelling of every name and address of this machine's loopback.
pub const LOCALHOST: &str = "localhost";
/// In place of a host: a port of the sandbox, as this machine reaches it.
pub const LISTEN: &str = "listen";

const MAX_NAME_BYTES: usize = 253;

/// A host and a port, as `network` rules see them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    host: String,
    address: Option<IpAddr>,
    port: u16,
}

impl Endpoint {
    /// `None` unless `host` is a DNS name or an IP address, in any spelling that a URL may have.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        let name = match host.parse().map(Host::Ipv6).or_else(|_| Host::parse(host)).ok()? {
            Host::Ipv4(address) => return Some(Self::at(address.into(), port)),
            Host::Ipv6(address) => return Some(Self::at(address.into(), port)),
            Host::Domain(name) => name,
        };
        let name = name.strip_suffix('.').unwrap_or(&name);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        let is_label = |label: &str| !label.is_empty() && label.bytes().all(is_plain);
        let host = if name.ends_with(".localhost") { LOCALHOST } else { name };
        (name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label)).then(|| Self {
            host: host.to_owned(),
            address: None,
            port,
        })
    }

    /// A port of an IP address.
    pub fn at(address: IpAddr, port: u16) -> Self {
        let address = address.to_canonical();
        let host = match address {
            // Linux takes a connection to the unspecified address for one to loopback.
            _ if address.is_loopback() || address.is_unspecified() => LOCALHOST.to_owned(),
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        };
        Self { host, address: Some(address).filter(|address| !address.is_unspecified()), port }
    }

    /// Where a URL leads. One without a scheme is taken for HTTPS.
    pub fn of_url(url: &str) -> Option<Self> {
        let parsed = match Url::parse(url) {
            Ok(parsed) if parsed.has_host() => parsed,
            _ if url.contains("://") => return None,
            _ => Url::parse(&format!("https://{}", url.trim())).ok()?,
        };
        Self::new(parsed.host_str()?, parsed.port_or_known_default()?)
    }

    /// A name in lower-case ASCII, an IPv4 address, or an IPv6 address in brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The address, if the host was written as one.
    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Whether it is on loopback.
    pub fn is_loopback(&self) -> bool {
        self.host == LOCALHOST
    }

    /// Whether it is known to be private without resolving its name.
    pub fn is_private(&self) -> bool {
        self.is_loopback() || self.host == LISTEN || self.address.is_some_and(is_private)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// Whether an address is loopback, link-local, private or otherwise not on the public internet.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    // This network, carrier-grade NAT, protocol assignments, benchmarks, multicast and reserved.
    let is_special = matches!(
        address.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]
    );
    is_special
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation()
}

fn is_private_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they hold.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_private_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        // Teredo, and documentation.
        [0x2001, 0 | 0xdb8, ..] => true,
        [first, ..] => !(0x2000..0x4000).contains(&first),
    }
}
