//! The gRPC surface of the registry.

use tonic::{Request, Response};

use byleave_proto::v1::{registry_service_server::RegistryService, *};
use byleave_runtime::{Caller, Error, Reply, Result, facts::Disk, ids};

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
        let is_clone =
            directory.repository.as_ref().is_some_and(|found| found.root == directory.path);
        if is_clone && let Some(declared) = self.store.declaring(directory.remotes()).await? {
            caller.require(&declared.id)?;
            match self
                .store
                .change(&declared.id, |project| project::attach(project, checkout))
                .await
            {
                // It was registered by itself before the remote was declared, and stays so.
                Err(Error::Conflict(_)) => {}
                attached => return Ok((attached?, true)),
            }
        }
        caller.require("")?;
        let key = ids::digest(&[&caller.owner, &ids::request_id_or_new(request_id)]);
        self.store.register(project::new(directory, name, caller)?, &key).await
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
        if holder.is_none() {
            let declared = self.store.declaring(directory.remotes()).await?;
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
        Ok(LocatePathResponse {
            project,
            checkout_path: checkout_path.unwrap_or_default(),
            ..found
        })
    }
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
        self.reachable(&caller, &request.project).await?;
        let mut reply = AttachCheckoutResponse::default();
        match Directory::find(&self.disk, &request.machine, &request.path, request.facts).await? {
            Ok(directory) => {
                let checkout = project::checkout(&directory, &caller);
                let attach = |project: &mut Project| project::attach(project, checkout);
                reply.project = Some(self.store.change(&request.project, attach).await?);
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
        self.reachable(&caller, &request.project).await?;
        let mut reply = MoveCheckoutResponse::default();
        match Directory::find(&self.disk, &request.machine, &request.path, request.facts).await? {
            Ok(directory) => {
                let to = project::checkout(&directory, &caller);
                let relocate = |project: &mut Project| {
                    project::relocate(project, &request.from_path, to, &caller)
                };
                reply.project = Some(self.store.change(&request.project, relocate).await?);
            }
            Err(need) => reply.need_facts = Some(need),
        }
        Ok(Response::new(reply))
    }

    async fn remove_project(
        &self,
        request: Request<RemoveProjectRequest>,
    ) -> Reply<RemoveProjectResponse> {
        let (caller, request) = Caller::of(request)?;
        let mut project = self.reachable(&caller, &request.project).await?;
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
            project = self.store.change(&project.id, remove).await?;
        }
        Ok(Response::new(RemoveProjectResponse { project: Some(project) }))
    }

    async fn set_remotes(&self, request: Request<SetRemotesRequest>) -> Reply<SetRemotesResponse> {
        let (_, request) = Caller::of(request)?;
        let declare = |project: &mut Project| project::set_remotes(project, &request.remotes);
        let project = self.store.change(&request.project, declare).await?;
        Ok(Response::new(SetRemotesResponse { project: Some(project) }))
    }

    async fn set_accounts(
        &self,
        request: Request<SetAccountsRequest>,
    ) -> Reply<SetAccountsResponse> {
        let (_, request) = Caller::of(request)?;
        let require = |project: &mut Project| project::set_accounts(project, request.accounts);
        let project = self.store.change(&request.project, require).await?;
        Ok(Response::new(SetAccountsResponse { project: Some(project) }))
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
