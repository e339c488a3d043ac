//! The permission service: policies and decisions.

mod ask;
mod call;
mod decide;
mod decisions;
mod policies;
mod service;
mod wire;

use byleave_proto::v1::permission_service_server::PermissionServiceServer;
use byleave_runtime::{Caller, Db, Result, Transport, facts::Disk, limits, serve};

/// Migrates the permission service's tables and returns its routes.
pub async fn start(db: Db, disk: Disk, gate: Transport) -> Result<axum::Router> {
    db.migrate("permission", sqlx::migrate!()).await?;
    let permissions = service::Permissions {
        policies: policies::Policies::new(db.clone()),
        decisions: decisions::Decisions(db),
        disk,
        gate: gate.acting_for(&Caller::system()),
    };
    let server = PermissionServiceServer::new(permissions);
    Ok(serve::routes(server.max_decoding_message_size(limits::CARRIED_BYTES)))
}
