//! The turns of a run. The host runs only during one, so a wait for a person holds no process.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use byleave_hosts::{StreamEvent, TurnResult};
use byleave_proto::v1::Outcome;

use super::{
    Plan, Start,
    gates::Gates,
    host::{HostProcess, Turn},
    progress, rehome,
    session::Session,
    token::HostToken,
};

pub struct Conversation<'a> {
    plan: &'a Plan,
    session: &'a Session,
    token: &'a HostToken,
    gates: &'a Gates,
    /// The host's id for it, once it has one.
    id: String,
    dir: PathBuf,
    model: String,
    host: Option<HostProcess>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        plan: &'a Plan,
        session: &'a Session,
        token: &'a HostToken,
        gates: &'a Gates,
    ) -> Self {
        let id = match &plan.start {
            Start::Resume { conversation, .. } => conversation.clone(),
            _ => String::new(),
        };
        Self {
            plan,
            session,
            token,
            gates,
            id,
            dir: session.first_dir.clone(),
            model: String::new(),
            host: None,
        }
    }

    /// Gives the agent its prompt, then each outcome, until a turn ends with nothing to hear.
    pub async fn converse(&mut self) -> Result<()> {
        let mut message = self.plan.prompt.clone();
        if let Start::Resume { .. } = self.plan.start
            && let Some(mail) = self.session.start_turn(&message).await?
        {
            progress::user_message(&mail.message);
            message = format!("{}\n\n{message}", mail.message);
        }
        loop {
            self.session.catch_up().await?;
            if let Some(news) = rehome::if_due(self.plan, self.session, &mut self.dir).await? {
                progress::user_message(&news);
                message = format!("{message}\n\n{news}");
            }
            let turn = self.take_turn(&message).await?;
            let outcome = self.outcome_of(&turn).await?;
            self.session.catch_up().await?;
            rehome::name_branch(self.session).await?;
            let Some(outcome) = outcome else { return Ok(()) };
            progress::user_message(&outcome.message);
            if !outcome.reprompt {
                return Ok(());
            }
            message = outcome.message;
        }
    }

    /// Ends a turn that is under way.
    pub async fn terminate(self) {
        if let Some(host) = self.host {
            host.terminate().await;
        }
    }

    async fn take_turn(&mut self, message: &str) -> Result<TurnResult> {
        let turn = Turn {
            plan: self.plan,
            session: self.session,
            token: self.token,
            dir: &self.dir,
            resume: &self.id,
            message,
        };
        let host = self.host.insert(HostProcess::start(&turn)?);
        let mut result: Option<TurnResult> = None;
        while let Some(event) = host.next().await? {
            match event {
                StreamEvent::Conversation(id) => {
                    self.session.name_conversation(&id).await?;
                    self.id = id;
                }
                StreamEvent::Model(name) => self.model = name,
                StreamEvent::Text(text) => progress::agent_text(&text),
                StreamEvent::ToolCall(call) => progress::tool_call(&call),
                StreamEvent::ToolError(message) => progress::tool_error(&message),
                // Work in the background can wake the agent again before its host exits.
                StreamEvent::TurnEnd(mut last) => {
                    last.usage += result.map(|earlier| earlier.usage).unwrap_or_default();
                    result = Some(last);
                }
            }
        }
        match result {
            Some(result) => Ok(result),
            None => Err(host.death().await),
        }
    }

    async fn outcome_of(&self, turn: &TurnResult) -> Result<Option<Outcome>> {
        let ended = self.session.end_turn(turn, &self.model).await?;
        ensure!(!turn.failed, "{} failed: {}", self.plan.adapter, turn.message);
        let Some(gate) = ended.gate else { return Ok(ended.outcome) };
        let id = gate.id.clone();
        self.gates.note(gate);
        let outcome = self.session.wait(&id).await?;
        self.gates.settled(&id).await;
        Ok(outcome)
    }
}
