//! Remembered approvals.

use prost::Message;

use byleave_proto::v1::{Grant, GrantScope, ListGrantsRequest, Stamp};
use byleave_runtime::{
    Caller, Db, Error, Result, Sight,
    db::{Order, Page},
    sql, time,
};

pub struct Grants(pub Db);

impl Grants {
    /// Stores the grants that are not stored yet.
    pub async fn add(&self, grants: &[Grant]) -> Result<()> {
        let mut tx = self.0.write().await?;
        for grant in grants {
            let reach = if grant.scope() == GrantScope::Project {
                &grant.project_id
            } else {
                &grant.run_id
            };
            tx.execute(sql!(
                "INSERT INTO permission_grants (id, owner, run_id, project_id, reach, ends_at, position, body)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                &grant.id,
                &grant.owner,
                &grant.run_id,
                &grant.project_id,
                reach,
                grant.expires_at.map_or(i64::MAX, |at| time::micros(Some(at))),
                time::micros(grant.created_at),
                grant.encode_to_vec(),
            ))
            .await?;
        }
        tx.commit().await
    }

    /// The grants that apply to a call under `stamp` at this moment.
    pub async fn reaching(&self, stamp: &Stamp) -> Result<Vec<Grant>> {
        let select = sql!(
            "SELECT body FROM permission_grants WHERE owner = ? AND reach IN (?, ?) AND ends_at > ?
             ORDER BY position, id",
            &stamp.owner,
            &stamp.run_id,
            &stamp.bound_project_id,
            self.0.now().await?,
        );
        self.0.read().await?.messages(select).await
    }

    pub async fn list(&self, sight: &Sight, request: &ListGrantsRequest) -> Result<Page<Grant>> {
        let now = self.0.now().await?;
        let select =
            sql!("SELECT position, id, body FROM permission_grants WHERE ends_at > ?", now)
                .seen_by(sight)
                .filter("run_id = ?", &request.run_id)
                .filter("project_id = ?", &request.project_id);
        let mut db = self.0.read().await?;
        db.page(select, Order::Descending, request.page_size, &request.page_token).await
    }

    pub async fn revoke(&self, caller: &Caller, id: &str) -> Result<Grant> {
        let select = sql!("SELECT body FROM permission_grants WHERE id = ?", id);
        let grant = self.0.read().await?.message::<Grant>(select).await?;
        let grant = grant.filter(|grant| caller.may_see(&grant.owner, &grant.project_id));
        let grant = grant.ok_or_else(|| Error::not_found("grant", id))?;
        self.0.execute(sql!("UPDATE permission_grants SET ends_at = 0 WHERE id = ?", id)).await?;
        Ok(grant)
    }
}
