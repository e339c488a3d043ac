//! The gateway's calls to the four services.

use byleave_domain::prelude::*;
use byleave_domain::{Caller, CallerHeader, Error, Result, limits};
use byleave_proto::v1::{event::Body, *};
use byleave_rpc::Transport;

/// A way to each service.
#[derive(Clone)]
pub struct Peers {
    /// The registry service.
    pub registry: Transport,
    /// The gate service.
    pub gate: Transport,
    /// The permission service.
    pub permission: Transport,
    /// The session service.
    pub session: Transport,
}

/// A session, with the run that holds it.
pub(crate) struct SessionContext {
    pub run: Run,
    pub session: Session,
}

impl Peers {
    /// The same services, which show and change only what `caller` may.
    pub(crate) fn acting_for(&self, caller: &Caller) -> Self {
        let badge = CallerHeader::from(caller);
        Self {
            registry: self.registry.acting_for(badge.clone()),
            gate: self.gate.acting_for(badge.clone()),
            permission: self.permission.acting_for(badge.clone()),
            session: self.session.acting_for(badge),
        }
    }

    pub(crate) async fn run(&self, run_id: &str) -> Result<Run> {
        self.get_run(GetRunRequest { run_id: run_id.to_owned(), ..Default::default() }).await
    }

    pub(crate) async fn find_session(&self, id: &str) -> Result<SessionContext> {
        if id.is_empty() {
            return Err(Error::missing("session_id"));
        }
        let request = GetRunRequest { session_id: id.to_owned(), ..Default::default() };
        SessionContext::of(self.get_run(request).await?, id)
    }

    async fn get_run(&self, request: GetRunRequest) -> Result<Run> {
        let reply = self.session.session().get_run(request).await?.into_inner();
        reply.run.ok_or_else(|| Error::missing("run"))
    }

    pub(crate) async fn append(&self, run_id: &str, events: Vec<Event>) -> Result<Run> {
        let request = AppendEventsRequest { run_id: run_id.to_owned(), events };
        let reply = self.session.session().append_events(request).await?.into_inner();
        reply.run.ok_or_else(|| Error::missing("run"))
    }

    /// What an earlier try of a request put in the journal.
    pub(crate) async fn recorded(&self, run_id: &str, key: &str) -> Result<Option<Body>> {
        let request = ListEventsRequest {
            run_id: run_id.to_owned(),
            key: key.to_owned(),
            ..Default::default()
        };
        let mut events = self.session.session().list_events(request).await?.into_inner().events;
        Ok(events.pop().and_then(|event| event.body))
    }

    pub(crate) async fn project(&self, id_or_name: &str) -> Result<Project> {
        let request = GetProjectRequest { project: id_or_name.to_owned() };
        let reply = self.registry.registry().get_project(request).await?.into_inner();
        reply.project.ok_or_else(|| Error::missing("project"))
    }

    /// The most recently used projects on a machine. The agent's context and the gate's options
    /// both come from this list.
    pub(crate) async fn projects_on(
        &self,
        machine: &str,
        most: u32,
    ) -> Result<ListProjectsResponse> {
        let request = ListProjectsRequest {
            machine: machine.to_owned(),
            page_size: most,
            ..Default::default()
        };
        Ok(self.registry.registry().list_projects(request).await?.into_inner())
    }

    pub(crate) async fn touch_project(&self, id: &str) -> Result<()> {
        let request = TouchProjectRequest { project_id: id.to_owned() };
        Ok(self.registry.registry().touch_project(request).await.map(drop)?)
    }

    pub(crate) async fn locate(
        &self,
        machine: &str,
        path: &str,
        facts: Option<Facts>,
    ) -> Result<LocatePathResponse> {
        let request =
            LocatePathRequest { path: path.to_owned(), machine: machine.to_owned(), facts };
        Ok(self.registry.registry().locate_path(request).await?.into_inner())
    }

    /// The other projects whose denies hold in `checkout`, a directory that the registry named.
    pub(crate) async fn inherited_in(
        &self,
        machine: &str,
        checkout: &str,
    ) -> Result<Vec<ProjectRoot>> {
        let (path, resolved) = (checkout.to_owned(), checkout.to_owned());
        let paths = vec![PathFact { path, resolved, kind: PathKind::Directory.into() }];
        match self.locate(machine, checkout, Some(Facts { paths, ..Facts::default() })).await {
            Err(error) if error.is_bad_path() => Ok(Vec::new()),
            found => Ok(found?.inherited),
        }
    }

    /// Puts a denial in place of a decision's verdict.
    pub(crate) async fn overrule(&self, decision_id: &str, reason: &str) -> Result<()> {
        let (decision_id, reason) = (decision_id.to_owned(), reason.to_owned());
        let request = RecordDenialRequest { decision_id, reason, ..Default::default() };
        Ok(self.permission.permission().record_denial(request).await.map(drop)?)
    }

    pub(crate) async fn wait_gate(&self, id: &str, timeout_seconds: u32) -> Result<Gate> {
        let request = WaitGateRequest { gate_id: id.to_owned(), timeout_seconds };
        let reply = self.gate.gate().wait_gate(request).await?.into_inner();
        reply.gate.map(|gate| *gate).ok_or_else(|| Error::missing("gate"))
    }

    /// Cancels the questions that a run's turns ended on, so that its mail gets through.
    pub(crate) async fn supersede_questions(&self, run: &Run) -> Result<()> {
        for session in run.running_sessions().filter(|session| !session.turn_gate_id.is_empty()) {
            if run.has_pending_messages() {
                self.cancel_gate(&session.turn_gate_id, "the user wrote to you instead").await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn cancel_gate(&self, id: &str, reason: &str) -> Result<()> {
        let request = CancelGatesRequest {
            gate_id: id.to_owned(),
            reason: reason.to_owned(),
            ..Default::default()
        };
        Ok(self.gate.gate().cancel_gates(request).await.map(drop)?)
    }
}

impl SessionContext {
    pub fn of(run: Run, session_id: &str) -> Result<Self> {
        let session = run.session(session_id).cloned();
        Ok(Self { session: session.ok_or_else(|| Error::not_found("session", session_id))?, run })
    }

    pub fn has_ended(&self) -> bool {
        self.session.status() != RunStatus::Running
    }

    /// Refuses a session that has ended.
    pub fn running(self) -> Result<Self> {
        if self.has_ended() { Err(Error::SessionEnded(self.session.id)) } else { Ok(self) }
    }

    /// What goes on each of the session's decisions and gates.
    pub fn stamp(&self) -> Stamp {
        Stamp {
            run_id: self.run.id.clone(),
            session_id: self.session.id.clone(),
            owner: self.run.owner.clone(),
            bound_project_id: self.run.bound_project_id.clone(),
            adapter: self.session.adapter.clone(),
            stage: self.session.stage.clone(),
            account: self.session.account().to_owned(),
        }
    }
}

/// An event that a journal takes once, however often it is appended under `key`.
pub(crate) fn event(key: String, session_id: &str, body: Body) -> Event {
    Event { key, session_id: session_id.to_owned(), body: Some(body), ..Event::default() }
}

/// The event of a gate's opening.
pub(crate) fn gate_opened(session_id: &str, gate_id: &str, kind: &str, title: &str) -> Event {
    let open =
        GateOpen { gate_id: gate_id.to_owned(), kind: kind.to_owned(), title: title.to_owned() };
    event(format!("gate-open:{gate_id}"), session_id, Body::GateOpen(open))
}

/// The event of a session's end, of which the first stands.
pub(crate) fn session_ended(
    session: &Session,
    status: RunStatus,
    reason: &str,
    usage: Option<Usage>,
) -> Event {
    let end = SessionEnd {
        status: status.into(),
        reason: limits::clip(reason, 1000).into_owned(),
        usage,
    };
    let key = format!("session-end:{}:{}", session.id, session.start_seq);
    event(key, &session.id, Body::SessionEnd(end))
}
