//! The turns of a run. The host runs only during one, so a wait for a person holds no process.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use byleave_domain::{MERGE, prelude::*};
use byleave_hosts::{Fault, StreamEvent, TurnResult};
use byleave_proto::v1::{Attendance, Outcome, OutcomeKind, Usage, UsageReport};

use super::{
    Plan, Start, Thread, blocking,
    gates::Gates,
    host::HostProcess,
    launch::{self, Turn},
    progress, relocate,
    review::{self, LocalChange},
    session::Session,
    set_up, terminal,
    token::HostToken,
};
use byleave_state::{
    Settings,
    launch::{Attached, LaunchDir},
    transcripts,
};

/// The longest that the snapshot at the end of a turn may take.
const SNAPSHOT_TIME: Duration = Duration::from_secs(60);

/// The longest that reading its transcripts may take.
const READ_TIME: Duration = Duration::from_secs(30);

/// The run met something that time or another account ends.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Paused(pub String);

pub struct Conversation<'a> {
    plan: &'a Plan,
    session: &'a Session,
    token: &'a HostToken,
    gates: &'a Gates,
    thread: Thread,
    dir: PathBuf,
    files: LaunchDir,
    host: Option<HostProcess>,
    /// Whether a turn has begun whose end has not been reported.
    is_in_turn: bool,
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
        Self { plan, session, token, gates, thread, dir, files, host: None, is_in_turn: false }
    }

    /// Gives the agent its prompt, then each outcome and follow-up, until there is no more to tell it.
    pub async fn converse(&mut self) -> Result<()> {
        let mut message = self.plan.prompt.clone();
        if let Start::Resume(_) = self.plan.start {
            message = self.with_pending(message).await?;
        }
        loop {
            self.session.catch_up().await?;
            let moved = relocate::move_if_needed(self.plan, self.session, &mut self.dir).await?;
            for notice in moved.into_iter().chain(set_up::once(self.plan, self.session).await?) {
                progress::user_message(&notice);
                message = format!("{message}\n\n{notice}");
            }
            let (turn, report) = self.take_turn(&message).await?;
            self.close_snapshots().await;
            let outcome = self.outcome_of(&turn, report).await?;
            self.session.catch_up().await?;
            relocate::name_branch(self.session).await?;
            outcome.iter().for_each(|outcome| progress::user_message(&outcome.message));
            message = match outcome.filter(|outcome| outcome.reprompt) {
                Some(outcome) => outcome.message,
                None => match self.follow_up().await? {
                    Some(prompt) => self.with_pending(prompt).await?,
                    None => return Ok(()),
                },
            };
        }
    }

    /// Starts a turn, and returns its prompt after the messages that waited for it.
    async fn with_pending(&self, prompt: String) -> Result<String> {
        let Some(pending) = self.session.start_turn(&prompt).await? else { return Ok(prompt) };
        progress::user_message(&pending.message);
        Ok(format!("{}\n\n{prompt}", pending.message).trim_end().to_owned())
    }

    /// Waits for what the person wants next, if there may be more. After a message from elsewhere
    /// the prompt is empty.
    async fn follow_up(&self) -> Result<Option<String>> {
        let is_asked = self.plan.attendance == Attendance::Attended && terminal::is_attended();
        if self.session.run().review.is_some() || !(is_asked || self.plan.in_background) {
            return Ok(None);
        }
        self.session.is_idle.set(true);
        let prompt = tokio::select! {
            () = self.session.message_waits() => Some(String::new()),
            typed = terminal::ask("Follow up, or press Enter to finish: "), if is_asked => {
                Some(typed?).filter(|typed| !typed.is_empty())
            }
        };
        self.session.is_idle.set(false);
        Ok(prompt)
    }

    /// Ends a turn that is under way.
    pub async fn terminate(mut self) {
        if let Some(host) = self.host.take() {
            host.terminate().await;
        }
        if self.is_in_turn
            && let Some(report) = self.usage_report().await
        {
            self.session.report_usage(report).await;
        }
        self.close_snapshots().await;
        self.files.remove();
    }

    /// What the conversation has used, now that its host has exited.
    async fn usage_report(&self) -> Option<UsageReport> {
        let (host, home) = (self.plan.launcher.host, self.session.client.home().clone());
        let Attached { conversation, transcript, .. } = self.files.attached()?;
        let files = [self.thread.transcript.clone(), transcript];
        let read = blocking(move || {
            let named = files.iter().map(Path::new).rfind(|file| file.is_file());
            let (file, deadline) = (named.unwrap_or(Path::new("")), Instant::now() + READ_TIME);
            Ok(transcripts::usage(&home, host, &conversation, file, deadline))
        });
        read.await.ok().flatten().or_else(|| self.files.usage(host))
    }

    /// Records where the turn has left the work tree. If that fails, the next turn's snapshot does.
    async fn close_snapshots(&self) {
        let (home, id) = (self.session.client.home().clone(), self.session.id.clone());
        let _ = blocking(move || {
            let (snapshots, settings) =
                (byleave_undo::Conversation::new(&home, &id), Settings::in_force(&home)?);
            Ok(snapshots.turn_ended(&settings, Instant::now() + SNAPSHOT_TIME)?)
        })
        .await;
    }

    /// Gives the server what the run has changed. If that fails, the run goes on, unless nobody
    /// would learn why its worktree gets no card.
    async fn record_change(&self) -> Result<Option<LocalChange>> {
        let (client, run) = (&self.session.client, self.session.run());
        let recording = async {
            let Some(change) = LocalChange::read(client.home(), &run).await? else {
                return Ok(None);
            };
            change.record(client, &run).await.map(|()| Some(change))
        };
        let is_unseen = self.plan.in_background && review::worktree_of(&run).is_some();
        recording.await.context("its change could not be recorded").or_else(|error| match is_unseen
        {
            true => Err(error),
            false => {
                progress::notice(&format!("{error:#}"));
                Ok(None)
            }
        })
    }

    async fn take_turn(&mut self, message: &str) -> Result<(TurnResult, Option<UsageReport>)> {
        let Self { plan, session, token, thread, dir, files, .. } = &*self;
        let has_started = self.host.is_some();
        let turn = Turn { plan, session, token, thread, dir, files, message, has_started };
        self.host = Some(turn.start().await?);
        self.is_in_turn = true;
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
        let report = self.usage_report().await;
        // A running total may include turns that were taken outside this run.
        if turn.accumulates && report.is_some() {
            turn.usage = Usage::default();
        }
        Ok((turn, report))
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

    async fn outcome_of(
        &mut self,
        turn: &TurnResult,
        report: Option<UsageReport>,
    ) -> Result<Option<Outcome>> {
        let change = self.record_change().await;
        let change =
            change.map(|it| it.filter(|it| it.mergeable.is_some() && !it.files.is_empty()));
        let ended = self.session.end_turn(turn, report, matches!(change, Ok(Some(_)))).await?;
        self.is_in_turn = false;
        let change = change?;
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
        let Some(mut gate) = ended.gate else { return Ok(ended.outcome) };
        change.iter().filter(|_| gate.kind == MERGE).try_for_each(LocalChange::mark_shown)?;
        loop {
            self.gates.note(gate.clone());
            let outcome = self.session.wait(&gate.id).await?;
            self.gates.settled(&gate.id).await;
            let is_approved = outcome.as_ref().is_some_and(|it| it.kind() == OutcomeKind::Approved);
            let Some(change) = change.as_ref().filter(|_| gate.kind == MERGE && is_approved) else {
                return Ok(outcome);
            };
            let (client, run) = (&self.session.client, self.session.run());
            match change.merge_approved(client, &run, &gate, &turn.message).await? {
                Some(next) => gate = next,
                None => return Ok(None),
            }
        }
    }
}
