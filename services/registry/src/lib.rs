//! The registry service: projects and their checkouts.

mod audit;
mod directory;
mod machines;
mod project;
mod registry;
mod service;
mod store;

use byleave_db::Db;
use byleave_disk::Disk;
use byleave_domain::{Result, limits};
use byleave_proto::v1::registry_service_server::RegistryServiceServer;
use byleave_rpc::{Handler, serve};

/// Migrates the registry's tables and returns its handler.
pub async fn start(db: Db, disk: Disk) -> Result<Handler> {
    migrate(&db).await?;
    let server = RegistryServiceServer::new(registry::Registry { store: store::Store(db), disk });
    Ok(serve::service(server.max_decoding_message_size(limits::CARRIED_BYTES)))
}

/// Brings its tables up to date.
pub async fn migrate(db: &Db) -> Result<()> {
    db.migrate(
        "registry",
        byleave_db::migrations![
            "0001_projects",
            "0002_additive_machines_and_former_checkouts",
            "0003_additive_audit"
        ],
    )
    .await
}
