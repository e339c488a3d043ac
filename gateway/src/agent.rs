//! What an agent does through the gateway, in host-neutral terms. `host_events` translates a
//! known host's hook events into the same steps.

mod blocks;
mod context;
mod denials;
mod heartbeat;
mod host_events;
mod moves;
mod notices;
mod pending_messages;
mod placing;
mod sessions;
mod signals;
mod stops;
mod tool_calls;
mod turns;
mod waiting;

use byleave_disk::Disk;
use byleave_domain::{Caller, Result};
use byleave_proto::v1::Role;

use crate::{
    Settings,
    peers::{Peers, SessionContext},
};

pub use context::quoted;

/// What all agents' requests share.
pub struct Agents {
    pub peers: Peers,
    pub disk: Disk,
    pub settings: Settings,
}

/// One request's view, in which the services act for its caller.
pub struct Agent<'a> {
    pub peers: Peers,
    caller: Caller,
    disk: &'a Disk,
    settings: &'a Settings,
}

impl Agents {
    pub fn of(&self, mut caller: Caller) -> Agent<'_> {
        // An approver answers for other people's agents, but does not speak as one.
        if caller.role < Role::Admin {
            caller.role = Role::Agent;
        }
        let peers = self.peers.acting_for(&caller);
        Agent { peers, caller, disk: &self.disk, settings: &self.settings }
    }
}

impl Agent<'_> {
    /// One of the caller's sessions.
    pub async fn session(&self, id: &str) -> Result<SessionContext> {
        self.peers.find_session(id).await
    }
}
