//! The gateway's calls to the four services.

use byleave_domain::prelude::*;
use byleave_domain::{
    Caller, CallerHeader, CanAct, CanSteer, CanStop, Error, GateId, Permit, Result, RunId,
    SessionId, permit::Right,
};
use byleave_proto::v1::{event::Body, *};
use byleave_rpc::{Reply, Transport, pages};
use futures::future::BoxFuture;

use crate::{events::session_ended, session_context::SessionContext};

/// The rights that allow appending to a run's journal. Seeing the run is not one.
pub(crate) trait WriteRight {}

impl WriteRight for CanAct {}
impl WriteRight for CanSteer {}
impl WriteRight for CanStop {}

/// A connection to each service.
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

impl Peers {
    /// The same services, which show and change only what `caller` may.
    pub(crate) fn acting_for(&self, caller: &Caller) -> Self {
        let header = CallerHeader::from(caller);
        Self {
            registry: self.registry.acting_for(header.clone()),
            gate: self.gate.acting_for(header.clone()),
            permission: self.permission.acting_for(header.clone()),
            session: self.session.acting_for(header),
        }
    }

    /// Reads a run, if `caller` has the right `R` to it.
    pub(crate) async fn run<R: Right<Run>>(
        &self,
        caller: &Caller,
        id: &RunId,
    ) -> Result<Permit<R, Run>> {
        let request = GetRunRequest { run_id: id.to_string(), ..Default::default() };
        caller.permit(self.get_run(request).await?)
    }

    /// Reads a session with its run, if `caller` may act as its agent.
    pub(crate) async fn find_session(
        &self,
        caller: &Caller,
        id: &SessionId,
    ) -> Result<SessionContext> {
        let request = GetRunRequest { session_id: id.to_string(), ..Default::default() };
        SessionContext::of(caller, self.get_run(request).await?, id)
    }

    async fn get_run(&self, request: GetRunRequest) -> Result<Run> {
        let reply = self
            .session
            .send(request, |to, request| Box::pin(async { to.session().get_run(request).await }));
        reply.await?.into_inner().run.ok_or_else(|| Error::missing("run"))
    }

    pub(crate) fn decide(&self, request: DecideRequest) -> BoxFuture<'_, Reply<DecideResponse>> {
        self.permission
            .send(request, |to, request| Box::pin(async { to.permission().decide(request).await }))
    }

    /// Appends to a run's journal, and returns the run after that.
    pub(crate) async fn append(
        &self,
        run: &Permit<impl WriteRight, Run>,
        events: Vec<Event>,
    ) -> Result<Run> {
        self.append_unchecked(&run.id.as_str().try_into()?, events).await
    }

    /// Appends where no permit can exist: to a run that these events create, or for the applier,
    /// whose gate was checked when it was answered.
    pub(crate) async fn append_unchecked(&self, id: &RunId, events: Vec<Event>) -> Result<Run> {
        let request = AppendEventsRequest { run_id: id.to_string(), events };
        let reply = self.session.session().append_events(request).await?.into_inner();
        reply.run.ok_or_else(|| Error::missing("run"))
    }

    /// What an earlier try of a request put in the journal.
    pub(crate) async fn recorded(
        &self,
        run: &Permit<CanAct, Run>,
        key: &str,
    ) -> Result<Option<Body>> {
        let request =
            ListEventsRequest { run_id: run.id.clone(), key: key.to_owned(), ..Default::default() };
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

    pub(crate) async fn touch_project(&self, project: &Project) -> Result<()> {
        let request = TouchProjectRequest { project_id: project.id.clone() };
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

    /// Replaces a decision's verdict with a denial.
    pub(crate) async fn overrule(&self, decision_id: &str, reason: &str) -> Result<()> {
        let (decision_id, reason) = (decision_id.to_owned(), reason.to_owned());
        let request = RecordDenialRequest { decision_id, reason, ..Default::default() };
        Ok(self.permission.permission().record_denial(request).await.map(drop)?)
    }

    /// A gate with its evidence. Unlike a wait, this does not renew the gate's lease.
    pub(crate) async fn get_gate(&self, id: &GateId) -> Result<Gate> {
        let reply = self.gate.gate().get_gate(GetGateRequest { gate_id: id.to_string() }).await?;
        reply.into_inner().gate.ok_or_else(|| Error::missing("gate"))
    }

    /// A run's open gates, without their evidence.
    pub(crate) async fn open_gates(&self, run: &Permit<CanAct, Run>) -> Result<Vec<Gate>> {
        let request = ListGatesRequest { run_id: run.id.clone(), ..Default::default() };
        let page = |request| async { self.gate.gate().list_gates(request).await };
        Ok(pages::read_all(request, page).await?)
    }

    /// The gate once it is applied, or as it stands after the timeout.
    pub(crate) async fn wait_gate(&self, id: &GateId, timeout_seconds: u32) -> Result<Gate> {
        let request = WaitGateRequest { gate_id: id.to_string(), timeout_seconds };
        let reply = self
            .gate
            .send(request, |to, request| Box::pin(async { to.gate().wait_gate(request).await }));
        reply.await?.into_inner().gate.map(|gate| *gate).ok_or_else(|| Error::missing("gate"))
    }

    /// Cancels the questions that a run's turns ended on, so that its agent receives the pending
    /// messages.
    pub(crate) async fn supersede_questions(&self, run: &Run) -> Result<()> {
        if run.has_pending_messages() {
            for session in run.running_sessions() {
                if let Some(id) = GateId::optional(&session.turn_gate_id) {
                    self.cancel_gate(&id, "the user wrote to you instead").await?;
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn cancel_gate(&self, id: &GateId, reason: &str) -> Result<()> {
        self.cancel(CancelGatesRequest { gate_id: id.to_string(), ..Default::default() }, reason)
            .await
    }

    pub(crate) async fn cancel_gates_of(
        &self,
        run: &Permit<CanStop, Run>,
        reason: &str,
    ) -> Result<()> {
        self.cancel(CancelGatesRequest { run_id: run.id.clone(), ..Default::default() }, reason)
            .await
    }

    async fn cancel(&self, which: CancelGatesRequest, reason: &str) -> Result<()> {
        let request = CancelGatesRequest { reason: reason.to_owned(), ..which };
        Ok(self.gate.gate().cancel_gates(request).await.map(drop)?)
    }

    /// Cancels a session's open gates and records its end. A session ends once.
    pub(crate) async fn end_session(
        &self,
        current: SessionContext,
        status: RunStatus,
        reason: &str,
        usage: Option<Usage>,
    ) -> Result<Run> {
        let status = match status {
            RunStatus::Unspecified => RunStatus::Finished,
            RunStatus::Running | RunStatus::Waiting => {
                return Err(Error::Invalid(format!("a session cannot end as {status}")));
            }
            status => status,
        };
        let SessionContext { run, session } = current;
        // Gates go first: after a crash in between, the session is still there to be ended again.
        let gates = CancelGatesRequest { session_id: session.id.clone(), ..Default::default() };
        self.cancel(gates, "its session ended").await?;
        self.append(&run, vec![session_ended(&session, status, reason, usage)]).await
    }
}
