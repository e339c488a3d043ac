//! The gate service: questions, answers and timers.
//!
//! It knows nothing of what a kind of gate means. The gateway words the question and carries
//! out the answer.

mod answer;
mod dialog;
mod projects;
mod service;
mod store;
mod timers;
mod watch;

use byleave_db::Db;
use byleave_domain::{Result, limits};
use byleave_proto::v1::gate_service_server::GateServiceServer;
use byleave_rpc::{Handler, Transport, serve};

pub use timers::Timers;

/// Migrates the gate service's tables. Returns its handler, and the timers for the caller to run.
pub async fn start(db: Db, registry: Transport) -> Result<(Handler, Timers)> {
    migrate(&db).await?;
    let store = store::Store(db);
    let gates =
        service::Gates { store: store.clone(), projects: projects::Projects::new(registry) };
    let server = GateServiceServer::new(gates).max_decoding_message_size(limits::CARRIED_BYTES);
    Ok((serve::service(server), Timers::new(store)))
}

/// Brings its tables up to date.
pub async fn migrate(db: &Db) -> Result<()> {
    db.migrate("gate", byleave_db::migrations!["0001_gates", "0002_additive_audit"]).await
}
