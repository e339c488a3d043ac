//! The gRPC surface of the registry.

use tonic::{Request, Response};

use byleave_proto::v1::{registry_service_server::RegistryService, *};
use byleave_runtime::{Caller, Error, Reply, facts::Disk, ids};

use crate::{directory::Directory, project, store::Store};

pub struct Registry {
    pub store: Store,
    pub disk: Disk,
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
                let key =
                    ids::digest(&[&caller.owner, &ids::request_id_or_new(&request.request_id)]);
                let project = project::new(&directory, &request.name, &caller)?;
                let (project, already_existed) = self.store.register(project, &key).await?;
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
        let (_, request) = Caller::of(request)?;
        let project = self.store.find(&request.project).await?;
        Ok(Response::new(GetProjectResponse { project: Some(project) }))
    }

    async fn list_projects(
        &self,
        request: Request<ListProjectsRequest>,
    ) -> Reply<ListProjectsResponse> {
        let (_, request) = Caller::of(request)?;
        let (page, total) = self.store.list(&request).await?;
        Ok(Response::new(ListProjectsResponse {
            projects: page.items,
            next_page_token: page.next_token,
            total: u32::try_from(total).unwrap_or(u32::MAX),
        }))
    }

    async fn locate_path(&self, request: Request<LocatePathRequest>) -> Reply<LocatePathResponse> {
        let (_, request) = Caller::of(request)?;
        let found = Directory::find(&self.disk, &request.machine, &request.path, request.facts);
        Ok(Response::new(match found.await? {
            Ok(Directory { machine, path, facts }) => {
                let (checkout_path, project) = self.store.holding(&machine, &path).await?.unzip();
                LocatePathResponse {
                    path,
                    project,
                    checkout_path: checkout_path.unwrap_or_default(),
                    facts: Some(facts),
                    need_facts: None,
                }
            }
            Err(need) => LocatePathResponse { need_facts: Some(need), ..Default::default() },
        }))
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
