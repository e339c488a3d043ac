//! Every version of every scope's policy.

use prost::Message;

use byleave_db::{Connection, Db, Order, Page, Sql, sql};
use byleave_domain::{Caller, Error, Result, ids, time};
use byleave_policy::{PolicyFile, STARTER};
use byleave_proto::v1::{ListPoliciesRequest, Policy, SetPolicyRequest};

use crate::{policy_cache::parse, scope};

const WHOLE: &str = "SELECT body, file FROM permission_policies WHERE";

#[derive(Clone)]
pub struct Policies(pub Db);

impl Policies {
    /// The topic that every change wakes.
    pub const CHANGED: &str = "policies";

    pub async fn set(&self, caller: &Caller, request: SetPolicyRequest) -> Result<Policy> {
        let scope = scope::name(request.scope)?;
        if scope == scope::MANAGED && request.monitor == Some(true) {
            return Err(Error::Invalid("the managed policy is always enforced".into()));
        }
        let keeps_text = request.text.is_empty() && request.monitor.is_some();
        let file = (!keeps_text).then(|| parse(&request.text)).transpose()?;
        if let Some(key) =
            file.as_ref().and_then(PolicyFile::managed_key).filter(|_| scope != scope::MANAGED)
        {
            return Err(Error::InvalidPolicy(format!(
                "`{key}` holds only in the managed policy; set it with `byleave policy set --managed`"
            )));
        }
        let id =
            ids::digest(&[&caller.owner, &scope, &ids::request_id_or_new(&request.request_id)?]);

        let mut tx = self.0.write().await?;
        let lock =
            sql!("UPDATE permission_revision SET revision = revision + 1 RETURNING revision");
        let revision = tx.number(lock).await?;
        match load(&mut tx, sql!(WHOLE).push("id = ?", [(&id).into()])).await?.pop() {
            Some(retried) if keeps_text || retried.text == request.text => return Ok(retried),
            Some(_) => return Err(Error::RequestIdReused),
            None => {}
        }
        let before = version(&mut tx, &scope, 0).await?;
        let before = before.unwrap_or_else(|| Policy { text: "{}\n".into(), ..Policy::default() });
        let record = Policy {
            version: before.version + 1,
            author: caller.owner.clone(),
            created_at: Some(time::timestamp(time::now())),
            monitor: request.monitor.unwrap_or(before.monitor),
            rule_count: file.as_ref().map_or(before.rule_count, rule_count),
            text: String::new(),
            scope,
        };
        let text = if keeps_text { before.text } else { request.text };
        let retire = "UPDATE permission_policies SET in_force = 0 WHERE scope = ? AND in_force = 1";
        tx.execute(sql!(retire, &record.scope)).await?;
        tx.execute(sql!(
            "INSERT INTO permission_policies (id, scope, version, in_force, position, body, file)
             VALUES (?, ?, ?, 1, ?, ?, ?)",
            &id,
            &record.scope,
            record.version,
            revision,
            record.encode_to_vec(),
            text.clone().into_bytes(),
        ))
        .await?;
        tx.wake(Self::CHANGED);
        tx.commit().await?;
        // SQLite's own file then has it, should the log be left behind.
        self.0.clone().checkpoint().await;
        Ok(Policy { text, ..record })
    }

    /// No policy is ever deleted, and the starter must not stand in for one that was.
    pub async fn require_all_kept(&self) -> Result<()> {
        let whole = "SELECT COUNT(*) FROM permission_revision
                     WHERE revision <= (SELECT COUNT(*) FROM permission_policies)";
        self.0.require(whole, "policies are missing from it").await
    }

    /// One version of a scope's policy. Zero means the one in force.
    pub async fn get(&self, scope: &str, number: u64) -> Result<Policy> {
        let policy = version(&mut self.0.read().await?, scope, number).await?;
        policy.ok_or_else(|| match number {
            0 => Error::not_found("policy for the scope", scope),
            _ => Error::not_found("policy version", &format!("{scope} {number}")),
        })
    }

    /// A number that grows with every change to any policy.
    pub async fn revision(&self) -> Result<i64> {
        self.0.read().await?.number(sql!("SELECT revision FROM permission_revision")).await
    }

    /// The latest version of every scope.
    pub async fn in_force(&self) -> Result<Vec<Policy>> {
        self.0.verify().await?;
        let mut policies =
            load(&mut self.0.read().await?, sql!(WHOLE).push("in_force = 1", [])).await?;
        if policies.iter().all(|policy| policy.scope != scope::DEFAULT) {
            policies.push(starter()?);
        }
        Ok(policies)
    }

    pub async fn list(&self, request: ListPoliciesRequest) -> Result<Page<Policy>> {
        let scope = request.scope.map(|scope| scope::name(Some(scope))).transpose()?;
        let select = sql!(
            "SELECT position, id, body FROM permission_policies WHERE in_force >= ?",
            i64::from(request.in_force)
        );
        let select = select.filter("scope = ?", &scope.unwrap_or_default());
        let mut db = self.0.read().await?;
        db.page(select, Order::Descending, request.page_size, &request.page_token).await
    }
}

async fn version(db: &mut Connection, scope: &str, number: u64) -> Result<Option<Policy>> {
    let select = sql!(WHOLE).push("scope = ?", [scope.into()]);
    let select = match number {
        0 => select.push("AND in_force = 1", []),
        _ => select.push("AND version = ?", [number.into()]),
    };
    match load(db, select).await?.pop() {
        None if scope == scope::DEFAULT && number == 0 => starter().map(Some),
        found => Ok(found),
    }
}

async fn load(db: &mut Connection, select: Sql) -> Result<Vec<Policy>> {
    let whole = |(body, file): (Vec<u8>, Vec<u8>)| {
        let text = String::from_utf8(file).map_err(Error::internal)?;
        Ok(Policy { text, ..Policy::decode(body.as_slice())? })
    };
    db.rows(select).await?.into_iter().map(whole).collect()
}

fn starter() -> Result<Policy> {
    let (scope, text) = (scope::DEFAULT.to_owned(), STARTER.to_owned());
    Ok(Policy { scope, text, rule_count: rule_count(&parse(STARTER)?), ..Policy::default() })
}

fn rule_count(file: &PolicyFile) -> u32 {
    u32::try_from(file.rule_count()).unwrap_or(u32::MAX)
}
