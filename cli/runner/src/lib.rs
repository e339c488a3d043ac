//! The runner: it starts a host for each turn, and puts the run's gates before the person.

pub mod background;
mod conversation;
mod gates;
mod host;
mod launch;
pub mod progress;
mod relocate;
pub mod review;
mod session;
pub mod set_up;
pub mod terminal;
mod token;
pub mod trust;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use byleave_hosts::Resume;
use byleave_proto::v1::{Adapter, Attendance, Install, Run, RunStatus, Usage};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    conversation::{Conversation, Paused},
    gates::Gates,
    session::Session,
    token::HostToken,
};
use byleave_client::Client;
use byleave_process::signals::Stop;
use byleave_state::{Settings, adapters::Launcher};

/// What to run.
pub struct Plan {
    /// How to start the host.
    pub launcher: Launcher,
    /// The account and executable that the settings chose.
    pub declared: Install,
    /// The adapter of each stage, for the record.
    pub adapters: BTreeMap<String, Adapter>,
    /// The conversation to continue.
    pub thread: Thread,
    /// Where the run starts.
    pub start: Start,
    /// The stage of work, such as `plan`.
    pub stage: String,
    /// Who answers its gates.
    pub attendance: Attendance,
    /// Whether the person has said that they trust the project that the run starts in.
    pub trust: bool,
    /// The first message for the agent.
    pub prompt: String,
    /// The settings of this machine.
    pub settings: Settings,
    /// How long the run may take. Zero means no limit.
    pub deadline_seconds: u32,
    /// Where scratch directories and worktrees go.
    pub work_dir: PathBuf,
    /// Whether a new run in a project gets a worktree of its own.
    pub wants_worktree: bool,
    /// Whether it has no terminal, and waits for a message whenever a turn has ended.
    pub in_background: bool,
}

/// Where a run starts.
pub enum Start {
    /// With no project, in a scratch directory.
    Topic,
    /// In the checkout of the project with this id or name.
    Project(String),
    /// In the current directory, which decides the project.
    Here,
    /// Where an earlier run left off.
    Resume(Box<Run>),
}

/// The host's conversation, as of its last turn.
#[derive(Clone, Default)]
pub struct Thread {
    /// The host's id for it. Empty before the first turn.
    pub id: String,
    /// The file in which the host keeps it.
    pub transcript: String,
    /// Where its last turn ran.
    pub dir: PathBuf,
    /// The install that has it, if that is not the one to run now.
    pub switched_from: Option<Launcher>,
    /// Its tokens that are counted already.
    pub used: Usage,
}

impl Thread {
    /// How to go on with it in `dir`.
    pub fn resume(&self, dir: &Path) -> Resume<'_> {
        Resume {
            id: &self.id,
            transcript: Some(self.transcript.as_str()).filter(|file| Path::new(file).is_file()),
            moved: self.dir != dir,
            switched: self.switched_from.is_some(),
        }
    }
}

/// A run that has paused, and is to be resumed at once under another account.
pub struct Switch {
    /// The run.
    pub run_id: String,
    /// The account.
    pub account: String,
}

/// Runs the agent turn by turn, until it finishes, is stopped, or is to switch its account.
pub async fn run(client: &Client, plan: &Plan) -> Result<Option<Switch>> {
    let (mut stop, mut hangup) = (Stop::listen()?, signal(SignalKind::hangup())?);
    let session = Session::start(client, plan).await?;
    let token = &match HostToken::obtain(client, &session.id).await {
        Ok(token) => token,
        Err(error) => return session.end(RunStatus::Failed, Err(error)).await.map(|()| None),
    };
    if plan.in_background {
        background::release(&session.run_id)?;
    }
    progress::started(&session.run(), plan, &session.first_dir);
    let gates = Gates::new(client, &session.run_id, token.person_can_answer);
    let mut conversation = Conversation::new(plan, &session, token, &gates);
    let interrupted = |why: &'static str| match session.is_idle.get() {
        true => (RunStatus::Finished, Ok(())),
        false => (RunStatus::Stopped, Err(anyhow!(why))),
    };
    let failed = |error: anyhow::Error| match error.is::<Paused>() {
        true => (RunStatus::Paused, Err(error)),
        false => (RunStatus::Failed, Err(error)),
    };
    let (status, result) = tokio::select! {
        biased;
        lost = session.keep_alive() => failed(lost),
        result = conversation.converse() => result.map_or_else(failed, |()| (RunStatus::Finished, Ok(()))),
        never = gates.attend() => match never {},
        () = stop.requested() => interrupted("the run was interrupted"),
        _ = hangup.recv() => interrupted("the terminal was closed"),
    };
    gates.close_prompt();
    let switch = session
        .next_account
        .take()
        .map(|account| Switch { run_id: session.run_id.clone(), account });
    let result = if switch.is_some() { Ok(()) } else { result };
    let (result, ()) = tokio::join!(session.end(status, result), conversation.terminate());
    result.map(|()| switch)
}

/// Runs slow work on a thread of its own, so that heartbeats go on meanwhile.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
