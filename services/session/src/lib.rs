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

use std::sync::Arc;

use byleave_db::Db;
use byleave_domain::{Result, limits};
use byleave_proto::v1::session_service_server::{SessionService, SessionServiceServer};
use byleave_rpc::{Transport, serve};

/// Migrates the session service's tables and returns the way to it. A working run is marked as silent
/// after `silent_seconds` without a sign of life; zero means never.
pub async fn start(db: Db, silent_seconds: u32) -> Result<Transport> {
    migrate(&db).await?;
    let sessions = Arc::new(service::Sessions::new(store::Store::new(db), silent_seconds));
    let server = SessionServiceServer::from_arc(sessions.clone());
    let handler = serve::service(server.max_decoding_message_size(limits::CARRIED_BYTES));
    Ok(Transport::in_process(handler).with_shortcut(sessions, |it, request| it.get_run(request)))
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
