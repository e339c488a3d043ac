//! The turns of a run. The host runs only during one, so a wait for a person holds no process.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use byleave_domain::prelude::*;
use byleave_hosts::{Fault, StreamEvent, TurnResult};
use byleave_proto::v1::Outcome;

use super::{
    Plan, Start, Thread,
    gates::Gates,
    host::HostProcess,
    launch::{self, Turn},
    progress, relocate,
    session::Session,
    token::HostToken,
};
use byleave_state::{
    Settings,
    launch::{Attached, LaunchDir},
};

/// The longest that the snapshot at the end of a turn may take.
const SNAPSHOT_TIME: Duration = Duration::from_secs(60);

/// The host met something that time or another account ends.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Paused(String);

pub struct Conversation<'a> {
    plan: &'a Plan,
    session: &'a Session,
    token: &'a HostToken,
    gates: &'a Gates,
    thread: Thread,
    dir: PathBuf,
    files: LaunchDir,
    host: Option<HostProcess>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        plan: &'a Plan,
        session: &'a Session,
        token: &'a HostToken,
        gates: &'a Gates,
    ) -> Self {
        let (thread, dir) = (plan.thread.clone(), session.first_dir.clone());
        let files = LaunchDir::of(session.client.home(), &session.id);
        Self { plan, session, token, gates, thread, dir, files, host: None }
    }

    /// Gives the agent its prompt, then each outcome, until a turn ends with nothing more to tell it.
    pub async fn converse(&mut self) -> Result<()> {
        let mut message = self.plan.prompt.clone();
        if let Start::Resume(_) = self.plan.start
            && let Some(pending) = self.session.start_turn(&message).await?
        {
            progress::user_message(&pending.message);
            message = format!("{}\n\n{message}", pending.message);
        }
        loop {
            self.session.catch_up().await?;
            if let Some(notice) =
                relocate::move_if_needed(self.plan, self.session, &mut self.dir).await?
            {
                progress::user_message(&notice);
                message = format!("{message}\n\n{notice}");
            }
            let turn = self.take_turn(&message).await?;
            self.close_snapshots().await;
            let outcome = self.outcome_of(&turn).await?;
            self.session.catch_up().await?;
            relocate::name_branch(self.session).await?;
            let Some(outcome) = outcome else { return Ok(()) };
            progress::user_message(&outcome.message);
            if !outcome.reprompt {
                return Ok(());
            }
            message = outcome.message;
        }
    }

    /// Ends a turn that is under way.
    pub async fn terminate(mut self) {
        if let Some(host) = self.host.take() {
            host.terminate().await;
        }
        self.close_snapshots().await;
        self.files.remove();
    }

    /// Records where the turn has left the work tree. If that fails, the next turn's snapshot does.
    async fn close_snapshots(&self) {
        let (home, id) = (self.session.client.home().clone(), self.session.id.clone());
        let close = move || {
            let (snapshots, settings) =
                (byleave_undo::Conversation::new(&home, &id), Settings::in_force(&home)?);
            anyhow::Ok(snapshots.turn_ended(&settings, Instant::now() + SNAPSHOT_TIME)?)
        };
        // Heartbeats go on meanwhile.
        let _ = tokio::task::spawn_blocking(close).await;
    }

    async fn take_turn(&mut self, message: &str) -> Result<TurnResult> {
        let Self { plan, session, token, thread, dir, files, .. } = &*self;
        let has_started = self.host.is_some();
        let turn = Turn { plan, session, token, thread, dir, files, message, has_started };
        self.host = Some(turn.start().await?);
        let mut attached = None;
        while let Some(event) = self.running()?.next().await? {
            match event {
                StreamEvent::Conversation(id) => self.thread.id = id,
                StreamEvent::Started if attached.is_none() => {
                    attached = Some(self.check_hook().await?)
                }
                StreamEvent::Started => {}
                StreamEvent::Text(text) => progress::agent_text(&text),
                StreamEvent::ToolCall(call) => progress::tool_call(&call),
                StreamEvent::ToolError(message) => progress::tool_error(&message),
            }
        }
        let mut turn = self.running()?.result().await?;
        if let Some(attached) = attached.or_else(|| self.files.attached()) {
            self.record_thread(&attached).await?;
            if turn.model.is_empty() {
                turn.model = attached.model;
            }
        }
        if turn.accumulates {
            turn.usage = turn.usage.since(self.thread.used);
        }
        self.thread.used += turn.usage;
        Ok(turn)
    }

    fn running(&mut self) -> Result<&mut HostProcess> {
        self.host.as_mut().context("the host is not running")
    }

    async fn check_hook(&mut self) -> Result<Attached> {
        let attached = launch::attached(self.plan, &self.files)?;
        self.record_thread(&attached).await.map(|()| attached)
    }

    async fn record_thread(&mut self, attached: &Attached) -> Result<()> {
        // A host may name a file that it has yet to write or, after a move, never will.
        if Path::new(&attached.transcript).is_file() {
            self.thread.transcript.clone_from(&attached.transcript);
        }
        (self.thread.dir, self.thread.switched_from) = (self.dir.clone(), None);
        let Plan { settings, launcher, .. } = self.plan;
        let observed =
            settings.account.install(launcher.host, &attached.config_dir, &attached.executable);
        self.session.name_conversation(&self.thread, Some(observed)).await
    }

    async fn outcome_of(&self, turn: &TurnResult) -> Result<Option<Outcome>> {
        let ended = self.session.end_turn(turn).await?;
        let agent = &self.plan.launcher.adapter;
        match (&turn.error, turn.fault()) {
            (Some(error), Some(Fault::UsageLimit)) => bail!(Paused(format!(
                "{agent} has reached a usage limit ({error}); wait, or switch with --account or --cli-binary"
            ))),
            (Some(error), Some(Fault::Outage)) => {
                bail!(Paused(format!("{agent} cannot reach its model ({error})")))
            }
            (Some(error), None) => bail!("{agent} failed: {error}"),
            (None, _) => {}
        }
        let Some(gate) = ended.gate else { return Ok(ended.outcome) };
        let id = gate.id.clone();
        self.gates.note(gate);
        let outcome = self.session.wait(&id).await?;
        self.gates.settled(&id).await;
        Ok(outcome)
    }
}
