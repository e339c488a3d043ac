//! The runner: it starts a host, drives it turn by turn, and puts its gates before the person.

mod gates;
mod host;
pub mod progress;
mod session;
mod terminal;
mod token;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use byleave_hosts::{Host, StreamEvent, TurnResult};
use byleave_proto::v1::{Adapter, Attendance, RunStatus};
use tokio::signal::unix::{SignalKind, signal};

use self::{gates::Gates, host::HostProcess, session::Session, token::HostToken};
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
}

/// Where a run starts.
pub enum Start {
    /// With no project, in a new directory under this one.
    Topic { under: PathBuf },
    /// In the checkout of the project with this id or name.
    Project(String),
    /// In the current directory, which decides the project.
    Here,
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
    progress::started(&session.run, &plan.adapter, &session.dir);
    let mut host = match HostProcess::start(plan, &session, token, client.home()) {
        Ok(host) => host,
        Err(error) => return session.end(RunStatus::Failed, Err(error)).await,
    };
    let gates = Gates::new(client, &session.run.id, token.person_can_answer);
    let (status, result) = tokio::select! {
        result = converse(plan, &session, &mut host, &gates) => {
            (if result.is_ok() { RunStatus::Finished } else { RunStatus::Failed }, result)
        }
        Err(error) = session.keep_alive() => (RunStatus::Failed, Err(error)),
        never = gates.attend() => match never {},
        () = stop.requested() => (RunStatus::Stopped, Err(anyhow!("the run was interrupted"))),
        _ = hangup.recv() => (RunStatus::Stopped, Err(anyhow!("the terminal was closed"))),
    };
    gates.close_prompt();
    if status == RunStatus::Finished {
        host.finish().await;
        return session.end(status, result).await;
    }
    let (result, ()) = tokio::join!(session.end(status, result), host.terminate());
    result
}

/// Gives the agent its prompt, then each outcome, until a turn ends with nothing to hear.
async fn converse(
    plan: &Plan,
    session: &Session,
    host: &mut HostProcess,
    gates: &Gates,
) -> Result<()> {
    let (mut message, mut model) = (plan.prompt.clone(), String::new());
    loop {
        host.send(&message).await?;
        let turn = follow_turn(host, &mut model).await?;
        let ended = session.end_turn(&turn, &model).await?;
        ensure!(!turn.failed, "{} failed: {}", plan.adapter, turn.message);
        let outcome = match ended.gate {
            Some(gate) => {
                let id = gate.id.clone();
                gates.note(gate);
                let outcome = tokio::select! {
                    outcome = session.wait(&id) => outcome?,
                    error = host.death() => return Err(error),
                };
                gates.settled(&id).await;
                outcome
            }
            None => ended.outcome,
        };
        let Some(outcome) = outcome else { return Ok(()) };
        session.catch_up().await?;
        progress::user_message(&outcome.message);
        if !outcome.reprompt {
            return Ok(());
        }
        message = outcome.message;
    }
}

async fn follow_turn(host: &mut HostProcess, model: &mut String) -> Result<TurnResult> {
    loop {
        match host.next().await? {
            StreamEvent::Model(name) => *model = name,
            StreamEvent::Text(text) => progress::agent_text(&text),
            StreamEvent::ToolCall(call) => progress::tool_call(&call),
            StreamEvent::ToolError(message) => progress::tool_error(&message),
            StreamEvent::TurnEnd(result) => return Ok(result),
        }
    }
}
