//! The gRPC surface of the registry.

use tonic::{Request, Response};

use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Error, Result, ids};
use byleave_proto::v1::{registry_service_server::RegistryService, *};
use byleave_rpc::Reply;

use crate::{directory::Directory, project, store::Store};

pub struct Registry {
    pub store: Store,
    pub disk: Disk,
}

impl Registry {
    /// The project with this id or name. One that the caller's token does not reach reads as missing.
    async fn reachable(&self, caller: &Caller, id_or_name: &str) -> Result<Project> {
        let project =
            Some(self.store.find(id_or_name).await?).filter(|project| caller.reaches(&project.id));
        project.ok_or_else(|| Error::not_found("project", id_or_name))
    }

    /// The project of `directory`, and whether there was one before this request.
    async fn register(
        &self,
        directory: &Directory,
        name: &str,
        request_id: &str,
        caller: &Caller,
    ) -> Result<(Project, bool)> {
        let checkout = project::checkout(directory, caller);
        self.claim_for_checkouts(caller, &directory.machine).await?;
        let declared = self.store.declaring(directory.remotes()).await?;
        if let Some((declared, repository)) = declared.zip(directory.repository.as_ref()) {
            // A folder of a clone becomes a project by itself, but stays under the clone's denies.
            if repository.root != directory.path {
                if !declared.checkouts.iter().any(|known| {
                    known.machine == directory.machine && known.path == repository.main
                }) {
                    self.store
                        .keep_denies(&directory.machine, &repository.main, &declared.id)
                        .await?;
                }
                return self.register_new(directory, name, request_id, caller).await;
            }
            caller.require(&declared.id)?;
            match self
                .store
                .change(&declared.id, caller, |project| project::attach(project, checkout))
                .await
            {
                // It was registered by itself before the remote was declared, and stays so.
                Err(Error::Conflict(_)) => {}
                attached => return Ok((attached?, true)),
            }
        }
        self.register_new(directory, name, request_id, caller).await
    }

    async fn register_new(
        &self,
        directory: &Directory,
        name: &str,
        request_id: &str,
        caller: &Caller,
    ) -> Result<(Project, bool)> {
        caller.require("")?;
        let key = ids::digest(&[&caller.owner, &ids::request_id_or_new(request_id)?]);
        self.store.register(project::new(directory, name, caller)?, &key).await
    }

    async fn relocate(
        &self,
        caller: &Caller,
        request: MoveCheckoutRequest,
    ) -> Result<Result<Project, NeedFacts>> {
        let known = self.reachable(caller, &request.project).await?;
        let find =
            |path| Directory::find(&self.disk, &request.machine, path, request.facts.clone());
        let directory = match find(&request.path).await? {
            Ok(directory) => directory,
            Err(need) => return Ok(Err(need)),
        };
        self.claim_for_checkouts(caller, &directory.machine).await?;
        let to = project::checkout(&directory, caller);
        let relocate = |project: &mut Project| {
            project::relocate(project, &request.from_path, to.clone(), caller)
        };
        let mut moved = known.clone();
        relocate(&mut moved)?;
        let left = known.checkouts.iter().find(|checkout| !moved.checkouts.contains(checkout));
        if let Some(left) =
            left.filter(|_| caller.role < Role::Admin && !project::declares(&known, &directory))
        {
            match find(&left.path).await {
                Err(Error::BadPath(_)) => {}
                // A link in its place leads to where it went.
                Ok(Ok(old)) if old.path == directory.path => {}
                Ok(Ok(_)) => return Err(not_a_clone(&known, &directory)),
                Ok(Err(need)) => return Ok(Err(need)),
                Err(error) => return Err(error),
            }
        }
        self.store.change(&known.id, caller, relocate).await.map(Ok)
    }

    async fn locate(&self, directory: Directory) -> Result<LocatePathResponse> {
        let Directory { machine, path, repository, .. } = &directory;
        let mut found = LocatePathResponse {
            path: path.clone(),
            facts: Some(directory.facts()),
            repository: repository.as_ref().map(|found| found.root.clone()).unwrap_or_default(),
            registers_as: directory.identity(),
            ..Default::default()
        };
        let mut holder = (self.store.holding(machine, &found.registers_as).await?)
            .map(|(checkout, project)| (directory.counterpart(checkout), project));
        if holder.is_none() && found.registers_as != *path {
            holder = self.store.holding(machine, path).await?;
        }
        let declared = self.store.declaring(directory.remotes()).await?;
        let mut around = self.store.around(machine, &found.registers_as).await?;
        around.iter_mut().for_each(|(dir, _)| *dir = directory.counterpart(dir.clone()));
        if found.registers_as != *path {
            around.extend(self.store.around(machine, path).await?);
        }
        around
            .extend(declared.iter().map(|project| (found.repository.clone(), project.id.clone())));
        if holder.is_none() {
            found.by_remote = declared.is_some();
            holder = declared.map(|project| (found.repository.clone(), project));
        }
        // It may belong to a project, whose denies a topic would not have.
        if let (None, Some(root)) = (&holder, &directory.broken_worktree) {
            return Err(Error::Conflict(format!(
                "{root:?} is a git worktree that has lost the link to its repository, so its \
                 project is unknown; run `git worktree repair` on it from the repository, or \
                 delete its `.git` file"
            )));
        }
        let (checkout_path, project) = holder.unzip();
        for (dir, project_id) in around {
            let is_own = project.as_ref().is_some_and(|own| own.id == project_id);
            if !is_own && found.inherited.iter().all(|known| known.project_id != project_id) {
                found.inherited.push(ProjectRoot { project_id, dir });
            }
        }
        Ok(LocatePathResponse {
            project,
            checkout_path: checkout_path.unwrap_or_default(),
            ..found
        })
    }
}

/// A checkout gets its project's allows, so not just any directory may become one.
fn not_a_clone(project: &Project, directory: &Directory) -> Error {
    Error::Forbidden(format!(
        "{:?} is no clone of a remote that project {} declares; ask an admin to attach it, or to \
         run `byleave project remotes`",
        directory.path, project.id
    ))
}

#[tonic::async_trait]
impl RegistryService for Registry {
    async fn register_project(
        &self,
        request: Request<RegisterProjectRequest>,
    ) -> Reply<RegisterProjectResponse> {
        let (caller, request) = Caller::of(request)?;
        let found = Directory::find(&self.disk, &request.machine, &request.path, request.facts);
        Ok(Response::new(match found.await? {
            Ok(directory) if request.must_be_canonical && directory.path != request.path => {
                let moved = format!("{:?} now leads to {:?}", request.path, directory.path);
                return Err(Error::BadPath(moved).into());
            }
            Ok(directory) => {
                let (project, already_existed) =
                    self.register(&directory, &request.name, &request.request_id, &caller).await?;
                RegisterProjectResponse {
                    project: Some(project),
                    already_existed,
                    need_facts: None,
                }
            }
            Err(need) => RegisterProjectResponse { need_facts: Some(need), ..Default::default() },
        }))
    }

    async fn get_project(&self, request: Request<GetProjectRequest>) -> Reply<GetProjectResponse> {
        let (caller, request) = Caller::of(request)?;
        let project = self.reachable(&caller, &request.project).await?;
        Ok(Response::new(GetProjectResponse { project: Some(project) }))
    }

    async fn list_projects(
        &self,
        request: Request<ListProjectsRequest>,
    ) -> Reply<ListProjectsResponse> {
        let (caller, request) = Caller::of(request)?;
        let (page, total) = self.store.list(&request, &caller.projects).await?;
        Ok(Response::new(ListProjectsResponse {
            projects: page.items,
            next_page_token: page.next_token,
            total: u32::try_from(total).unwrap_or(u32::MAX),
        }))
    }

    async fn locate_path(&self, request: Request<LocatePathRequest>) -> Reply<LocatePathResponse> {
        let (caller, request) = Caller::of(request)?;
        let found = Directory::find(&self.disk, &request.machine, &request.path, request.facts);
        Ok(Response::new(match found.await? {
            Ok(directory) => {
                let found = self.locate(directory).await?;
                found.project.iter().try_for_each(|project| caller.require(&project.id))?;
                found
            }
            Err(need) => LocatePathResponse { need_facts: Some(need), ..Default::default() },
        }))
    }

    async fn attach_checkout(
        &self,
        request: Request<AttachCheckoutRequest>,
    ) -> Reply<AttachCheckoutResponse> {
        let (caller, request) = Caller::of(request)?;
        let known = self.reachable(&caller, &request.project).await?;
        let mut reply = AttachCheckoutResponse::default();
        match Directory::find(&self.disk, &request.machine, &request.path, request.facts).await? {
            Ok(directory) => {
                self.claim_for_checkouts(&caller, &directory.machine).await?;
                if caller.role < Role::Admin && !project::declares(&known, &directory) {
                    return Err(not_a_clone(&known, &directory).into());
                }
                let checkout = project::checkout(&directory, &caller);
                let attach = |project: &mut Project| project::attach(project, checkout);
                reply.project = Some(self.store.change(&request.project, &caller, attach).await?);
            }
            Err(need) => reply.need_facts = Some(need),
        }
        Ok(Response::new(reply))
    }

    async fn move_checkout(
        &self,
        request: Request<MoveCheckoutRequest>,
    ) -> Reply<MoveCheckoutResponse> {
        let (caller, request) = Caller::of(request)?;
        Ok(Response::new(match self.relocate(&caller, request).await? {
            Ok(project) => MoveCheckoutResponse { project: Some(project), need_facts: None },
            Err(need) => MoveCheckoutResponse { project: None, need_facts: Some(need) },
        }))
    }

    async fn remove_project(
        &self,
        request: Request<RemoveProjectRequest>,
    ) -> Reply<RemoveProjectResponse> {
        let (caller, request) = Caller::of(request)?;
        let mut project = self.reachable(&caller, &request.project).await?;
        if caller.role == Role::Admin {
            let one = request.checkout.clone().unwrap_or_default();
            let machine = request.checkout.as_ref().map(|one| self.disk.machine_id(&one.machine));
            let machine = machine.transpose()?.unwrap_or_default();
            let was_former = self.store.drop_denies(&project.id, &machine, &one.path).await?;
            let is_current = |known: &Checkout| known.machine == machine && known.path == one.path;
            if was_former && !one.path.is_empty() && !project.checkouts.iter().any(is_current) {
                return Ok(Response::new(RemoveProjectResponse { project: Some(project) }));
            }
        }
        if project.removed_at.is_none() {
            let remove = |project: &mut Project| match &request.checkout {
                Some(one) => project::detach(
                    project,
                    &self.disk.machine_id(&one.machine)?,
                    &one.path,
                    &caller,
                ),
                None => project::remove(project, &caller),
            };
            project = self.store.change(&project.id, &caller, remove).await?;
        }
        Ok(Response::new(RemoveProjectResponse { project: Some(project) }))
    }

    async fn set_remotes(&self, request: Request<SetRemotesRequest>) -> Reply<SetRemotesResponse> {
        let (caller, request) = Caller::of(request)?;
        let declare = |project: &mut Project| project::set_remotes(project, &request.remotes);
        let project = self.store.change(&request.project, &caller, declare).await?;
        Ok(Response::new(SetRemotesResponse { project: Some(project) }))
    }

    async fn set_accounts(
        &self,
        request: Request<SetAccountsRequest>,
    ) -> Reply<SetAccountsResponse> {
        let (caller, request) = Caller::of(request)?;
        let require = |project: &mut Project| project::set_accounts(project, request.accounts);
        let project = self.store.change(&request.project, &caller, require).await?;
        Ok(Response::new(SetAccountsResponse { project: Some(project) }))
    }

    async fn claim_machine(
        &self,
        request: Request<ClaimMachineRequest>,
    ) -> Reply<ClaimMachineResponse> {
        let (caller, request) = Caller::of(request)?;
        self.claim(&caller, &request.machine).await?;
        Ok(Response::new(ClaimMachineResponse {}))
    }

    async fn release_machines(
        &self,
        request: Request<ReleaseMachinesRequest>,
    ) -> Reply<ReleaseMachinesResponse> {
        let (_, request) = Caller::of(request)?;
        let machines = self.release(&request.machine, &request.owner).await?;
        Ok(Response::new(ReleaseMachinesResponse { machines }))
    }

    async fn touch_project(
        &self,
        request: Request<TouchProjectRequest>,
    ) -> Reply<TouchProjectResponse> {
        let (_, request) = Caller::of(request)?;
        self.store.touch(&request.project_id).await?;
        Ok(Response::new(TouchProjectResponse {}))
    }
}
