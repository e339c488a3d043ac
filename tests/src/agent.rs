//! An agent of no known host, which speaks the host-neutral RPCs.

use byleave_disk as facts;
use byleave_domain::error;
use byleave_proto::v1::*;
use serde_json::{Value, json};

use crate::{Client, Sandbox, eventually};

/// A final message that ends on a block.
pub fn block(tag: &str, body: Value) -> String {
    format!("One question.\n\n```{tag}\n{body}\n```\n")
}

/// A final message that asks for a registered project.
pub fn bind_block() -> String {
    "I need a project.\n\n```await-bind-project\n{\"title\": \"Which one?\"}\n```\n".to_owned()
}

/// A final message that asks to register `path`.
pub fn create_block(path: &str) -> String {
    let body = json!({"title": "Work here?", "path": path});
    format!("This is new work.\n\n```await-create-project\n{body}\n```\n")
}

/// Makes a gateway call, and repeats it with facts for as long as the server needs some.
macro_rules! with_facts {
    ($agent:ident.$rpc:ident($request:expr)) => {{
        let mut request = $request;
        loop {
            let reply = $agent.client.gateway().$rpc(request.clone()).await.unwrap().into_inner();
            let Some(need) = &reply.need_facts else { break reply };
            facts::gather(need, request.facts.get_or_insert_default());
            $agent.facts_sent += 1;
            assert!($agent.facts_sent < 10_000, "the server never has enough facts");
        }
    }};
}

/// One session.
#[derive(Clone)]
pub struct Agent {
    /// Its connection and token.
    pub client: Client,
    /// Its id.
    pub session_id: String,
    /// Its run, as it was at the start.
    pub run: Run,
    /// The context that it was given at the start.
    pub context: String,
    /// How many times the server has replied `need_facts`.
    pub facts_sent: usize,
}

impl Agent {
    /// Starts a topic run on the server's own machine.
    pub async fn topic(client: &Client) -> Self {
        Self::start(client, StartSessionRequest { topic: true, ..Default::default() }).await
    }

    /// Starts a topic run on a machine whose disk the server does not read.
    pub async fn remote(client: &Client, laptop: &Sandbox) -> Self {
        let (machine, cwd) = (Some(laptop.remote_machine()), laptop.path("work"));
        Self::start(client, StartSessionRequest { topic: true, machine, cwd, ..Default::default() })
            .await
    }

    /// The same session, calling another replica.
    pub fn through(&self, client: &Client) -> Self {
        Self { client: client.clone(), ..self.clone() }
    }

    /// Starts a topic run that nobody attends.
    pub async fn unattended(client: &Client, attendance: Attendance) -> Self {
        let attendance = attendance.into();
        Self::start(client, StartSessionRequest { topic: true, attendance, ..Default::default() })
            .await
    }

    /// Starts a run whose directory decides its project.
    pub async fn in_dir(client: &Client, cwd: &str) -> Self {
        Self::start(client, StartSessionRequest { cwd: cwd.into(), ..Default::default() }).await
    }

    /// Starts a run that is bound to `project`, in its checkout.
    pub async fn bound(client: &Client, project: &Project) -> Self {
        let (cwd, project) = (project.checkouts[0].path.clone(), project.id.clone());
        Self::start(client, StartSessionRequest { project, cwd, ..Default::default() }).await
    }

    /// Starts any session.
    pub async fn start(client: &Client, request: StartSessionRequest) -> Self {
        let mut agent = Self {
            client: client.clone(),
            session_id: String::new(),
            run: Run::default(),
            context: String::new(),
            facts_sent: 0,
        };
        let started = with_facts!(agent.start_session(request));
        let (session_id, run, context) = (started.session_id, started.run, started.context);
        Self { session_id, run: run.unwrap(), context, ..agent }
    }

    /// The request that asks permission for a call.
    pub fn request(&self, tool: &str, input: Value) -> DecideToolCallRequest {
        let call = Call { tool: tool.into(), input_json: input.to_string(), ..Default::default() };
        let session_id = self.session_id.clone();
        DecideToolCallRequest { session_id, call: Some(call), ..Default::default() }
    }

    /// Sends such a request.
    pub async fn decide(&mut self, request: DecideToolCallRequest) -> DecideToolCallResponse {
        with_facts!(self.decide_tool_call(request))
    }

    /// Asks permission to read a file.
    pub async fn read(&mut self, path: &str) -> DecideToolCallResponse {
        self.decide(self.request("read", json!({"path": path}))).await
    }

    /// Asks permission to run a command.
    pub async fn bash(&mut self, command: &str) -> DecideToolCallResponse {
        self.decide(self.request("bash", json!({"command": command}))).await
    }

    /// Ends a turn on `message`.
    pub async fn end_turn(&mut self, message: &str) -> EndTurnResponse {
        let (session_id, message) = (self.session_id.clone(), message.to_owned());
        with_facts!(self.end_turn(EndTurnRequest { session_id, message, ..Default::default() }))
    }

    /// Ends a turn that must open a gate.
    pub async fn open_gate(&mut self, message: &str) -> Gate {
        let ended = self.end_turn(message).await;
        ended.gate.unwrap_or_else(|| panic!("no gate opened: {:?}", ended.outcome))
    }

    /// Ends a turn that needs no person, and returns what the agent hears.
    pub async fn hear(&mut self, message: &str) -> Outcome {
        match self.end_turn(message).await {
            EndTurnResponse { outcome: Some(outcome), .. } => outcome,
            ended => self.outcome(&ended.gate.expect("the block was not seen").id).await,
        }
    }

    /// Waits until a gate has its outcome, over lost connections too.
    pub async fn wait(&self, gate_id: &str) -> WaitResponse {
        let request = WaitRequest { gate_id: gate_id.into(), ..Default::default() };
        let settled = async || match self.client.gateway().wait(request.clone()).await {
            Ok(reply) => Some(reply.into_inner()).filter(|reply| reply.outcome.is_some()),
            Err(status) if error::is_transient(&status) => None,
            Err(status) => panic!("Wait failed: {status:?}"),
        };
        eventually("the outcome of a gate", settled).await
    }

    /// The same, for the outcome alone.
    pub async fn outcome(&self, gate_id: &str) -> Outcome {
        self.wait(gate_id).await.outcome.unwrap()
    }

    /// Ends the session.
    pub async fn end(&self) -> Run {
        let request =
            EndSessionRequest { session_id: self.session_id.clone(), ..Default::default() };
        self.client.gateway().end_session(request).await.unwrap().into_inner().run.unwrap()
    }
}
