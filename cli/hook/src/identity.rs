//! Reports which host, account and model do a session's work.

use byleave_hosts::{Host, HostEvent, LastReply};
use byleave_proto::v1::{Adapter, HandleHostEventRequest};
use byleave_state::{self as state, adapters::Accounts, launch::Attached};

use crate::running_host::RunningHost;

/// What a runner needs once its host has started.
pub fn attached(host: &dyn Host, event: &HostEvent) -> Attached {
    Attached {
        conversation: event.host_session_id.clone(),
        transcript: event.transcript.clone(),
        model: event.model.clone(),
        config_dir: host.config_dir(&state::env, &event.transcript),
        executable: RunningHost::of(host, true).executable,
    }
}

/// The fields of a request that say who does the work.
pub fn request_fields(
    host: &dyn Host,
    event: &HostEvent,
    running: &RunningHost,
    accounts: &Accounts,
    last: Option<LastReply>,
) -> HandleHostEventRequest {
    let observed = accounts.install(
        host,
        &host.config_dir(&state::env, &event.transcript),
        &running.executable,
    );
    let declared = accounts.by_binary(host, &running.binary);
    let own = accounts.0.get(&observed.account).filter(|_| running.binary.is_empty());
    HandleHostEventRequest {
        adapter: Some(Adapter {
            name: host.about().profile.into(),
            binary: own.map_or(&running.binary, |account| &account.binary).clone(),
            model: last.as_ref().map(|last| last.model.clone()).unwrap_or_default(),
        }),
        declared: declared
            .map(|(_, account)| accounts.install(host, &account.dir(), &running.executable)),
        observed: Some(observed),
        final_message: last.and_then(|last| last.message),
        ..Default::default()
    }
}
