//! Registers, moves and locates checkouts.

use byleave_disk::Disk;
use byleave_domain::{Caller, Error, Result, ids};
use byleave_proto::v1::*;

use crate::{directory::Directory, project, store::Store};

pub struct Registry {
    pub store: Store,
    pub disk: Disk,
}

impl Registry {
    /// The project of `directory`, and whether there was one before this request.
    pub async fn register(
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
                        .keep_denies(caller, &directory.machine, &repository.main, &declared.id)
                        .await?;
                }
                return self.register_new(directory, name, request_id, caller).await;
            }
            // FORBIDDEN rather than NOT_FOUND, since the caller named a path and not the project.
            caller.require(&declared.id)?;
            let declared = caller.permit(declared)?;
            match self
                .store
                .change(&declared, caller, |project| project::attach(project, checkout))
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
        caller.require_all_projects()?;
        let key = ids::digest(&[&caller.owner, &ids::request_id_or_new(request_id)?]);
        self.store.register(caller, project::new(directory, name, caller)?, &key).await
    }

    pub async fn relocate(
        &self,
        caller: &Caller,
        request: MoveCheckoutRequest,
    ) -> Result<Result<Project, NeedFacts>> {
        let known = self.store.get(caller, &request.project).await?;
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
        self.store.change(&known, caller, relocate).await.map(Ok)
    }

    pub async fn locate(&self, directory: Directory) -> Result<LocatePathResponse> {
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
pub fn not_a_clone(project: &Project, directory: &Directory) -> Error {
    Error::Forbidden(format!(
        "{:?} is no clone of a remote that project {} declares; ask an admin to attach it, or to \
         run `byleave project remotes`",
        directory.path, project.id
    ))
}
