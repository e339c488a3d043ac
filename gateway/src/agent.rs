//! What an agent does through the gateway, in host-neutral terms. `host_events` translates a
//! known host's hook events into the same steps.

mod blocks;
mod budgets;
mod changes;
mod context;
mod denials;
mod dialogs;
mod heartbeat;
mod hook_sessions;
mod host_events;
mod moves;
mod notices;
mod pending_messages;
mod placing;
mod session_limits;
mod sessions;
mod signals;
mod signs_of_life;
mod stops;
mod texts;
mod tool_calls;
mod turns;
mod usage;
mod waiting;

use byleave_disk::Disk;
use byleave_domain::{Caller, Error, Result, SessionId};
use byleave_proto::v1::Role;

use crate::{notify::Outbox, peers::Peers, session_context::SessionContext, settings::Settings};

pub use changes::check_commit;
pub use tool_calls::InHost;

/// What all agents' requests share.
pub struct Agents {
    pub peers: Peers,
    pub outbox: Outbox,
    pub disk: Disk,
    pub settings: Settings,
}

/// The context of one request, in which the services act for its caller.
pub struct Agent<'a> {
    pub peers: Peers,
    caller: Caller,
    pub outbox: &'a Outbox,
    disk: &'a Disk,
    settings: &'a Settings,
}

impl Agents {
    pub fn of(&self, mut caller: Caller) -> Agent<'_> {
        // An approver answers for other people's agents, but cannot act as one.
        if caller.role < Role::Admin {
            caller.role = Role::Agent;
        }
        let peers = self.peers.acting_for(&caller);
        Agent { peers, caller, outbox: &self.outbox, disk: &self.disk, settings: &self.settings }
    }
}

impl Agent<'_> {
    /// One of the caller's sessions.
    pub async fn session(&self, id: &str) -> Result<SessionContext> {
        let id = SessionId::optional(id).ok_or_else(|| Error::missing("session_id"))?;
        self.peers.find_session(&self.caller, &id).await
    }
}
