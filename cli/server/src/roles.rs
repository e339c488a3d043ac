//! Wires the chosen roles into one process.
//!
//! A service that runs here is called directly, and any other across the network. The services
//! cannot tell which.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use futures::FutureExt;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use byleave_db::Db;
use byleave_disk::Disk;
use byleave_gateway::{Peers, Wiring};
use byleave_proto::v1::{
    Machine, gate_service_server, gateway_service_server, permission_service_server,
    registry_service_server, session_service_server,
};
use byleave_rpc::{
    Transport,
    serve::{self, ServiceKey},
};
use byleave_state::Authorizers;

/// One of the five services.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Role {
    /// Checks tokens, translates host calls and applies answers
    Gateway,
    /// Projects and checkouts
    Registry,
    /// Questions, answers and timers
    Gate,
    /// Policies and decisions
    Permission,
    /// Runs, sessions and journals
    Session,
}

impl Role {
    /// Its name in flags and in its tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Registry => "registry",
            Self::Gate => "gate",
            Self::Permission => "permission",
            Self::Session => "session",
        }
    }

    /// The name of its gRPC service.
    fn service(self) -> &'static str {
        match self {
            Self::Gateway => gateway_service_server::SERVICE_NAME,
            Self::Registry => registry_service_server::SERVICE_NAME,
            Self::Gate => gate_service_server::SERVICE_NAME,
            Self::Permission => permission_service_server::SERVICE_NAME,
            Self::Session => session_service_server::SERVICE_NAME,
        }
    }
}

/// What one server process runs.
pub struct Options {
    /// Its port.
    pub listener: serve::Listener,
    /// Whether only this machine can reach that port.
    pub on_loopback: bool,
    /// Its roles. Empty means all.
    pub roles: BTreeSet<Role>,
    /// Its database.
    pub db: Db,
    /// The URLs of each service that runs elsewhere.
    pub peers: BTreeMap<Role, Vec<String>>,
    /// The secret that the processes of one deployment share.
    pub service_key: String,
    /// This machine.
    pub machine: Machine,
    /// The gateway's settings.
    pub gateway: byleave_gateway::Settings,
    /// The links that a policy's `authorizerChain` may name.
    pub authorizers: Authorizers,
    /// What its health service reports.
    pub health: serve::Health,
}

fn connect(authorizers: Authorizers) -> Result<BTreeMap<String, Transport>> {
    let mut links = BTreeMap::new();
    for (name, url) in authorizers.remote {
        let link =
            Transport::connect(&url).with_context(|| format!("fix the authorizer {name:?}"))?;
        links.insert(name, link);
    }
    if let Some(settings) = authorizers.judge {
        let judge = Transport::in_process(byleave_judge::start(settings)?);
        links.insert(byleave_judge::NAME.to_owned(), judge);
    }
    Ok(links)
}

/// A server that accepts calls.
pub struct Running {
    server: tokio::task::JoinHandle<()>,
    background: JoinSet<()>,
    db: Db,
    shutdown: CancellationToken,
}

impl Running {
    /// Returns once the server has shut down, which it does by itself if its database is lost.
    pub async fn finished(mut self) -> Result<()> {
        tokio::select! {
            served = &mut self.server => served?,
            () = self.db.lost() => {
                self.shutdown.cancel();
                let _ = self.server.await;
            }
            // If the timers or the applier stop, exit: the server would look healthy and answer no waiter.
            Some(ended) = self.background.join_next() => bail!("background work ended: {ended:?}"),
        }
        self.background.shutdown().await;
        Ok(self.db.leave().await?)
    }
}

/// Starts the roles, and serves until `shutdown` is cancelled.
pub async fn start(options: Options, shutdown: CancellationToken) -> Result<Running> {
    let Options {
        mut listener,
        on_loopback,
        roles,
        db,
        peers,
        service_key,
        machine,
        gateway,
        authorizers,
        health,
    } = options;
    let runs = |role| roles.is_empty() || roles.contains(&role);
    let whole = Role::value_variants().iter().copied().all(runs);
    let local = whole && on_loopback;
    let disk = if local { Disk::Local(machine.clone()) } else { Disk::Remote };

    let mut services = Services { here: BTreeMap::new(), elsewhere: peers, key: &service_key };
    let mut background = JoinSet::new();
    if runs(Role::Registry) {
        let service = byleave_registry::start(db.clone(), disk.clone()).await?;
        services.here.insert(Role::Registry, Transport::in_process(service));
    }
    if runs(Role::Session) {
        let service = byleave_session::start(db.clone(), gateway.silent_seconds).await?;
        services.here.insert(Role::Session, service);
    }
    if runs(Role::Gate) {
        let (service, timers) =
            byleave_gate::start(db.clone(), services.reach(Role::Registry)?).await?;
        services.here.insert(Role::Gate, service);
        background.spawn(timers.run());
    }
    if runs(Role::Permission) {
        let gate = services.reach(Role::Gate)?;
        let service =
            byleave_permission::start(db.clone(), disk.clone(), gate, connect(authorizers)?)
                .await?;
        services.here.insert(Role::Permission, service);
    }

    let own = Vec::from_iter(
        Role::value_variants().iter().filter(|role| runs(**role)).map(|role| role.service()),
    );
    let elsewhere = services.elsewhere.keys().filter(|role| !runs(**role));
    let watched = elsewhere.map(|role| Ok((role.service(), services.reach(*role)?)));
    let probed = db.clone();
    let is_up = move || probed.clone().is_up().boxed();
    let watching = health.clone().watch(is_up, own, watched.collect::<Result<_>>()?);

    let key = ServiceKey::new(&service_key);
    let port = if runs(Role::Gateway) {
        let wiring = Wiring {
            db: db.clone(),
            peers: services.all()?,
            disk,
            machine_id: machine.id,
            service_key: (!whole && !services.here.is_empty()).then_some(key),
            health,
            shutdown: shutdown.clone(),
        };
        listener = listener.without_shedding_rpcs();
        let (port, work) = byleave_gateway::start(wiring, gateway).await?;
        background.spawn(work.run());
        port
    } else {
        let here = services
            .here
            .into_iter()
            .map(|(role, service)| (role.service(), service.into_handler()));
        key.guard(serve::port(here.collect(), &health).await?)
    };
    background.spawn(watching);
    db.watch_file().await?;
    let server = tokio::spawn(serve::run(listener, port, shutdown.clone()));
    Ok(Running { server, background, db, shutdown })
}

/// Opens a database with every role's tables up to date.
pub async fn open_migrated(url: &str) -> Result<Db> {
    let db = Db::connect(url).await?;
    migrate(&db).await?;
    Ok(db)
}

/// Brings every role's tables up to date.
pub async fn migrate(db: &Db) -> byleave_domain::Result<()> {
    byleave_registry::migrate(db).await?;
    byleave_session::migrate(db).await?;
    byleave_gate::migrate(db).await?;
    byleave_permission::migrate(db).await?;
    byleave_gateway::migrate(db).await
}

/// Where each service is.
struct Services<'a> {
    here: BTreeMap<Role, Transport>,
    elsewhere: BTreeMap<Role, Vec<String>>,
    key: &'a str,
}

impl Services<'_> {
    fn reach(&self, role: Role) -> Result<Transport> {
        if let Some(service) = self.here.get(&role) {
            return Ok(service.clone());
        }
        let name = role.name();
        let urls = self.elsewhere.get(&role).with_context(|| {
            format!("this process needs the {name} service; add --role {name} or --peer {name}=URL")
        })?;
        Ok(Transport::to_replicas(name, urls)?.with_bearer(self.key)?)
    }

    fn all(&self) -> Result<Peers> {
        Ok(Peers {
            registry: self.reach(Role::Registry)?,
            gate: self.reach(Role::Gate)?,
            permission: self.reach(Role::Permission)?,
            session: self.reach(Role::Session)?,
        })
    }
}
