//! The tokens that a gateway accepts from its start.

use byleave_proto::v1::Role;

/// How the first caller gets in.
#[derive(Clone)]
pub enum FirstTokens {
    /// Those in this server's own state directory.
    Local(Vec<LocalToken>),
    /// The secret of one admin token, which replicas share and which ends every local one.
    Deployment(String),
}

/// A token whose secret is kept in a file beside the server.
#[derive(Clone)]
pub struct LocalToken {
    /// What clients send.
    pub secret: String,
    /// Whom it acts for.
    pub owner: String,
    /// What it may do.
    pub role: Role,
}
