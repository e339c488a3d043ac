//! The runner's session on the server.

use std::{
    cell::Cell,
    convert::Infallible,
    env,
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use byleave_hosts::TurnResult;
use byleave_proto::v1::{
    EndSessionRequest, EndTurnRequest, EndTurnResponse, HeartbeatRequest, Outcome, Run, RunStatus,
    StartSessionRequest, control_entry::Body,
};
use byleave_runtime::{ids, limits::clip};
use tokio::time::{sleep, timeout};

use super::{Plan, Start, progress};
use crate::client::{Client, LEASE_SECONDS, LONG_POLL_SECONDS, rpc};

pub struct Session {
    pub id: String,
    /// The run as it started.
    pub run: Run,
    pub host_session_id: String,
    /// Where the host works.
    pub dir: PathBuf,
    /// Text for the host's system prompt.
    pub context: String,
    client: Client,
    /// The last control entry that was acted on.
    control_seq: Cell<u64>,
}

impl Session {
    pub async fn start(client: &Client, plan: &Plan) -> Result<Self> {
        let (dir, project) = match &plan.start {
            Start::Project(project) => (None, project.clone()),
            Start::Here => (
                Some(env::current_dir().context("cannot read the current directory")?),
                String::new(),
            ),
            Start::Topic { under } => {
                let dir = under.join(ids::random("topic"));
                DirBuilder::new().recursive(true).mode(0o700).create(&dir).with_context(|| {
                    format!("cannot create {}; change the `work_dir` setting", dir.display())
                })?;
                (Some(dir), String::new())
            }
        };
        let topic = matches!(plan.start, Start::Topic { .. });
        let host_session_id = uuid::Uuid::new_v4().to_string();
        let request = StartSessionRequest {
            request_id: ids::request_id(),
            cwd: dir.as_ref().map(|dir| dir.to_string_lossy().into_owned()).unwrap_or_default(),
            topic,
            project,
            stage: plan.stage.clone(),
            adapter: Some(plan.adapter.clone()),
            host: plan.host.name().into(),
            host_session_id: host_session_id.clone(),
            machine: Some(client.home().machine()?),
            attendance: plan.attendance.into(),
            prompt: plan.prompt.clone(),
            lease_seconds: LEASE_SECONDS,
            ..Default::default()
        };
        let started = client.call_with_facts(rpc!(gateway.start_session), request).await;
        if let (Err(_), true, Some(scratch)) = (&started, topic, &dir) {
            let _ = fs::remove_dir(scratch);
        }
        let started = started?;
        let run = started.run.unwrap_or_default();
        Ok(Self {
            id: started.session_id,
            host_session_id,
            dir: dir.unwrap_or_else(|| run.dir.clone().into()),
            context: started.context,
            client: client.patient(),
            control_seq: Cell::new(0),
            run,
        })
    }

    /// Holds the lease and acts on control entries, until the server ends the session.
    pub async fn keep_alive(&self) -> Result<Infallible> {
        loop {
            self.heartbeat(LONG_POLL_SECONDS).await?;
            // A server that is shutting down returns early.
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// Acts on the control entries that are already there.
    pub async fn catch_up(&self) -> Result<()> {
        self.heartbeat(0).await
    }

    async fn heartbeat(&self, wait_seconds: u32) -> Result<()> {
        let request = HeartbeatRequest {
            session_id: self.id.clone(),
            after_seq: self.control_seq.get(),
            wait_seconds,
        };
        for entry in self.client.call(rpc!(gateway.heartbeat), request).await?.entries {
            // Two heartbeats can be under way and bring the same entry.
            if entry.seq > self.control_seq.get() {
                self.control_seq.set(entry.seq);
                if let Some(Body::Bind(bind)) = entry.body {
                    progress::bound(&bind.project_id);
                }
            }
        }
        Ok(())
    }

    pub async fn end_turn(&self, turn: &TurnResult, model: &str) -> Result<EndTurnResponse> {
        let request = EndTurnRequest {
            request_id: ids::request_id(),
            session_id: self.id.clone(),
            // A host's error is not the agent's message, and opens no gate.
            message: if turn.failed { String::new() } else { turn.message.clone() },
            usage: Some(turn.usage),
            model: model.into(),
            facts: None,
        };
        Ok(self.client.call_with_facts(rpc!(gateway.end_turn), request).await?)
    }

    pub async fn wait(&self, gate_id: &str) -> Result<Option<Outcome>> {
        Ok(self.client.wait(gate_id, "").await?.outcome)
    }

    /// Records how the session ended, and passes `result` on.
    pub async fn end(&self, status: RunStatus, result: Result<()>) -> Result<()> {
        let reason = result.as_ref().err().map(|error| format!("{error:#}")).unwrap_or_default();
        let request = EndSessionRequest {
            request_id: ids::request_id(),
            session_id: self.id.clone(),
            status: status.into(),
            reason: clip(&reason, 500).into_owned(),
        };
        // Someone who pressed Ctrl-C will not wait for a server to come back.
        let patience = Duration::from_secs(if status == RunStatus::Stopped { 3 } else { 30 });
        let recorded = async {
            let ended =
                timeout(patience, self.client.call(rpc!(gateway.end_session), request)).await;
            let ended =
                ended.ok().context("the server is gone, so the run will show as lost")??;
            progress::ended(&ended.run.unwrap_or_default());
            Ok(())
        };
        result.and(recorded.await)
    }
}
