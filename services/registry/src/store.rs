//! The registry's tables.

use std::{collections::BTreeSet, path::Path};

use prost::Message;

use byleave_db::{AuditRecord, Db, Order, Page, Sql, Trail, Transaction, sql};
use byleave_domain::{Caller, CanSee, Error, Permit, ProjectId, Result, Visibility, time};
use byleave_proto::v1::{AuditKind, ListProjectsRequest, Project, Role};

use crate::audit;

const ON_MACHINE: &str =
    "EXISTS (SELECT 1 FROM registry_checkouts WHERE project_id = id AND machine = ?)";

pub struct Store(pub Db);

impl Store {
    /// Stores `project` unless its checkout is taken. Returns the project that has the checkout,
    /// and whether another request put it there.
    pub async fn register(
        &self,
        caller: &Caller,
        project: Project,
        request_key: &str,
    ) -> Result<(Project, bool)> {
        let checkout = project.checkouts.first().ok_or_else(|| Error::missing("checkouts"))?;
        let mut tx = self.0.write().await?;
        tx.execute(sql!(
            "INSERT INTO registry_projects (id, name, position, request_key, body)
             VALUES (?, ?, ?, ?, ?)",
            &project.id,
            &project.name,
            time::now(),
            request_key,
            project.encode_to_vec(),
        ))
        .await?;
        if tx.execute(claim(&checkout.machine, &checkout.path, &project.id)).await? == 1 {
            record(&mut tx, caller, &Project::default(), &project).await?;
            tx.commit().await?;
            return Ok((project, false));
        }
        let holder = sql!(
            "SELECT request_key, body FROM registry_checkouts JOIN registry_projects
             ON id = project_id WHERE machine = ? AND path = ?",
            &checkout.machine,
            &checkout.path,
        );
        let holder = tx.rows::<(String, Vec<u8>)>(holder).await?.pop();
        let (key, body) = holder.ok_or_else(|| Error::not_found("checkout", &checkout.path))?;
        Ok((Project::decode(body.as_slice())?, key != request_key))
    }

    /// Changes a project that has not been removed, and returns the result. Who may make which
    /// change is checked in [`crate::project`], under the row's lock.
    pub async fn change(
        &self,
        project: &Permit<CanSee, Project>,
        caller: &Caller,
        change: impl FnOnce(&mut Project) -> Result<()>,
    ) -> Result<Project> {
        let id = project.id.clone();
        let mut tx = self.0.write().await?;
        let lock = sql!(
            "UPDATE registry_projects SET name = name WHERE id = ? AND removed = 0 RETURNING body",
            &id
        );
        let before: Option<Project> = tx.message(lock).await?;
        let before =
            before.ok_or_else(|| Error::Conflict(format!("project {id} has been removed")))?;
        let mut project = before.clone();
        change(&mut project)?;
        reindex(&mut tx, &before, &project, caller).await?;
        let removed = i64::from(project.removed_at.is_some());
        tx.execute(sql!(
            "UPDATE registry_projects SET body = ?, removed = ? WHERE id = ?",
            project.encode_to_vec(),
            removed,
            &id
        ))
        .await?;
        record(&mut tx, caller, &before, &project).await?;
        tx.commit().await.map(|()| project)
    }

    /// The project that declares the first of `remotes` that any does.
    pub async fn declaring(&self, remotes: &[String]) -> Result<Option<Project>> {
        let mut db = self.0.read().await?;
        for remote in remotes.iter().take(20) {
            let select = sql!(
                "SELECT body FROM registry_remotes JOIN registry_projects ON id = project_id
                 WHERE remote = ?",
                remote,
            );
            if let Some(project) = db.message(select).await? {
                return Ok(Some(project));
            }
        }
        Ok(None)
    }

    /// The project with this id, or the only one with this name, if the caller's token reaches it.
    pub async fn get(&self, caller: &Caller, id_or_name: &str) -> Result<Permit<CanSee, Project>> {
        caller
            .see(self.find(id_or_name).await?)
            .ok_or_else(|| Error::not_found("project", id_or_name))
    }

    async fn find(&self, id_or_name: &str) -> Result<Project> {
        let mut db = self.0.read().await?;
        let by_id = sql!("SELECT body FROM registry_projects WHERE id = ?", id_or_name);
        if let Some(project) = db.message(by_id).await? {
            return Ok(project);
        }
        let by_name = sql!(
            "SELECT body FROM registry_projects WHERE name = ? AND removed = 0 LIMIT 10",
            id_or_name
        );
        let mut named: Vec<Project> = db.messages(by_name).await?;
        if named.len() > 1 {
            let ids: Vec<_> = named.into_iter().map(|project| project.id).collect();
            let ids = ids.join(", ");
            return Err(Error::Invalid(format!(
                "several projects are named {id_or_name:?}; use one of the ids {ids}"
            )));
        }
        named.pop().ok_or_else(|| Error::not_found("project", id_or_name))
    }

    /// The innermost checkout that holds `path`, and its project.
    pub async fn holding(&self, machine: &str, path: &str) -> Result<Option<(String, Project)>> {
        let mut select = sql!(
            "SELECT path, body FROM registry_checkouts JOIN registry_projects ON id = project_id
             WHERE machine = ? AND path IN (?",
            machine,
            path,
        );
        for ancestor in Path::new(path).ancestors().skip(1).filter_map(Path::to_str) {
            select = select.push(", ?", [ancestor.into()]);
        }
        let select = select.push(") ORDER BY LENGTH(path) DESC LIMIT 1", []);
        let row = self.0.read().await?.rows::<(String, Vec<u8>)>(select).await?.pop();
        row.map(|(path, body)| Ok((path, Project::decode(body.as_slice())?))).transpose()
    }

    /// Each checkout and former checkout that holds `path`, with its project's id, outermost first.
    pub async fn around(&self, machine: &str, path: &str) -> Result<Vec<(String, String)>> {
        let above = || Path::new(path).ancestors().filter_map(Path::to_str);
        let select = sql!("SELECT path, project_id FROM registry_checkouts WHERE machine = ? AND path IN", machine)
            .list(above())
            .push(
                "UNION SELECT path, project_id FROM registry_former_checkouts WHERE machine = ? AND path IN",
                [machine.into()],
            )
            .list(above());
        self.0.read().await?.rows(select.push("ORDER BY 1, 2", [])).await
    }

    /// Keeps a project's denies in force in a directory that is not one of its checkouts.
    pub async fn keep_denies(
        &self,
        by: &Caller,
        machine: &str,
        path: &str,
        project_id: &str,
    ) -> Result<()> {
        let mut tx = self.0.write().await?;
        if tx.execute(keep_denies(machine, path, project_id)).await? > 0 {
            let record = AuditRecord::new(by, AuditKind::ProjectChanged, project_id);
            tx.audit(Trail::Registry, record.with("denies_kept_in", audit::place(machine, path)))
                .await?;
        }
        tx.commit().await
    }

    /// Undoes `keep_denies` for one directory, or for all if `path` is empty. True if any existed.
    pub async fn drop_denies(
        &self,
        project: &Permit<CanSee, Project>,
        by: &Caller,
        machine: &str,
        path: &str,
    ) -> Result<bool> {
        let delete =
            sql!("DELETE FROM registry_former_checkouts WHERE project_id = ?", &project.id);
        let delete = delete.filter("machine = ?", machine).filter("path = ?", path);
        let mut tx = self.0.write().await?;
        let dropped: Vec<(String, String)> =
            tx.rows(delete.push("RETURNING machine, path", [])).await?;
        if dropped.is_empty() {
            return Ok(false);
        }
        let places =
            Vec::from_iter(dropped.iter().map(|(machine, path)| audit::place(machine, path)));
        let record = AuditRecord::new(by, AuditKind::ProjectChanged, &project.id)
            .with("name", &project.name)
            .with("denies_dropped_in", places.join(", "));
        tx.audit(Trail::Registry, record).await?;
        tx.commit().await.map(|()| true)
    }

    /// One page, and the number of projects on all pages.
    pub async fn list(
        &self,
        request: &ListProjectsRequest,
        visibility: &Visibility,
    ) -> Result<(Page<Project>, i64)> {
        let limited = |select: Sql| {
            let select = select.filter(ON_MACHINE, &request.machine);
            match visibility.projects() {
                Some(ids) => select.push("AND id IN", []).list(ids),
                None => select,
            }
        };
        let mut db = self.0.read().await?;
        let select =
            limited(sql!("SELECT position, id, body FROM registry_projects WHERE removed = 0"));
        let page =
            db.page(select, Order::Descending, request.page_size, &request.page_token).await?;
        let count = limited(sql!("SELECT COUNT(*) FROM registry_projects WHERE removed = 0"));
        Ok((page, db.number(count).await?))
    }

    pub async fn touch(&self, id: &ProjectId) -> Result<()> {
        let touch = sql!("UPDATE registry_projects SET position = ? WHERE id = ?", time::now(), id);
        self.0.execute(touch).await.map(drop)
    }
}

async fn record(
    tx: &mut Transaction,
    by: &Caller,
    before: &Project,
    after: &Project,
) -> Result<()> {
    match audit::difference(by, before, after) {
        Some(record) => tx.audit(Trail::Registry, record).await,
        None => Ok(()),
    }
}

/// Brings the rows by which a project is found into line with a change to it.
async fn reindex(
    tx: &mut Transaction,
    before: &Project,
    after: &Project,
    caller: &Caller,
) -> Result<()> {
    let places = |project: &Project| -> BTreeSet<_> {
        project.checkouts.iter().map(|one| (one.machine.clone(), one.path.clone())).collect()
    };
    let (old, new) = (places(before), places(after));
    for (machine, path) in old.difference(&new) {
        tx.execute(sql!(
            "DELETE FROM registry_checkouts WHERE machine = ? AND path = ?",
            machine,
            path
        ))
        .await?;
        if caller.role < Role::Admin {
            tx.execute(keep_denies(machine, path, &after.id)).await?;
        }
    }
    let taken = |what: &str| {
        Error::Conflict(format!("{what} belongs to another project; remove it there first"))
    };
    for (machine, path) in new.difference(&old) {
        if tx.execute(claim(machine, path, &after.id)).await? == 0 {
            return Err(taken(path));
        }
    }
    tx.execute(sql!("DELETE FROM registry_remotes WHERE project_id = ?", &after.id)).await?;
    for remote in &after.remotes {
        let insert = sql!(
            "INSERT INTO registry_remotes (remote, project_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
            remote,
            &after.id
        );
        if tx.execute(insert).await? == 0 {
            return Err(taken(remote));
        }
    }
    Ok(())
}

fn keep_denies(machine: &str, path: &str, project_id: &str) -> Sql {
    sql!(
        "INSERT INTO registry_former_checkouts (machine, path, project_id) VALUES (?, ?, ?)
         ON CONFLICT DO NOTHING",
        machine,
        path,
        project_id,
    )
}

fn claim(machine: &str, path: &str, project_id: &str) -> Sql {
    sql!(
        "INSERT INTO registry_checkouts (machine, path, project_id) VALUES (?, ?, ?)
         ON CONFLICT DO NOTHING",
        machine,
        path,
        project_id,
    )
}
