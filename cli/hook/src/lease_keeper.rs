//! The background process that a hook starts for a session that a person started. It holds the
//! session's lease while the host runs, so that a host that is killed shows as lost, with its last
//! tokens counted.

use std::{
    env,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result};
use byleave_hosts::{Host, HostEvent};
use byleave_proto::v1::{EndSessionRequest, HeartbeatRequest, ReportUsageRequest, RunStatus};
use rustix::process::Pid;
use tokio::time::sleep;

use crate::{liveness, transcript};
use byleave_client::{Client, LONG_POLL_SECONDS, PinnedServer, rpc};
use byleave_state::Home;

/// Hold a session's lease until its host exits
#[derive(clap::Args)]
pub struct Args {
    session_id: String,
    host_pid: u32,
    #[arg(long, value_parser = byleave_hosts::parse)]
    host: Option<&'static dyn Host>,
    #[arg(long, default_value = "")]
    conversation: String,
    #[command(flatten)]
    pinned: Option<PinnedServer>,
}

/// Starts the keeper as a detached process.
pub(crate) fn spawn(
    hook: &crate::Args,
    home: &Home,
    session_id: &str,
    host: Pid,
    event: &HostEvent,
) -> Result<()> {
    // The host waits for every copy of its hook's pipes to close.
    close_fds::set_fds_cloexec(3, &[]);
    let mut keeper = Command::new(env::current_exe()?);
    keeper.args(["keep", session_id, &host.as_raw_nonzero().to_string()]).current_dir("/");
    keeper.args(["--host", hook.host.name(), &format!("--conversation={}", event.host_session_id)]);
    keeper.args(hook.pinned.iter().flat_map(|server| server.flags()));
    keeper.env("BYLEAVE_HOME", home.dir());
    keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    keeper.spawn().map(drop).context("cannot start the session's keeper")
}

/// Sends heartbeats until the session ends, or ends it as lost when the host exits.
pub async fn run(args: Args) -> Result<()> {
    rustix::process::setsid()?;
    let client = Client::for_hook(Home::from_env()?, args.pinned.as_ref())?.never_starting()?;
    if let Some(host) = liveness::find(Some(args.host_pid)) {
        tokio::select! {
            ended = send_heartbeats(&client, &args.session_id) => return ended,
            () = liveness::exit_of(Some(host)) => {}
        }
    }
    // A host's last rows can come after its last event, and one that is killed has no last event.
    if let Some(host) = args.host
        && let Some(report) = transcript::final_usage(host, client.home(), &args.conversation).await
    {
        let (session_id, usage_report) = (args.session_id.clone(), Some(report));
        let request = ReportUsageRequest { session_id, usage_report };
        let _ = client.call(rpc!(gateway.report_usage), request).await;
    }
    let request = EndSessionRequest {
        session_id: args.session_id,
        status: RunStatus::Lost.into(),
        reason: "its host has gone".to_owned(),
        ..Default::default()
    };
    Ok(client.call(rpc!(gateway.end_session), request).await.map(drop)?)
}

/// Returns once the session has ended.
async fn send_heartbeats(client: &Client, session_id: &str) -> Result<()> {
    let request = HeartbeatRequest {
        session_id: session_id.to_owned(),
        after_seq: u64::MAX,
        ..Default::default()
    };
    loop {
        match client.call(rpc!(gateway.heartbeat), request.clone()).await {
            Err(error) if !error.is_transient() => return Err(error.into()),
            Err(_) => {}
            Ok(_) => client.report_denials().await,
        }
        sleep(Duration::from_secs((LONG_POLL_SECONDS / 2).into())).await;
    }
}
