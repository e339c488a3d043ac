//! The addresses of a host, and which of them to connect to.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket},
};

use byleave_client::Client;
use byleave_policy::{Endpoint, is_private};
use byleave_state::file;

pub(super) const LOOPBACK: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Where a name leads.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Resolved {
    /// Its public addresses. Any others are dropped.
    Public(Vec<IpAddr>),
    /// It has no public address. One is picked, so that a card names the one that is used.
    Private(IpAddr),
}

/// The addresses of `endpoint`, with IPv4 first. Only a name is looked up, and never `localhost`.
pub(super) async fn of(endpoint: &Endpoint) -> io::Result<Vec<IpAddr>> {
    match endpoint.address() {
        Some(address) => Ok(vec![address]),
        None if endpoint.is_loopback() => Ok(LOOPBACK.to_vec()),
        None => {
            let found = tokio::net::lookup_host((endpoint.host(), endpoint.port())).await?;
            let mut addresses = Vec::from_iter(found.map(|it| it.ip().to_canonical()));
            addresses.sort_by_key(IpAddr::is_ipv6);
            Ok(addresses)
        }
    }
}

/// An address of this machine counts as private, even one that the internet can reach.
pub(super) fn classify(addresses: &[IpAddr], is_local: fn(IpAddr) -> bool) -> Option<Resolved> {
    let public = addresses.iter().copied().filter(|it| !is_private(*it) && !is_local(*it));
    match Vec::from_iter(public) {
        none if none.is_empty() => addresses.first().copied().map(Resolved::Private),
        public => Some(Resolved::Public(public)),
    }
}

/// Whether it is an address of this machine.
pub(super) fn is_local(address: IpAddr) -> bool {
    UdpSocket::bind((address, 0)).is_ok()
}

/// Whether `endpoint`, at one of `addresses`, is byleave's own server.
pub(super) async fn is_own_server(
    client: &Client,
    endpoint: &Endpoint,
    addresses: &[IpAddr],
) -> bool {
    // Read each time, since a restart may change the port.
    let local = client.home().read(file::ADDRESS).ok().flatten();
    let urls = local.as_deref().into_iter().chain(client.given_url());
    for server in urls.filter_map(Endpoint::of_url).filter(|it| it.port() == endpoint.port()) {
        if server.host() == endpoint.host() {
            return true;
        }
        let its = of(&server).await.unwrap_or_default();
        let any_local = |addresses: &[IpAddr]| addresses.iter().copied().any(is_local);
        // Another name at a remote server's address is another site behind one load balancer.
        if endpoint.address().is_some_and(|address| its.contains(&address))
            || (any_local(addresses) && any_local(&its))
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_address_is_used_only_where_there_is_no_public_one() {
        let [public, own, private, loopback] =
            ["93.184.215.14", "93.184.215.15", "10.0.0.5", "::1"].map(|it| it.parse().unwrap());
        let classify = |addresses| classify(addresses, |it| it.to_string() == "93.184.215.15");
        let (mixed, hidden, local) = ([private, public, own], [private, loopback], [own]);
        assert_eq!(classify(&mixed), Some(Resolved::Public(vec![public])));
        assert_eq!(classify(&hidden), Some(Resolved::Private(private)));
        assert_eq!(classify(&local), Some(Resolved::Private(own)));
        assert_eq!(classify(&[]), None);
    }
}
