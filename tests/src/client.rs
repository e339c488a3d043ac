//! The API as a person uses it.

use std::{fmt::Debug, ops::Deref, path::Path};

use byleave_disk as facts;
use byleave_domain::error;
use byleave_proto::v1::*;
use byleave_rpc::Transport;
use tonic::Status;

use crate::eventually;

/// A token and a connection. It derefs to the generated clients, and adds the common calls.
#[derive(Clone)]
pub struct Client {
    /// The server.
    pub url: String,
    /// The token. Empty sends none.
    pub token: String,
    transport: Transport,
}

impl Deref for Client {
    type Target = Transport;

    fn deref(&self) -> &Transport {
        &self.transport
    }
}

impl Client {
    /// A client of the server at `url`.
    pub fn new(url: &str, token: &str) -> Self {
        Self::trusting(url, token, None)
    }

    /// The same, with the authority of the server's certificate.
    pub fn trusting(url: &str, token: &str, ca: Option<&str>) -> Self {
        let mut transport = Transport::connect_trusting(url, ca.map(Path::new)).unwrap();
        if !token.is_empty() {
            transport = transport.with_bearer(token).unwrap();
        }
        Self { url: url.to_owned(), token: token.to_owned(), transport }
    }

    /// The variables that point the command line at this server with this token.
    pub fn env(&self) -> [(&str, &str); 2] {
        [("BYLEAVE_URL", &self.url), ("BYLEAVE_TOKEN", &self.token)]
    }

    /// A client with a new token. An empty owner means this client's own.
    pub async fn issue(&self, role: Role, owner: &str) -> Self {
        let request =
            CreateTokenRequest { role: role.into(), owner: owner.into(), ..Default::default() };
        let token = self.gateway().create_token(request).await.unwrap().into_inner().secret;
        let transport = self.transport.clone().with_bearer(&token).unwrap();
        Self { url: self.url.clone(), token, transport }
    }

    /// Registers a directory of the server's own machine.
    pub async fn register(&self, path: &str) -> Project {
        self.register_as(path, "", "").await
    }

    /// Registers a directory under a name and on a machine, answering `need_facts`.
    pub async fn register_as(&self, path: &str, name: &str, machine: &str) -> Project {
        let (path, name, machine) = (path.into(), name.into(), machine.into());
        let mut request = RegisterProjectRequest { path, name, machine, ..Default::default() };
        let mut reply = self.registry().register_project(request.clone()).await.unwrap();
        if let Some(need) = &reply.get_ref().need_facts {
            facts::gather(need, request.facts.get_or_insert_default());
            reply = self.registry().register_project(request).await.unwrap();
        }
        reply.into_inner().project.unwrap()
    }

    /// Sets the default policy.
    pub async fn set_policy(&self, text: &str) {
        let request = SetPolicyRequest { text: text.into(), ..Default::default() };
        self.permission().set_policy(request).await.unwrap();
    }

    /// The first page of projects.
    pub async fn projects(&self) -> Vec<Project> {
        let reply = self.registry().list_projects(ListProjectsRequest::default()).await;
        reply.unwrap().into_inner().projects
    }

    /// The first page of open gates.
    pub async fn inbox(&self) -> Vec<Gate> {
        self.gate().list_gates(ListGatesRequest::default()).await.unwrap().into_inner().gates
    }

    /// Waits for an open gate of this kind.
    pub async fn next_gate(&self, kind: &str) -> Gate {
        let open = async || self.inbox().await.into_iter().find(|gate| gate.kind == kind);
        eventually(&format!("an open {kind} gate"), open).await
    }

    /// One gate, with its evidence.
    pub async fn get_gate(&self, id: &str) -> Result<Gate, Status> {
        let reply = self.gate().get_gate(GetGateRequest { gate_id: id.into() }).await?;
        Ok(reply.into_inner().gate.unwrap())
    }

    /// Picks one option of a gate.
    pub async fn answer(&self, gate_id: &str, option: &str) -> Result<Gate, Status> {
        let (gate_id, options) = (gate_id.into(), vec![option.into()]);
        let request = AnswerGateRequest { gate_id, options, ..Default::default() };
        Ok(self.gate().answer_gate(request).await?.into_inner().gate.unwrap())
    }

    /// The first page of runs, newest first.
    pub async fn runs(&self) -> Vec<Run> {
        self.session().list_runs(ListRunsRequest::default()).await.unwrap().into_inner().runs
    }

    /// One run.
    pub async fn get_run(&self, id: &str) -> Result<Run, Status> {
        let request = GetRunRequest { run_id: id.into(), ..Default::default() };
        Ok(self.session().get_run(request).await?.into_inner().run.unwrap())
    }

    /// The first page of a run's journal.
    pub async fn events(&self, run_id: &str) -> Vec<Event> {
        let request = ListEventsRequest { run_id: run_id.into(), ..Default::default() };
        self.session().list_events(request).await.unwrap().into_inner().events
    }

    /// The first page of decisions, oldest first.
    pub async fn decisions(&self) -> Vec<Decision> {
        let reply = self.permission().list_decisions(ListDecisionsRequest::default()).await;
        reply.unwrap().into_inner().decisions.into_iter().rev().collect()
    }
}

/// The stable reason of a call that must have failed.
#[track_caller]
pub fn reason<T: Debug>(result: Result<T, Status>) -> String {
    let status = result.expect_err("the call should have failed");
    error::reason(&status).unwrap_or_else(|| panic!("{status:?} has no reason"))
}
