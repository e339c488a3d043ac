//! The registry's tables.

use std::path::Path;

use prost::Message;

use byleave_proto::v1::{ListProjectsRequest, Project};
use byleave_runtime::{
    Db, Error, Result,
    db::{Order, Page},
    sql, time,
};

const ON_MACHINE: &str =
    "EXISTS (SELECT 1 FROM registry_checkouts WHERE project_id = id AND machine = ?)";

pub struct Store(pub Db);

impl Store {
    /// Stores `project` unless its checkout is taken. Returns the project that has the checkout,
    /// and whether another request put it there.
    pub async fn register(&self, project: Project, request_key: &str) -> Result<(Project, bool)> {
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
        let claim = sql!(
            "INSERT INTO registry_checkouts (machine, path, project_id) VALUES (?, ?, ?)
             ON CONFLICT DO NOTHING",
            &checkout.machine,
            &checkout.path,
            &project.id,
        );
        if tx.execute(claim).await? == 1 {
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

    /// The project with this id, or the only one with this name.
    pub async fn find(&self, id_or_name: &str) -> Result<Project> {
        let mut db = self.0.read().await?;
        let by_id = sql!("SELECT body FROM registry_projects WHERE id = ?", id_or_name);
        if let Some(project) = db.message(by_id).await? {
            return Ok(project);
        }
        let by_name =
            sql!("SELECT body FROM registry_projects WHERE name = ? LIMIT 10", id_or_name);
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

    /// One page, and the number of projects on all pages.
    pub async fn list(&self, request: &ListProjectsRequest) -> Result<(Page<Project>, i64)> {
        let mut db = self.0.read().await?;
        let select = sql!("SELECT position, id, body FROM registry_projects WHERE TRUE")
            .filter(ON_MACHINE, &request.machine);
        let page =
            db.page(select, Order::Descending, request.page_size, &request.page_token).await?;
        let count = sql!("SELECT COUNT(*) FROM registry_projects WHERE TRUE")
            .filter(ON_MACHINE, &request.machine);
        Ok((page, db.number(count).await?))
    }

    pub async fn touch(&self, id: &str) -> Result<()> {
        let touch = sql!("UPDATE registry_projects SET position = ? WHERE id = ?", time::now(), id);
        self.0.execute(touch).await.map(drop)
    }
}
