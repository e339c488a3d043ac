//! The gateway: checks tokens, translates host calls and applies answers.
//!
//! - `access` authenticates a request and names its caller.
//! - `agent` is what an agent does: start a session, call a tool, end a turn.
//! - `answering` checks the patterns that an answer would remember.
//! - `audit` merges the services' audit trails into one stream.
//! - `control` is what a person does to a run: stop it, write to it, bind it.
//! - `kinds` has one module for each kind of gate: its question and its effects.
//! - `notify` tells people that a gate waits, or that a run needs them.
//! - `retention` deletes what is no longer kept.
//! - `background` carries out answers and ends the sessions whose lease lapsed.

mod access;
mod accounts;
mod agent;
mod answering;
mod audit;
mod background;
mod control;
mod events;
mod kinds;
mod notify;
mod peers;
mod quote;
mod retention;
mod service;
mod session_context;
mod settings;
mod unregistered;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use byleave_db::Db;
use byleave_disk::Disk;
use byleave_domain::{Caller, Result, limits};
use byleave_proto::v1::{
    gate_service_server, gateway_service_server, permission_service_server,
    registry_service_server, session_service_server,
};
use byleave_rpc::{
    Handler, Transport,
    serve::{self, ServiceKey},
};

pub use access::{
    FirstTokens, LocalToken,
    oidc::{LOGIN_PATH, Oidc},
};
pub use background::Background;
pub use notify::{Receiver, Webhook};
pub use peers::Peers;
pub use retention::Retention;
pub use settings::Settings;

/// What the process gives its gateway.
pub struct Wiring {
    /// Holds the gateway's own tables.
    pub db: Db,
    /// The four services.
    pub peers: Peers,
    /// Where facts about an agent's disk come from.
    pub disk: Disk,
    /// The id of this machine, which its local tokens are stored under.
    pub machine_id: String,
    /// Set when services in other processes reach one in this process through its port.
    pub service_key: Option<ServiceKey>,
    /// What the health service reports.
    pub health: serve::Health,
    /// Cancelled by the `Shutdown` RPC.
    pub shutdown: CancellationToken,
}

/// Returns everything on the gateway's port, and the work for the caller to run beside it.
pub async fn start(wiring: Wiring, settings: Settings) -> Result<(Handler, Background)> {
    let Wiring { db, peers, disk, machine_id, service_key, health, shutdown } = wiring;
    migrate(&db).await?;
    let tokens = access::Tokens::open(db.clone(), &machine_id, &settings.first_tokens).await?;
    let sign_ins = access::SignIns::new(db.clone());

    let open_calls = access::OpenCalls::new(tokens.clone());
    let fair_share = access::FairShare::new(settings.max_calls, settings.calls_per_second);

    let system = peers.acting_for(&Caller::system());
    let outbox = notify::Outbox::new(db.clone(), settings.receivers.clone());
    let reaper = background::Reaper {
        peers: system.clone(),
        tokens: tokens.clone(),
        outbox: outbox.clone(),
    };
    if disk.reads(&machine_id) {
        reaper.check_processes(&machine_id).await;
    }
    let background = Background {
        peers: system,
        notifier: notify::Notifier::new(
            db,
            &peers,
            settings.receivers.clone(),
            settings.public_url.clone(),
        )?,
        retention: settings.retention,
        reaper,
        open_calls: open_calls.clone(),
    };
    let secure = settings.public_url.starts_with("https:");
    let oidc = settings.oidc.clone().map(|oidc| {
        access::oidc::routes(oidc, settings.public_url.clone(), tokens.clone(), sign_ins.clone())
    });
    let agents = agent::Agents { peers: peers.clone(), outbox, disk, settings };
    let gateway =
        service::Gateway { agents, tokens: tokens.clone(), sign_ins: sign_ins.clone(), shutdown };
    let gateway = gateway_service_server::GatewayServiceServer::new(gateway);
    let gateway = serve::service(gateway.max_decoding_message_size(limits::CARRIED_BYTES));
    let mut services = vec![
        (gateway_service_server::SERVICE_NAME, gateway),
        (gate_service_server::SERVICE_NAME, byleave_rpc::traced(answering::gate_service(&peers))),
    ];
    for (name, transport) in [
        (permission_service_server::SERVICE_NAME, &peers.permission),
        (registry_service_server::SERVICE_NAME, &peers.registry),
        (session_service_server::SERVICE_NAME, &peers.session),
    ] {
        services.push((name, byleave_rpc::traced(transport.clone().into_handler())));
    }
    let port = serve::port(services, &health).await?;
    let checks = access::Checks {
        tokens: tokens.clone(),
        sign_ins: sign_ins.clone(),
        open_calls,
        fair_share,
        service_key,
    };
    let port = access::guard(port, checks);
    let console =
        access::ConsoleAccess { sign_ins, tokens, port: Transport::in_process(port.clone()) };
    let pages = byleave_console::routes(Arc::new(console), secure, oidc);
    Ok((front(port, pages), background))
}

/// Routes to the console's pages, and anything else to the RPCs. byleave's own skip the router.
fn front(rpcs: Handler, pages: axum::Router) -> Handler {
    let others = rpcs.clone();
    let pages = Handler::of(pages.fallback(async move |request: axum::extract::Request| {
        others.answer(request.map(tonic::body::Body::new)).await
    }));
    Handler::routing(move |request| match request.uri().path().starts_with("/byleave.") {
        true => rpcs.start(request),
        false => pages.start(request),
    })
}

/// Brings its tables up to date.
pub async fn migrate(db: &Db) -> Result<()> {
    db.migrate(
        "gateway",
        byleave_db::migrations![
            "0001_tokens",
            "0002_additive_people_and_session_tokens",
            "0003_additive_receiver_pauses",
            "0004_additive_run_notifications",
            "0006_additive_audit"
        ],
    )
    .await
}
