//! The gRPC surface of the registry.

use tonic::{Request, Response};

use byleave_db::Trail;
use byleave_domain::{Caller, Error, MachineId, Owner};
use byleave_proto::v1::{registry_service_server::RegistryService, *};
use byleave_rpc::Reply;

use crate::{
    directory::Directory,
    project,
    registry::{Registry, not_a_clone},
};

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
        let project = self.store.get(&caller, &request.project).await?;
        Ok(Response::new(GetProjectResponse { project: Some(project.into_inner()) }))
    }

    async fn list_projects(
        &self,
        request: Request<ListProjectsRequest>,
    ) -> Reply<ListProjectsResponse> {
        let (caller, request) = Caller::of(request)?;
        let (page, total) = self.store.list(&request, &caller.project_visibility()).await?;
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
        let known = self.store.get(&caller, &request.project).await?;
        let mut reply = AttachCheckoutResponse::default();
        match Directory::find(&self.disk, &request.machine, &request.path, request.facts).await? {
            Ok(directory) => {
                self.claim_for_checkouts(&caller, &directory.machine).await?;
                if caller.role < Role::Admin && !project::declares(&known, &directory) {
                    return Err(not_a_clone(&known, &directory).into());
                }
                let checkout = project::checkout(&directory, &caller);
                let attach = |project: &mut Project| project::attach(project, checkout);
                reply.project = Some(self.store.change(&known, &caller, attach).await?);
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
        let project = self.store.get(&caller, &request.project).await?;
        if caller.role == Role::Admin {
            let one = request.checkout.clone().unwrap_or_default();
            let machine = request.checkout.as_ref().map(|one| self.disk.machine_id(&one.machine));
            let machine = machine.transpose()?.unwrap_or_default();
            let was_former = self.store.drop_denies(&project, &caller, &machine, &one.path).await?;
            let is_current = |known: &Checkout| known.machine == machine && known.path == one.path;
            if was_former && !one.path.is_empty() && !project.checkouts.iter().any(is_current) {
                return Ok(Response::new(RemoveProjectResponse {
                    project: Some(project.into_inner()),
                }));
            }
        }
        let project = if project.removed_at.is_none() {
            let remove = |project: &mut Project| match &request.checkout {
                Some(one) => project::detach(
                    project,
                    &self.disk.machine_id(&one.machine)?,
                    &one.path,
                    &caller,
                ),
                None => project::remove(project, &caller),
            };
            self.store.change(&project, &caller, remove).await?
        } else {
            project.into_inner()
        };
        Ok(Response::new(RemoveProjectResponse { project: Some(project) }))
    }

    async fn set_remotes(&self, request: Request<SetRemotesRequest>) -> Reply<SetRemotesResponse> {
        let (caller, request) = Caller::of(request)?;
        let declare = |project: &mut Project| project::set_remotes(project, &request.remotes);
        let project = self.store.get(&caller, &request.project).await?;
        let project = self.store.change(&project, &caller, declare).await?;
        Ok(Response::new(SetRemotesResponse { project: Some(project) }))
    }

    async fn set_accounts(
        &self,
        request: Request<SetAccountsRequest>,
    ) -> Reply<SetAccountsResponse> {
        let (caller, request) = Caller::of(request)?;
        let require = |project: &mut Project| project::set_accounts(project, request.accounts);
        let project = self.store.get(&caller, &request.project).await?;
        let project = self.store.change(&project, &caller, require).await?;
        Ok(Response::new(SetAccountsResponse { project: Some(project) }))
    }

    async fn read_registry_audit(
        &self,
        request: Request<ReadRegistryAuditRequest>,
    ) -> Reply<ReadRegistryAuditResponse> {
        let (_, request) = Caller::of(request)?;
        let page = self.store.0.read_audit(Trail::Registry, request.query).await?;
        Ok(Response::new(ReadRegistryAuditResponse { page: Some(page) }))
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
        let (caller, request) = Caller::of(request)?;
        let machines = self
            .release(&caller, MachineId::optional(request.machine), Owner::optional(request.owner))
            .await?;
        Ok(Response::new(ReleaseMachinesResponse { machines }))
    }

    async fn touch_project(
        &self,
        request: Request<TouchProjectRequest>,
    ) -> Reply<TouchProjectResponse> {
        let (_, request) = Caller::of(request)?;
        self.store.touch(&request.project_id.try_into()?).await?;
        Ok(Response::new(TouchProjectResponse {}))
    }
}
