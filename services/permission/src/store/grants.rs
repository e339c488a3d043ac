//! Remembered approvals.

use std::sync::Arc;

use prost::Message;

use byleave_db::{self as db, Cache, Db, Order, Page, Trail, sql};
use byleave_domain::{Caller, CanAnswer, Error, Permit, Result, Stamp, Visibility, time};
use byleave_proto::v1::{AuditKind, Decision, Grant, GrantScope, ListGrantsRequest};

use crate::audit;

/// The topic that a new or a revoked grant wakes.
const CHANGED: &str = "grants";

/// The table of grants.
pub struct Grants {
    /// Its database, whose clock decides when a grant ends.
    pub db: Db,
    /// By owner, run and project. A replica must see another's grant at once, so only SQLite caches.
    in_use: Cache<Arc<[Grant]>>,
}

impl Grants {
    /// The grants in `db`.
    pub fn new(db: Db) -> Self {
        Self { db, in_use: Cache::new(db::IDLE_LIFE) }
    }

    /// Stores the grants that are not stored yet, which came with the answer to `approved`.
    pub async fn add(&self, grants: &[Grant], approved: &Decision) -> Result<()> {
        let mut tx = self.db.write().await?;
        for grant in grants {
            let reach = if grant.scope() == GrantScope::Project {
                &grant.project_id
            } else {
                &grant.run_id
            };
            let added = tx.execute(sql!(
                "INSERT INTO permission_grants (id, owner, run_id, project_id, reach, ends_at, position, body)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                &grant.id,
                &grant.owner,
                &grant.run_id,
                &grant.project_id,
                reach,
                end(grant),
                time::micros(grant.created_at),
                grant.encode_to_vec(),
            ))
            .await?;
            if added > 0 {
                tx.audit(Trail::Permission, audit::grant_created(grant, approved)).await?;
            }
        }
        tx.wake(CHANGED);
        tx.commit().await
    }

    /// The grants that apply to a call under `stamp` at this moment.
    pub async fn applying_to(&self, stamp: &Stamp) -> Result<Vec<Grant>> {
        let columns = [stamp.owner.as_deref(), stamp.run.as_deref(), stamp.project.as_deref()];
        let [owner, run_id, bound_project_id] = columns.map(Option::unwrap_or_default);
        let (key, now) = (format!("{owner}\0{run_id}\0{bound_project_id}"), self.db.now().await?);
        if let Some(known) = self.in_use.get(&key) {
            return Ok(known.iter().filter(|grant| end(grant) > now).cloned().collect());
        }
        let select = sql!(
            "SELECT body FROM permission_grants WHERE owner = ? AND reach IN (?, ?) AND ends_at > ?
             ORDER BY position, id",
            owner,
            run_id,
            bound_project_id,
            now,
        );
        let changes = self.db.is_sqlite().then(|| self.db.subscribe(CHANGED));
        let grants: Vec<Grant> = self.db.read().await?.messages(select).await?;
        if let Some(changes) = changes {
            self.in_use.put(&key, changes, grants.as_slice().into());
        }
        Ok(grants)
    }

    /// A page of the grants in force, newest first.
    pub async fn list(
        &self,
        visibility: &Visibility,
        request: &ListGrantsRequest,
    ) -> Result<Page<Grant>> {
        let now = self.db.now().await?;
        let select =
            sql!("SELECT position, id, body FROM permission_grants WHERE ends_at > ?", now)
                .seen_by(visibility)
                .filter("run_id = ?", &request.run_id)
                .filter("project_id = ?", &request.project_id);
        let mut db = self.db.read().await?;
        db.page(select, Order::Descending, request.page_size, &request.page_token).await
    }

    /// Deletes the grants that reach only this run.
    pub async fn forget(&self, run_id: &str) -> Result<()> {
        let own = "FROM permission_grants WHERE run_id = ? AND reach = run_id";
        let count = sql!("SELECT COUNT(*)").push(own, [run_id.into()]);
        // Most runs have none, and a purge costs three checkpoints.
        if self.db.read().await?.number(count).await? > 0 {
            self.db.purge_and_wake([sql!("DELETE").push(own, [run_id.into()])], &[CHANGED]).await?;
        }
        Ok(())
    }

    /// The grant with this id, in force or not.
    pub async fn get(&self, id: &str) -> Result<Grant> {
        let select = sql!("SELECT body FROM permission_grants WHERE id = ?", id);
        self.db.read().await?.message(select).await?.ok_or_else(|| Error::not_found("grant", id))
    }

    /// Ends a grant now.
    pub async fn revoke(&self, by: &Caller, grant: Permit<CanAnswer, Grant>) -> Result<Grant> {
        let grant = grant.into_inner();
        let mut tx = self.db.write().await?;
        let end = "UPDATE permission_grants SET ends_at = 0 WHERE id = ? AND ends_at <> 0";
        if tx.execute(sql!(end, &grant.id)).await? > 0 {
            tx.audit(Trail::Permission, audit::of_grant(by, AuditKind::GrantRevoked, &grant))
                .await?;
        }
        tx.wake(CHANGED);
        tx.commit().await.map(|()| grant)
    }
}

fn end(grant: &Grant) -> time::Micros {
    grant.expires_at.map_or(time::Micros::MAX, |at| time::micros(Some(at)))
}
