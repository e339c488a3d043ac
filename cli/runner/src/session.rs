//! The runner's session on the server.

use std::{
    cell::{Cell, RefCell},
    env,
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Error, Result, anyhow};
use byleave_disk::process;
use byleave_domain::prelude::*;
use byleave_domain::{ids, limits::clip};
use byleave_hosts::TurnResult;
use byleave_proto::v1::{control_entry::Body, *};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{Plan, Start, Thread, conversation::Paused, progress};
use byleave_client::{Client, LEASE_SECONDS, LONG_POLL_SECONDS, rpc};

pub struct Session {
    pub id: String,
    pub run_id: String,
    /// Where the host works until it is moved.
    pub first_dir: PathBuf,
    /// Where the project of a resumed run is now.
    pub checkout: String,
    /// Text for the host's system prompt.
    pub context: String,
    pub client: Client,
    /// The run as it was last seen.
    run: RefCell<Run>,
    /// The last control entry that was acted on.
    control_seq: Cell<u64>,
    /// Woken when the run has changed.
    changed: Notify,
    /// Whether its work is done, and it waits for more.
    pub is_idle: Cell<bool>,
    /// The account that a budget's card has told it to go on under.
    pub next_account: Cell<Option<String>>,
}

/// Makes a directory that only this user can enter, and returns its canonical path.
pub fn private_dir(dir: &Path) -> Result<PathBuf> {
    let made =
        DirBuilder::new().recursive(true).mode(0o700).create(dir).and_then(|()| dir.canonicalize());
    made.with_context(|| format!("cannot create {}; change the `work_dir` setting", dir.display()))
}

/// Where an earlier run's host last worked, unless the run has been bound elsewhere since.
fn last_dir(run: &Run) -> Result<PathBuf> {
    let last = Path::new(run.sessions.last().map_or("", |session| &session.cwd));
    if run.bound_project_id.is_empty() || !run.move_to.is_empty() {
        // `clean` removes a scratch directory that is empty.
        return private_dir(last);
    }
    Ok(if last.starts_with(&run.dir) { last.into() } else { run.dir.clone().into() })
}

/// Ends the sessions of `run` whose process is gone from this machine, before their leases would.
async fn end_dead_sessions(client: &Client, run: &Run) -> Result<()> {
    let is_here = run.machine_id() == client.home().machine_id()?;
    for session in run.running_sessions().filter(|_| is_here) {
        if let Some(reason) = session.process.as_ref().and_then(process::why_gone) {
            let request = EndSessionRequest {
                session_id: session.id.clone(),
                status: RunStatus::Lost.into(),
                reason: reason.to_owned(),
                ..Default::default()
            };
            client.call(rpc!(gateway.end_session), request).await?;
        }
    }
    Ok(())
}

impl Session {
    pub async fn start(client: &Client, plan: &Plan) -> Result<Self> {
        let in_use = (plan.launcher.host, plan.launcher.config_dir.as_path());
        let mut request = StartSessionRequest {
            request_id: ids::request_id(),
            topic: matches!(plan.start, Start::Topic),
            stage: plan.stage.clone(),
            adapter: Some(plan.launcher.adapter.clone()),
            adapters: plan.adapters.clone().into_iter().collect(),
            declared: Some(plan.declared.clone()),
            host: plan.launcher.host.name().into(),
            machine: Some(client.home().machine(plan.settings.account.unusual_dirs(Some(in_use)))?),
            attendance: plan.attendance.into(),
            prompt: plan.prompt.clone(),
            lease_seconds: LEASE_SECONDS,
            process: process::identify(Some(std::process::id())),
            rehomes: true,
            wants_worktree: plan.wants_worktree,
            deadline_seconds: plan.deadline_seconds,
            ..Default::default()
        };
        let dir = match &plan.start {
            Start::Project(project) => {
                request.project.clone_from(project);
                PathBuf::new()
            }
            Start::Here => env::current_dir().context("cannot read the current directory")?,
            Start::Topic => private_dir(&plan.work_dir.join(ids::random("topic")))?,
            Start::Resume(run) => {
                end_dead_sessions(client, run).await?;
                request.run_id.clone_from(&run.id);
                last_dir(run)?
            }
        };
        request.cwd = dir.to_string_lossy().into_owned();
        let started = client.call_with_facts(rpc!(gateway.start_session), request).await;
        if let (Err(_), Start::Topic) = (&started, &plan.start) {
            let _ = fs::remove_dir(&dir);
        }
        let started = started?;
        let run = started.run.unwrap_or_default();
        let record = run.session(&started.session_id).context("the run lacks its new session")?;
        Ok(Self {
            id: started.session_id,
            run_id: run.id.clone(),
            first_dir: record.cwd.clone().into(),
            checkout: started.checkout,
            context: started.context,
            client: client.patient(),
            control_seq: Cell::new(record.start_seq),
            run: RefCell::new(run),
            changed: Notify::new(),
            is_idle: Cell::new(false),
            next_account: Cell::new(None),
        })
    }

    pub fn run(&self) -> Run {
        self.run.borrow().clone()
    }

    /// Holds the lease and acts on control entries. Returns why the session is over.
    pub async fn keep_alive(&self) -> Error {
        loop {
            if let Err(error) = self
                .heartbeat(HeartbeatRequest {
                    wait_seconds: LONG_POLL_SECONDS,
                    ..Default::default()
                })
                .await
            {
                return error;
            }
            // A server that is shutting down returns early.
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// Acts on the control entries that are already there.
    pub async fn catch_up(&self) -> Result<()> {
        self.heartbeat(HeartbeatRequest::default()).await
    }

    /// Records the host's id at once, so that a run can be resumed however it ends.
    pub async fn name_conversation(
        &self,
        thread: &Thread,
        observed: Option<Install>,
    ) -> Result<()> {
        let (host_session_id, transcript) = (thread.id.clone(), thread.transcript.clone());
        self.heartbeat(HeartbeatRequest {
            host_session_id,
            transcript,
            observed,
            ..Default::default()
        })
        .await
    }

    async fn heartbeat(&self, request: HeartbeatRequest) -> Result<()> {
        let request = HeartbeatRequest {
            session_id: self.id.clone(),
            after_seq: self.control_seq.get(),
            ..request
        };
        let reply = self.client.call(rpc!(gateway.heartbeat), request).await?;
        self.note(reply.run);
        // Two heartbeats can be under way and bring the same entry.
        for entry in reply.entries.into_iter().filter(|entry| entry.seq > self.control_seq.get()) {
            self.control_seq.set(entry.seq);
            match entry.body {
                Some(Body::Bind(bind)) => progress::bound(&bind.project_id),
                Some(Body::Message(message)) => progress::pending_message(&message),
                Some(Body::Stop(stop)) => {
                    return Err(anyhow!("{} stopped the run", stop.by.unwrap_or_default()));
                }
                Some(Body::BudgetPause(BudgetPause { reason, account })) => {
                    self.next_account.set(Some(account).filter(|name| !name.is_empty()));
                    let advice = "raise it with `byleave budget set`, or resume without --headless to answer its card";
                    return Err(Paused(format!("{reason}; {advice}")).into());
                }
                None => {}
            }
        }
        Ok(())
    }

    fn note(&self, run: Option<Run>) {
        if let Some(run) = run.filter(|run| run.last_seq > self.run.borrow().last_seq) {
            progress::signals(&self.run.borrow(), &run);
            self.run.replace(run);
            self.changed.notify_one();
        }
    }

    /// Completes once a message waits for the agent.
    pub async fn message_waits(&self) {
        while !self.run.borrow().has_pending_messages() {
            self.changed.notified().await;
        }
    }

    pub async fn report_set_up(&self, set_up: SetUp) -> Result<()> {
        progress::set_up(&set_up);
        let (request_id, session_id) = (ids::request_id(), self.id.clone());
        let request = ReportSetUpRequest { request_id, session_id, set_up: Some(set_up) };
        Ok(self.client.call(rpc!(gateway.report_set_up), request).await.map(drop)?)
    }

    /// Reports a later prompt than the first, and returns the messages that waited for it.
    pub async fn start_turn(&self, prompt: &str) -> Result<Option<Outcome>> {
        let request = StartTurnRequest {
            request_id: ids::request_id(),
            session_id: self.id.clone(),
            prompt: prompt.to_owned(),
        };
        Ok(self.client.call(rpc!(gateway.start_turn), request).await?.outcome)
    }

    /// Reports a move or why it failed, and returns what to tell the agent.
    pub async fn record_move(&self, moved: Result<Moved, String>) -> Result<String> {
        let request = RecordMoveRequest {
            request_id: ids::request_id(),
            session_id: self.id.clone(),
            failure: moved.clone().err().unwrap_or_default(),
            moved: moved.ok(),
            facts: None,
        };
        let recorded = self.client.call_with_facts(rpc!(gateway.record_move), request).await?;
        self.note(recorded.run);
        Ok(recorded.message)
    }

    pub async fn end_turn(
        &self,
        turn: &TurnResult,
        usage_report: Option<UsageReport>,
        can_merge: bool,
    ) -> Result<EndTurnResponse> {
        let request = EndTurnRequest {
            request_id: ids::request_id(),
            session_id: self.id.clone(),
            // A host's error is not the agent's message, and opens no gate.
            message: if turn.error.is_some() { String::new() } else { turn.message.clone() },
            usage: Some(turn.usage),
            model: turn.model.clone(),
            failed: turn.error.is_some(),
            can_merge,
            facts: None,
            usage_report,
        };
        Ok(self.client.call_with_facts(rpc!(gateway.end_turn), request).await?)
    }

    /// Counts a turn that has no end. If this fails, a resumed conversation's first report does.
    pub async fn report_usage(&self, report: UsageReport) {
        let request =
            ReportUsageRequest { session_id: self.id.clone(), usage_report: Some(report) };
        let reported = self.client.call(rpc!(gateway.report_usage), request);
        let _ = timeout(Duration::from_secs(3), reported).await;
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
        let ended = timeout(patience, self.client.call(rpc!(gateway.end_session), request)).await;
        let ended = ended.ok().context("the server is gone, so the run will show as lost");
        let run = match ended.and_then(|ended| Ok(ended?.run.unwrap_or_default())) {
            Ok(run) => run,
            Err(error) => return result.and(Err(error)),
        };
        progress::ended(&run);
        // `byleave merge` finishes the run from outside.
        if run.status() == RunStatus::Finished && run.review.is_some() {
            return Ok(());
        }
        // Any call can be the one that finds the run stopped, and its error would not say so.
        let result = match run.status() == RunStatus::Stopped && status != RunStatus::Stopped {
            true => Err(anyhow!("the run was stopped")),
            false => result,
        };
        result.map_err(|error| anyhow!("{error:#}; go on with `byleave run --resume {}`", run.id))
    }
}
