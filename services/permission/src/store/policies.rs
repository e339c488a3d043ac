//! Every version of every scope's policy.

use std::num::NonZeroU64;

use prost::Message;

use byleave_db::{Connection, Db, Order, Page, Sql, Trail, sql};
use byleave_domain::{Caller, Error, Result, ids, time};
use byleave_policy::{CAREFUL, PolicyFile, STARTER};
use byleave_proto::v1::{ListPoliciesRequest, Policy, Role, SetPolicyRequest};

use crate::{
    audit,
    scope::{ReadableScope, Scope},
    wire,
};

const WHOLE: &str = "SELECT body, file FROM permission_policies WHERE";

/// The table of policies.
#[derive(Clone)]
pub struct Policies(pub Db);

impl Policies {
    /// The topic that every change wakes.
    pub const CHANGED: &str = "policies";

    /// Stores the next version of a scope's policy.
    pub async fn set(&self, caller: &Caller, request: SetPolicyRequest) -> Result<Policy> {
        let scope = Scope::try_from(request.scope)?;
        // A scope that names no project holds in all of them.
        scope.project().map_or_else(|| caller.require_all_projects(), |id| caller.require(id))?;
        if caller.role == Role::Policy && request.monitor.is_some() {
            return Err(Error::Forbidden("only an admin can switch monitor mode".into()));
        }
        if scope == Scope::Managed && request.monitor == Some(true) {
            return Err(Error::Invalid("the managed policy is always enforced".into()));
        }
        let keeps_text = request.text.is_empty() && request.monitor.is_some();
        let file = (!keeps_text).then(|| wire::policy_file(&request.text)).transpose()?;
        if let Some(key) =
            file.as_ref().and_then(PolicyFile::managed_key).filter(|_| scope != Scope::Managed)
        {
            return Err(Error::InvalidPolicy(format!(
                "`{key}` holds only in the managed policy; set it with `byleave policy set --managed`"
            )));
        }
        let id = ids::digest(&[
            &caller.owner,
            &scope.to_string(),
            &ids::request_id_or_new(&request.request_id)?,
        ]);

        let mut tx = self.0.write().await?;
        let lock =
            sql!("UPDATE permission_revision SET revision = revision + 1 RETURNING revision");
        let revision = tx.number(lock).await?;
        match load(&mut tx, sql!(WHOLE).push("id = ?", [(&id).into()])).await?.pop() {
            Some(retried) if keeps_text || retried.text == request.text => return Ok(retried),
            Some(_) => return Err(Error::RequestIdReused),
            None => {}
        }
        let before = version(&mut tx, &scope, None).await?;
        let before = before.unwrap_or_else(|| Policy { text: "{}\n".into(), ..Policy::default() });
        if request.replaces_version.is_some_and(|edited| edited != before.version) {
            return Err(Error::Conflict(changed_meanwhile(&scope, &before)));
        }
        let record = Policy {
            version: before.version + 1,
            author: caller.owner.clone(),
            created_at: Some(time::timestamp(time::now())),
            monitor: request.monitor.unwrap_or(before.monitor),
            rule_count: file.as_ref().map_or(before.rule_count, rule_count),
            text: String::new(),
            scope: scope.to_string(),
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
        tx.audit(Trail::Permission, audit::policy_set(caller, &record)).await?;
        tx.wake(Self::CHANGED);
        tx.commit().await?;
        // Checkpoint, so that the policy survives a copy of the database file without its WAL.
        self.0.clone().checkpoint().await;
        Ok(Policy { text, ..record })
    }

    /// Puts the starter in force, in place of the careful policy. Only for tables that were just made.
    pub async fn begin_with_starter(&self) -> Result<()> {
        self.0.execute(sql!("UPDATE permission_starter SET name = 'starter'")).await.map(drop)
    }

    /// No policy is ever deleted, and the starter must not stand in for one that was.
    pub async fn require_all_kept(&self) -> Result<()> {
        let whole = "SELECT COUNT(*) FROM permission_revision
                     WHERE revision <= (SELECT COUNT(*) FROM permission_policies)";
        self.0.require(whole, "policies are missing from it").await
    }

    /// One version of a scope's policy. `None` means the one in force.
    pub async fn get(&self, scope: &ReadableScope, number: Option<NonZeroU64>) -> Result<Policy> {
        let scope: &Scope = scope;
        let policy = version(&mut self.0.read().await?, scope, number).await?;
        policy.ok_or_else(|| match number {
            None => Error::not_found("policy for the scope", &scope.to_string()),
            Some(number) => Error::not_found("policy version", &format!("{scope} {number}")),
        })
    }

    /// A number that grows with every change to any policy.
    pub async fn revision(&self) -> Result<i64> {
        self.0.read().await?.number(sql!("SELECT revision FROM permission_revision")).await
    }

    /// The latest version of every scope.
    pub async fn in_force(&self) -> Result<Vec<Policy>> {
        self.0.verify().await?;
        let mut db = self.0.read().await?;
        let mut policies = load(&mut db, sql!(WHOLE).push("in_force = 1", [])).await?;
        if policies.iter().all(|policy| Scope::named(&policy.scope) != Some(Scope::DEFAULT)) {
            policies.push(built_in(&mut db).await?);
        }
        Ok(policies)
    }

    /// A page of policies, newest first, without those of projects that the caller cannot reach.
    pub async fn list(
        &self,
        caller: &Caller,
        request: ListPoliciesRequest,
    ) -> Result<Page<Policy>> {
        let scope = request.scope.map(|scope| Scope::try_from(Some(scope))).transpose()?;
        let select = sql!(
            "SELECT position, id, body FROM permission_policies WHERE in_force >= ?",
            i64::from(request.in_force)
        );
        let select =
            select.filter("scope = ?", &scope.as_ref().map(Scope::to_string).unwrap_or_default());
        let mut db = self.0.read().await?;
        let mut page: Page<Policy> =
            db.page(select, Order::Descending, request.page_size, &request.page_token).await?;
        page.items.retain(|policy| {
            Scope::named(&policy.scope).is_some_and(|scope| scope.readable_by(caller).is_ok())
        });
        Ok(page)
    }
}

async fn version(
    db: &mut Connection,
    scope: &Scope,
    number: Option<NonZeroU64>,
) -> Result<Option<Policy>> {
    let select = sql!(WHOLE).push("scope = ?", [(&scope.to_string()).into()]);
    let select = match number {
        None => select.push("AND in_force = 1", []),
        Some(number) => select.push("AND version = ?", [number.get().into()]),
    };
    match load(db, select).await?.pop() {
        None if *scope == Scope::DEFAULT && number.is_none() => built_in(db).await.map(Some),
        found => Ok(found),
    }
}

fn changed_meanwhile(scope: &Scope, in_force: &Policy) -> String {
    let now = match in_force.version {
        0 => "none has been set".to_owned(),
        version => format!("version {version} by {} is in force", in_force.author),
    };
    format!("the {scope} policy is not the version that you edited: {now}. Nothing was saved")
}

async fn load(db: &mut Connection, select: Sql) -> Result<Vec<Policy>> {
    let whole = |(body, file): (Vec<u8>, Vec<u8>)| {
        let text = String::from_utf8(file).map_err(Error::internal)?;
        Ok(Policy { text, ..Policy::decode(body.as_slice())? })
    };
    db.rows(select).await?.into_iter().map(whole).collect()
}

/// The policy that applies while no default is set.
async fn built_in(db: &mut Connection) -> Result<Policy> {
    let names = db.texts(sql!("SELECT name FROM permission_starter")).await?;
    let text = if names == ["starter"] { STARTER } else { CAREFUL };
    Ok(Policy {
        scope: Scope::DEFAULT.to_string(),
        text: text.to_owned(),
        rule_count: rule_count(&wire::policy_file(text)?),
        ..Policy::default()
    })
}

fn rule_count(file: &PolicyFile) -> u32 {
    u32::try_from(file.rule_count()).unwrap_or(u32::MAX)
}
