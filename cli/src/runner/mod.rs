//! The runner: it starts a host for each turn, and puts the run's gates before the person.

mod conversation;
mod gates;
mod host;
pub mod progress;
mod rehome;
mod session;
mod terminal;
mod token;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use byleave_hosts::Host;
use byleave_proto::v1::{Adapter, Attendance, Run, RunStatus};
use tokio::signal::unix::{SignalKind, signal};

use self::{conversation::Conversation, gates::Gates, session::Session, token::HostToken};
use crate::{client::Client, signals::Stop};

/// What to run.
pub struct Plan {
    pub host: &'static dyn Host,
    pub adapter: Adapter,
    pub start: Start,
    pub stage: String,
    pub attendance: Attendance,
    pub prompt: String,
    pub ask_timeout_seconds: u32,
    pub deadline_seconds: u32,
    /// Where scratch directories and worktrees go.
    pub work_dir: PathBuf,
}

/// Where a run starts.
pub enum Start {
    /// With no project, in a scratch directory.
    Topic,
    /// In the checkout of the project with this id or name.
    Project(String),
    /// In the current directory, which decides the project.
    Here,
    /// Where an earlier run left off, and in this conversation of its host unless that is empty.
    Resume { run: Box<Run>, conversation: String },
}

pub async fn run(client: &Client, plan: &Plan) -> Result<()> {
    let token = HostToken::obtain(client).await?;
    let result = run_session(client, plan, &token).await;
    token.release(client).await;
    result
}

async fn run_session(client: &Client, plan: &Plan, token: &HostToken) -> Result<()> {
    let (mut stop, mut hangup) = (Stop::listen()?, signal(SignalKind::hangup())?);
    let session = Session::start(client, plan).await?;
    progress::started(&session.run(), plan, &session.first_dir);
    let gates = Gates::new(client, &session.run_id, token.person_can_answer);
    let mut conversation = Conversation::new(plan, &session, token, &gates);
    let (status, result) = tokio::select! {
        biased;
        lost = session.keep_alive() => (RunStatus::Failed, Err(lost)),
        result = conversation.converse() => {
            (if result.is_ok() { RunStatus::Finished } else { RunStatus::Failed }, result)
        }
        never = gates.attend() => match never {},
        () = stop.requested() => (RunStatus::Stopped, Err(anyhow!("the run was interrupted"))),
        _ = hangup.recv() => (RunStatus::Stopped, Err(anyhow!("the terminal was closed"))),
    };
    gates.close_prompt();
    let (result, ()) = tokio::join!(session.end(status, result), conversation.terminate());
    result
}
