//! Stored policies, each version kept, and the compiled form of those in force.

use std::sync::Arc;

use prost::Message;
use tokio::sync::Mutex;

use byleave_policy::{Layer, PolicyFile};
use byleave_proto::v1::{Policy, SetPolicyRequest};
use byleave_runtime::{Caller, Db, Error, Result, db::Connection, ids, sql, time};

const SCOPE: &str = "default";

pub struct Policies {
    db: Db,
    /// The rules as of a revision, compiled once.
    compiled: Mutex<Option<(i64, Arc<byleave_policy::Policy>)>>,
}

impl Policies {
    pub fn new(db: Db) -> Self {
        Self { db, compiled: Mutex::default() }
    }

    pub async fn set(&self, caller: &Caller, request: SetPolicyRequest) -> Result<Policy> {
        parse(&request.text)?;
        let request_id = ids::request_id_or_new(&request.request_id);
        let key = ids::digest(&[&caller.owner, &request_id]);
        let mut tx = self.db.write().await?;
        tx.execute(sql!("UPDATE permission_revision SET revision = revision + 1")).await?;
        let retried = sql!("SELECT body FROM permission_policies WHERE request_key = ?", &key);
        match tx.message::<Policy>(retried).await? {
            Some(policy) if policy.text == request.text => return Ok(policy),
            Some(_) => return Err(Error::RequestIdReused),
            None => {}
        }
        let policy = Policy {
            scope: SCOPE.to_owned(),
            version: latest(&mut tx).await?.version + 1,
            text: request.text,
            author: caller.owner.clone(),
            created_at: Some(time::timestamp(time::now())),
        };
        tx.execute(sql!(
            "INSERT INTO permission_policies (scope, version, request_key, body) VALUES (?, ?, ?, ?)",
            SCOPE,
            policy.version,
            &key,
            policy.encode_to_vec(),
        ))
        .await?;
        tx.commit().await.map(|()| policy)
    }

    pub async fn current(&self) -> Result<Policy> {
        latest(&mut self.db.read().await?).await
    }

    /// The rules in force at this moment.
    pub async fn in_force(&self) -> Result<Arc<byleave_policy::Policy>> {
        let revision = sql!("SELECT revision FROM permission_revision");
        let revision = self.db.read().await?.number(revision).await?;
        let mut compiled = self.compiled.lock().await;
        if let Some((_, rules)) = compiled.as_ref().filter(|(known, _)| *known >= revision) {
            return Ok(rules.clone());
        }
        let Policy { scope, version, text, .. } = self.current().await?;
        let layer = Layer { scope, version, file: parse(&text)? };
        let rules = Arc::new(byleave_policy::Policy::compile(&[layer]));
        *compiled = Some((revision, rules.clone()));
        Ok(rules)
    }
}

async fn latest(db: &mut Connection) -> Result<Policy> {
    let select = sql!(
        "SELECT body FROM permission_policies WHERE scope = ? ORDER BY version DESC LIMIT 1",
        SCOPE
    );
    Ok(db.message(select).await?.unwrap_or_else(|| Policy {
        scope: SCOPE.to_owned(),
        text: byleave_policy::STARTER.to_owned(),
        ..Policy::default()
    }))
}

fn parse(text: &str) -> Result<PolicyFile> {
    PolicyFile::parse(text.as_bytes()).map_err(|error| Error::InvalidPolicy(error.to_string()))
}
