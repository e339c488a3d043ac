//! The gateway: checks tokens, translates host calls and applies answers.
//!
//! - `access` lets a request in and names its caller.
//! - `agent` is what an agent does: start a session, call a tool, end a turn.
//! - `answering` checks the patterns that an answer would remember.
//! - `control` is what a person does to a run: stop it, write to it, bind it.
//! - `kinds` has one module for each kind of gate: its question and its effects.
//! - `notify` tells people that a gate waits.
//! - `retention` deletes what is no longer kept.
//! - `background` carries out answers and ends the sessions that went silent.

mod access;
mod accounts;
mod agent;
mod answering;
mod background;
mod control;
mod kinds;
mod notify;
mod peers;
mod retention;
mod service;

use std::{collections::BTreeMap, sync::Arc};

use tokio_util::sync::CancellationToken;

use byleave_db::Db;
use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, Result, limits};
use byleave_proto::v1::{
    Role, gate_service_server, gateway_service_server, permission_service_server,
    registry_service_server, session_service_server,
};
use byleave_rpc::{
    Handler, Transport,
    serve::{self, ServiceKey},
};

pub use access::oidc::{LOGIN_PATH, Oidc};
pub use background::Background;
pub use notify::{Receiver, Webhook};
pub use peers::Peers;
pub use retention::Retention;

/// What an operator chooses.
#[derive(Clone)]
pub struct Settings {
    /// The tokens that are accepted from the start.
    pub first_tokens: FirstTokens,
    /// Seconds until an ask expires when its caller names no time. Zero means never.
    pub ask_timeout_seconds: u32,
    /// How many turns in a row may end on a block.
    pub max_rounds: u32,
    /// Seconds until a question at the end of a turn expires. Zero means never.
    pub gate_timeout_seconds: u32,
    /// How long autopilot leaves a person to answer first.
    pub autopilot_seconds: u32,
    /// If there are any, a directory outside them needs a person. `~/` is the agent's home.
    pub project_roots: Vec<String>,
    /// Where browsers reach this gateway, without a final slash.
    pub public_url: String,
    /// Who is told when a gate waits, by name.
    pub receivers: BTreeMap<String, Receiver>,
    /// The identity provider, if people sign in through one.
    pub oidc: Option<Oidc>,
    /// How many calls it works on at once before it sheds.
    pub max_calls: usize,
    /// The pace of one tenant's calls while another's agent is at work.
    pub calls_per_second: u32,
    /// How long records are kept.
    pub retention: Retention,
}

/// How the first caller gets in.
#[derive(Clone)]
pub enum FirstTokens {
    /// Those in this server's own state directory.
    Local(Vec<LocalToken>),
    /// The secret of one admin token, which replicas share and which ends every local one.
    Deployment(String),
}

/// A token whose secret is kept in a file beside the server.
#[derive(Clone)]
pub struct LocalToken {
    /// What clients send.
    pub secret: String,
    /// Whom it acts for.
    pub owner: String,
    /// What it may do.
    pub role: Role,
}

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

    let background = Background {
        peers: peers.acting_for(&Caller::system()),
        notifier: notify::Notifier::new(db, &peers, &settings)?,
        retention: settings.retention,
        tokens: tokens.clone(),
        open_calls: open_calls.clone(),
    };
    let secure = settings.public_url.starts_with("https:");
    let oidc = settings.oidc.clone().map(|oidc| {
        access::oidc::routes(oidc, settings.public_url.clone(), tokens.clone(), sign_ins.clone())
    });
    let agents = agent::Agents { peers: peers.clone(), disk, settings };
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
        let transport = transport.clone();
        let forward = Handler::passing(move |request| transport.start(request));
        services.push((name, byleave_rpc::traced(forward)));
    }
    let port = serve::port(services, &health).await?;
    let checks = access::Checks {
        tokens: tokens.clone(),
        sign_ins: sign_ins.clone(),
        open_calls,
        fair_share,
        service_key,
    };
    let port = access::guard(port, checks)?;
    let console =
        access::ConsoleAccess { sign_ins, tokens, port: Transport::in_process(port.clone()) };
    let pages = byleave_console::routes(Arc::new(console), secure, oidc);
    Ok((front(port, pages), background))
}

/// What is no page is taken for an RPC. byleave's own need not pass through the pages' router.
fn front(rpcs: Handler, pages: axum::Router) -> Handler {
    let others = rpcs.clone();
    let pages = Handler::of(pages.fallback(async move |request: axum::extract::Request| {
        others.answer(request.map(tonic::body::Body::new)).await
    }));
    Handler::passing(move |request| match request.uri().path().starts_with("/byleave.") {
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
            "0003_additive_receiver_pauses"
        ],
    )
    .await
}
