//! The session service: runs, sessions, the journal and control entries.

mod activity;
mod budgets;
mod changes;
mod journal;
mod meters;
mod prices;
mod service;
mod store;
mod texts;
mod usage;

use byleave_db::Db;
use byleave_domain::{Result, limits};
use byleave_proto::v1::session_service_server::SessionServiceServer;
use byleave_rpc::{Handler, serve};

/// Migrates the session service's tables and returns its handler. A working run is marked as silent
/// after `silent_seconds` without a sign of life; zero means never.
pub async fn start(db: Db, silent_seconds: u32) -> Result<Handler> {
    migrate(&db).await?;
    let server =
        SessionServiceServer::new(service::Sessions::new(store::Store::new(db), silent_seconds));
    Ok(serve::service(server.max_decoding_message_size(limits::CARRIED_BYTES)))
}

/// Brings its tables up to date.
pub async fn migrate(db: &Db) -> Result<()> {
    db.migrate(
        "session",
        byleave_db::migrations![
            "0001_runs",
            "0002_additive_prompts_and_replies",
            "0003_additive_changed_files",
            "0004_additive_meters_and_prices",
            "0005_additive_budgets",
            "0006_additive_audit"
        ],
    )
    .await
}
