//! The permission service: policies, grants and decisions.
//!
//! `decide` takes a call through `request` (parsing), `evaluation` (rules and grants), `chain`
//! (authorizers) and `ask` (a person). `log_entry` redacts the result, `store` commits it, and
//! `enforcement` says how the call is to run. `early_facts` runs on the agent's machine.

mod ask;
mod audit;
mod call;
mod chain;
mod decide;
mod denial;
mod early_facts;
mod enforcement;
mod evaluation;
mod explain;
mod grant_paths;
mod granting;
mod log_entry;
mod policy_cache;
mod request;
mod scope;
mod service;
mod store;
mod summary;
mod wire;
mod workload;

use std::{collections::BTreeMap, sync::Arc};

use tokio_util::task::AbortOnDropHandle;

use byleave_db::Db;
use byleave_disk::Disk;
use byleave_domain::{Caller, Result, limits};
use byleave_proto::v1::permission_service_server::{PermissionService, PermissionServiceServer};
use byleave_rpc::{Transport, serve};

pub use early_facts::early_facts;
pub use explain::{check_in_empty_work_tree, check_locally};

/// Migrates the permission service's tables and returns the way to it. `authorizers` are those
/// that a policy's `authorizerChain` may name.
pub async fn start(
    db: Db,
    disk: Disk,
    gate: Transport,
    authorizers: BTreeMap<String, Transport>,
) -> Result<Transport> {
    migrate(&db).await?;
    let policies = store::Policies(db.clone());
    let permissions = service::Permissions {
        rules: policy_cache::Cache::new(policies.clone()),
        policies,
        decisions: store::Decisions::new(db.clone()),
        grants: store::Grants::new(db.clone()),
        _numbering: AbortOnDropHandle::new(tokio::spawn(audit::keep_numbering(db.clone()))),
        hits: store::Hits(db),
        workload: workload::Workload::default(),
        chain: chain::Chain(authorizers),
        disk,
        gate: gate.acting_for(&Caller::system()),
    };
    let permissions = Arc::new(permissions);
    let server = PermissionServiceServer::from_arc(permissions.clone());
    let handler = serve::service(server.max_decoding_message_size(limits::CARRIED_BYTES));
    Ok(Transport::in_process(handler).with_shortcut(permissions, |it, request| it.decide(request)))
}

/// Brings its tables up to date.
pub async fn migrate(db: &Db) -> Result<()> {
    let is_new = db.migrations("permission").await?.is_none();
    db.migrate(
        "permission",
        byleave_db::migrations![
            "0001_policies_and_decisions",
            "0002_additive_pruned_mark",
            "0003_additive_starter",
            "0004_additive_audit",
            "0005_short_decisions"
        ],
    )
    .await?;
    let policies = store::Policies(db.clone());
    if is_new {
        policies.begin_with_starter().await?;
    }
    policies.require_all_kept().await
}
