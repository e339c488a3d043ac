//! A connection that a call would open.

use std::net::IpAddr;

use crate::endpoint::Endpoint;

#[derive(Debug, Clone)]
pub(crate) struct Connection {
    pub endpoint: Endpoint,
    /// The private address that its name resolved to.
    pub address: Option<IpAddr>,
}

impl Connection {
    pub fn is_private(&self) -> bool {
        self.address.is_some() || self.endpoint.is_private()
    }
}
