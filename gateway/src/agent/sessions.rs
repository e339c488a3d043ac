//! The start and restart of a session.

use byleave_domain::prelude::*;
use byleave_domain::{CanAct, Error, Result, RunId, ids};
use byleave_proto::v1::{event::Body, *};

use super::{
    Agent,
    placing::{self, Origin},
    session_limits, texts,
};
use crate::{accounts, events::event, session_context::SessionContext};

impl Agent<'_> {
    pub async fn start_session(
        &self,
        request: StartSessionRequest,
    ) -> Result<StartSessionResponse> {
        let request_id = ids::request_id_or_new(&request.request_id)?;
        let id = ids::derived("ses", &[&self.caller.owner, &request.run_id, &request_id]);
        let joins = !request.run_id.is_empty();
        Ok(match self.start(&id, Origin::Runner, request).await? {
            Ok(current) => StartSessionResponse {
                session_id: id,
                context: self.context(&current.run).await?,
                checkout: if joins { self.checkout(&current.run).await? } else { String::new() },
                run: Some(current.run.into_inner()),
                need_facts: None,
            },
            Err(need) => StartSessionResponse { need_facts: Some(need), ..Default::default() },
        })
    }

    async fn checkout(&self, run: &Run) -> Result<String> {
        if run.bound_project_id.is_empty() {
            return Ok(String::new());
        }
        let project = self.peers.project(&run.bound_project_id).await?;
        Ok(project.path_on(run.machine_id()).unwrap_or_default().to_owned())
    }

    async fn required_accounts(&self, project_id: &str) -> Result<Vec<String>> {
        match project_id {
            "" => Ok(Vec::new()),
            id => Ok(self.peers.project(id).await?.required_accounts),
        }
    }

    /// Starts session `id`, once however often it is called.
    pub(super) async fn start(
        &self,
        id: &str,
        origin: Origin,
        mut request: StartSessionRequest,
    ) -> Result<Result<SessionContext, NeedFacts>> {
        session_limits::check(&request)?;
        let mut events = Vec::new();
        let machine = request.machine.as_ref().map_or("", |machine| &machine.id);
        let process = self.disk.checkable(machine, request.process.take());
        let (joined, run_dir, project_id) = match RunId::optional(&request.run_id) {
            None => {
                let start = match self.place_run(origin, &mut request).await? {
                    Ok(start) => start,
                    Err(need) => return Ok(Err(need)),
                };
                let (dir, project_id) = (start.dir.clone(), start.bound_project_id.clone());
                let start = event("run-start".into(), "", Body::RunStart(start));
                events.push(texts::with_text(start, &request.prompt, self.settings));
                (None, dir, project_id)
            }
            Some(run_id) => {
                let run = self.peers.run::<CanAct>(&self.caller, &run_id).await?;
                if request.rehomes {
                    check_resumable(&run, id, &self.disk.machine(request.machine.take())?)?;
                }
                let (dir, project_id) = (run.dir.clone(), run.bound_project_id.clone());
                (Some(run), dir, project_id)
            }
        };
        self.caller.require(&project_id)?;
        let required_accounts = self.required_accounts(&project_id).await?;
        // A host that is already running is recorded all the same, and its calls are denied.
        if origin == Origin::Runner {
            let install = request.observed.as_ref().or(request.declared.as_ref());
            accounts::check(
                &project_id,
                &required_accounts,
                install.map_or("", |install| &install.account),
            )?;
        }

        let stage = if request.stage.is_empty() { "dev".to_owned() } else { request.stage };
        let mut adapter = request.adapter.unwrap_or_default();
        if adapter.name.is_empty() {
            let profile = byleave_hosts::by_name(&request.host).map(|host| host.about().profile);
            profile.unwrap_or(&request.host).clone_into(&mut adapter.name);
        }
        request.adapters.entry(stage.clone()).or_insert_with(|| adapter.clone());
        let start = SessionStart {
            stage,
            adapter: Some(adapter),
            adapters: request.adapters,
            host: request.host,
            host_session_id: request.host_session_id,
            cwd: if request.cwd.is_empty() { run_dir } else { request.cwd },
            attendance: request.attendance.max(Attendance::Attended.into()),
            driven: origin == Origin::Runner,
            lease_seconds: request.lease_seconds,
            rehomes: request.rehomes,
            deadline_seconds: request.deadline_seconds,
            declared: request.declared,
            observed: request.observed,
            required_accounts,
            inherited: Vec::new(),
            process,
        };
        events.push(event(format!("session-start:{id}"), id, Body::SessionStart(start)));
        let run = match joined {
            Some(run) => self.peers.append(&run, events).await?,
            None => {
                self.peers.append_unchecked(&ids::derived("run", &[id]).try_into()?, events).await?
            }
        };
        SessionContext::of(&self.caller, run, id).map(Ok)
    }

    /// Starts an ended session again, as when a person resumes a conversation.
    pub(super) async fn restart(
        &self,
        current: SessionContext,
        request: StartSessionRequest,
    ) -> Result<Result<SessionContext, NeedFacts>> {
        session_limits::check(&request)?;
        let SessionContext { run, session } = current;
        let found = match self.peers.locate(run.machine_id(), &request.cwd, request.facts).await {
            Ok(LocatePathResponse { need_facts: Some(need), .. }) => return Ok(Err(need)),
            Err(error) if error.is_bad_path() => LocatePathResponse::default(),
            found => found?,
        };
        let key = format!("session-start:{}:{}", session.id, session.start_seq);
        let start = SessionStart {
            stage: session.stage,
            adapter: session.adapter,
            host: session.host,
            host_session_id: session.host_session_id,
            cwd: request.cwd,
            attendance: session.attendance,
            lease_seconds: request.lease_seconds,
            declared: request.declared,
            observed: request.observed,
            required_accounts: self.required_accounts(&run.bound_project_id).await?,
            inherited: placing::projects_at(&found),
            process: self.disk.checkable(run.machine_id(), request.process),
            ..SessionStart::default()
        };
        let mut events = vec![event(key.clone(), &session.id, Body::SessionStart(start))];
        // The project's folder has moved, or the person went on in another of its checkouts.
        if found.project.is_some_and(|project| project.id == run.bound_project_id)
            && found.checkout_path != run.dir
        {
            let moved = Moved { path: found.checkout_path, ..Moved::default() };
            events.push(event(format!("moved:{key}"), &session.id, Body::Moved(moved)));
        }
        SessionContext::of(&self.caller, self.peers.append(&run, events).await?, &session.id)
            .map(Ok)
    }
}

/// Two runners would work in one directory, and another machine has no such directory.
fn check_resumable(run: &Run, session_id: &str, machine: &Machine) -> Result<()> {
    let id = &run.id;
    if run.running_sessions().any(|session| session.id != session_id) {
        return Err(Error::Conflict(format!(
            "run {id} is still running; write to it with `byleave send`, or stop it first"
        )));
    }
    if run.machine_id() != machine.id {
        return Err(Error::Conflict(format!("run {id} is on another machine; resume it there")));
    }
    Ok(())
}
