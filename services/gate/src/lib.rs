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

use std::sync::Arc;

use byleave_db::Db;
use byleave_domain::{Result, limits};
use byleave_proto::v1::gate_service_server::{GateService, GateServiceServer};
use byleave_rpc::{Transport, serve};

pub use timers::Timers;

/// Migrates the gate service's tables. Returns the way to it, and the timers for the caller to run.
pub async fn start(db: Db, registry: Transport) -> Result<(Transport, Timers)> {
    migrate(&db).await?;
    let store = store::Store(db);
    let gates =
        service::Gates { store: store.clone(), projects: projects::Projects::new(registry) };
    let gates = Arc::new(gates);
    let server = GateServiceServer::from_arc(gates.clone());
    let handler = serve::service(server.max_decoding_message_size(limits::CARRIED_BYTES));
    let transport =
        Transport::in_process(handler).with_shortcut(gates, |it, request| it.wait_gate(request));
    Ok((transport, Timers::new(store)))
}

/// Brings its tables up to date.
pub async fn migrate(db: &Db) -> Result<()> {
    db.migrate("gate", byleave_db::migrations!["0001_gates", "0002_additive_audit"]).await
}
