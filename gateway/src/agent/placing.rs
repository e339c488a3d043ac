//! Where a new run starts: its project, and the directory that counts as inside.

use std::{path::Path, time::Duration};

use byleave_disk::git;
use byleave_domain::Result;
use byleave_proto::v1::*;
use tokio::time::timeout;

use super::{Agent, texts};
use crate::{kinds, session_context::SessionContext, unregistered};

/// How far above a directory that is gone its project is looked for.
const LEVELS_UP: usize = 8;

/// How long a call waits to learn whether its repository has been registered.
const REGISTRY_TIME: Duration = Duration::from_secs(1);

/// Who started a session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A runner, which drives it turn by turn.
    Runner,
    /// A person, as reported by a hook.
    Hook,
}

impl Agent<'_> {
    /// Decides whether a new run starts bound, and which directory counts as inside.
    pub(super) async fn place_run(
        &self,
        origin: Origin,
        request: &mut StartSessionRequest,
    ) -> Result<Result<RunStart, NeedFacts>> {
        let machine = self.disk.machine(request.machine.take())?;
        let claim = ClaimMachineRequest { machine: machine.id.clone() };
        self.peers.registry.registry().claim_machine(claim).await?;
        let found = match request.cwd.is_empty() && (request.topic || !request.project.is_empty()) {
            true => LocatePathResponse::default(),
            false => self.locate_start(origin, &machine, request).await?,
        };
        if let Some(need) = found.need_facts {
            return Ok(Err(need));
        }
        // However the run is placed, the projects of the directory that it starts in keep their denies.
        let mut inherited = projects_at(&found);
        let mut worktree_facts = found.facts.clone().filter(|_| found.registers_as != found.path);
        let mut repository = String::new();
        let (project, dir) = if !request.project.is_empty() {
            let project = self.peers.project(&request.project).await?;
            let dir = kinds::checkout_on(&project, &machine.id)?.to_owned();
            inherited.extend(self.peers.inherited_in(&machine.id, &dir).await?);
            (Some(project), dir)
        } else if request.topic {
            (None, found.path)
        } else if found.project.is_none() {
            repository.clone_from(&found.repository);
            worktree_facts = found.facts.clone().filter(|_| !repository.is_empty());
            match self.top_of(&found, &machine, request.facts.take()).await? {
                Ok(dir) => (None, dir),
                Err(need) => return Ok(Err(need)),
            }
        } else if found.by_remote {
            let attach = RegisterProjectRequest {
                path: found.checkout_path.clone(),
                machine: machine.id.clone(),
                facts: found.facts,
                ..Default::default()
            };
            let attached = self.peers.registry.registry().register_project(attach).await?;
            (attached.into_inner().project, found.checkout_path)
        } else {
            (found.project, found.checkout_path)
        };
        if let Some(project) = &project {
            self.peers.touch_project(project).await?;
            inherited.retain(|root| root.project_id != project.id);
        }
        inherited.sort_by(|one, other| one.project_id.cmp(&other.project_id));
        inherited.dedup_by(|one, other| one.project_id == other.project_id);
        let wants_worktree = request.wants_worktree && request.rehomes;
        if wants_worktree && project.is_none() {
            return Err(byleave_domain::Error::Invalid(
                "only a run in a project can have a worktree".into(),
            ));
        }
        Ok(Ok(RunStart {
            wants_worktree,
            owner: self.caller.owner.clone(),
            topic: project.is_none(),
            scratch: project.is_none() && request.topic && request.rehomes,
            project_name: project.as_ref().map(|it| it.name.clone()).unwrap_or_default(),
            bound_project_id: project.map(|project| project.id).unwrap_or_default(),
            machine: Some(machine),
            dir,
            title: texts::title(&request.prompt),
            repository,
            inherited,
            worktree_facts,
        }))
    }

    /// `current` with its run bound, if its repository has been registered since it started. A
    /// registry that fails or is slow holds up no call.
    pub(super) async fn follow_registration(
        &self,
        current: &SessionContext,
    ) -> Option<Box<SessionContext>> {
        unregistered::checkout(&current.run)?;
        // Boxed, so that the future of every other tool call stays small.
        Box::pin(self.bind_if_registered(current)).await.map(Box::new)
    }

    async fn bind_if_registered(&self, current: &SessionContext) -> Option<SessionContext> {
        let bind = timeout(REGISTRY_TIME, unregistered::follow(&self.peers, &current.run)).await;
        let run = match self.peers.append(&current.run, vec![bind.ok()?.ok()??]).await {
            Ok(run) => self.caller.permit(run).ok()?,
            // An answer may have bound it meanwhile.
            Err(_) => self.session(&current.session.id).await.ok()?.run,
        };
        Some(SessionContext { run, session: current.session.clone() })
    }

    /// Where `cwd` is. A host that is already running is not refused for a directory that is gone:
    /// it is in the project that held the directory, or nowhere.
    async fn locate_start(
        &self,
        origin: Origin,
        machine: &Machine,
        request: &StartSessionRequest,
    ) -> Result<LocatePathResponse> {
        let locate = async |path| self.peers.locate(&machine.id, path, request.facts.clone()).await;
        match locate(&request.cwd).await {
            // With a project named, the directory only adds denies.
            Err(error)
                if error.is_bad_path()
                    && (origin == Origin::Hook || !request.project.is_empty()) => {}
            found => return found,
        }
        let above = Path::new(&request.cwd).ancestors().skip(1).take(LEVELS_UP);
        for path in Vec::from_iter(above.filter_map(Path::to_str)) {
            match locate(path).await {
                Err(error) if error.is_bad_path() => {}
                Ok(found) if found.project.is_none() && found.need_facts.is_none() => break,
                found => return found,
            }
        }
        Ok(LocatePathResponse::default())
    }

    /// The directory of a run outside every project: the top of its work tree, if it has one.
    async fn top_of(
        &self,
        found: &LocatePathResponse,
        machine: &Machine,
        sent: Option<Facts>,
    ) -> Result<Result<String, NeedFacts>> {
        if found.repository.is_empty() || found.repository == found.path {
            return Ok(Ok(found.path.clone()));
        }
        let mut facts = self.disk.trusted(&machine.id, sent);
        let is_home = |fact: &&PathFact| fact.path == machine.home;
        if machine.home.starts_with('/') && !facts.paths.iter().any(|fact| is_home(&fact)) {
            let need = NeedFacts { paths: vec![machine.home.clone()], ..NeedFacts::default() };
            facts = match self.disk.learn(&machine.id, need, facts).await? {
                Ok(facts) => facts,
                Err(need) => return Ok(Err(need)),
            };
        }
        let home = facts.paths.iter().find(is_home).map_or("", |fact| &fact.resolved);
        let is_project = git::may_be_project(&found.repository, home);
        Ok(Ok(if is_project { &found.repository } else { &found.path }.clone()))
    }
}

/// Every project whose denies hold in a directory.
pub(super) fn projects_at(found: &LocatePathResponse) -> Vec<ProjectRoot> {
    let holder = found.project.as_ref().map(|project| ProjectRoot {
        project_id: project.id.clone(),
        dir: found.checkout_path.clone(),
    });
    found.inherited.iter().cloned().chain(holder).collect()
}
