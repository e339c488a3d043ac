//! A server in this process, and the files in the state directory by which clients find it.

pub mod database;
pub mod roles;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{File, TryLockError},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use byleave_gateway::{FirstTokens, LocalToken, Receiver};
use byleave_proto::v1;
use byleave_rpc::serve::{Health, Listener};
use clap::ValueEnum;
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;

use self::database::Database;
use crate::roles::Role;
use byleave_state::{self as state, Home, Settings, TokenFile, file};

/// How to run a server.
pub struct Options {
    /// The address to listen on.
    pub listen: String,
    /// Empty means all.
    pub roles: BTreeSet<Role>,
    /// The database's URL.
    pub database: String,
    /// The size of the pool of connections to PostgreSQL.
    pub database_connections: u32,
    /// The URLs of each service that runs in another process.
    pub peers: BTreeMap<Role, Vec<String>>,
    /// The certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Whether it may listen beyond loopback without TLS.
    pub allow_plaintext: bool,
    /// What no flag overrides.
    pub settings: Settings,
    /// Whether a client started it, so that a newer one may replace it.
    pub autostarted: bool,
    /// What its health service reports.
    pub health: Health,
}

/// A running server.
pub struct Server {
    /// Where it listens.
    pub url: String,
    /// The same, as a client on this machine reaches it.
    local_url: String,
    running: roles::Running,
    database: Database,
    claim: Option<Claim>,
}

impl Server {
    /// Returns once the server is ready. It ends when `shutdown` is cancelled.
    pub async fn start(home: &Home, options: Options, shutdown: CancellationToken) -> Result<Self> {
        let database = Database::of(home, &options.settings, &options.database, &options.roles)?;
        let has = |role: &Role| options.roles.is_empty() || options.roles.contains(role);
        let mut gateway = options.settings.gateway();
        let mut claim = None;
        if has(&Role::Gateway) {
            claim = Some(Claim::take(home, Role::value_variants().iter().all(has)).await?);
            gateway.first_tokens = first_tokens(home)?;
        }
        let listener = TcpListener::bind(&options.listen).await.with_context(|| {
            format!(
                "cannot listen on {}; choose another with --listen or the `listen` setting",
                options.listen
            )
        })?;
        let address = listener.local_addr()?;
        ensure!(
            address.ip().is_loopback() || options.tls.is_some() || options.allow_plaintext,
            "{address} is beyond loopback, where tokens would travel in the clear; give --tls-cert and --tls-key, or --allow-plaintext"
        );
        let listener = Listener::new(listener, options.settings.max_calls);
        let (scheme, listener) = match &options.tls {
            Some((chain, key)) => ("https", listener.with_tls(chain, key)?),
            None => ("http", listener),
        };
        let local_url = format!("{scheme}://{}", reachable(address));
        if gateway.public_url.is_empty() {
            gateway.public_url.clone_from(&local_url);
        }
        if options.settings.desktop_notifications && address.ip().is_loopback() {
            gateway.receivers.extend(
                desktop_notifier().map(|program| ("desktop".into(), Receiver::Desktop(program))),
            );
        }
        let wiring = roles::Options {
            listener,
            on_loopback: address.ip().is_loopback(),
            roles: options.roles,
            db: database.open(options.database_connections, options.autostarted).await?,
            peers: options.peers,
            service_key: home.service_key()?,
            machine: home.machine(options.settings.account.unusual_dirs(None))?,
            gateway,
            health: options.health,
            authorizers: options.settings.authorizers(home),
        };
        let started = roles::start(wiring, shutdown.clone()).await;
        let running = started.map_err(|error| database.explain(error))?;
        database.note_served()?;
        if options.autostarted {
            home.write(file::AUTOSTARTED, env!("CARGO_PKG_VERSION"))?;
            tokio::spawn(end_when_dismissed(home.clone(), shutdown));
        }
        if claim.is_some() {
            home.write(file::ADDRESS, &local_url)?;
        }
        Ok(Self { url: format!("{scheme}://{address}"), local_url, running, database, claim })
    }

    /// Returns once the server has ended.
    pub async fn finished(self) -> Result<()> {
        let finished = self.running.finished().await.map_err(|error| self.database.explain(error));
        finished.and(self.claim.map_or(Ok(()), |claim| claim.release(self.local_url)))
    }
}

/// The lock that makes this the local server of a state directory. The lock goes with the process, however it ends.
struct Claim {
    home: Home,
    _lock: File,
}

impl Claim {
    /// An all-roles server must be alone; gateway replicas may share a directory.
    async fn take(home: &Home, alone: bool) -> Result<Self> {
        let lock = home.append(file::SERVER_LOCK)?;
        // A client that checks for a server holds the lock for an instant.
        for _ in 0..50 {
            match if alone { lock.try_lock() } else { lock.try_lock_shared() } {
                Ok(()) => {
                    home.remove(file::AUTOSTARTED)?;
                    if alone {
                        home.remove(file::ADDRESS)?;
                    }
                    return Ok(Self { home: home.clone(), _lock: lock });
                }
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(20)).await,
                Err(TryLockError::Error(error)) => return Err(error).context(file::SERVER_LOCK),
            }
        }
        bail!(
            "a server is already running for {}; end it with `byleave shutdown`, or set another BYLEAVE_HOME",
            home.dir().display()
        )
    }

    fn release(self, url: String) -> Result<()> {
        if self.home.read(file::ADDRESS)? == Some(url) {
            self.home.remove(file::ADDRESS)?;
        }
        self.home.remove(file::AUTOSTARTED)
    }
}

/// A newer client removes this file, which needs no admin token and no process id.
async fn end_when_dismissed(home: Home, shutdown: CancellationToken) {
    while home.path(file::AUTOSTARTED).exists() {
        sleep(Duration::from_secs(1)).await;
    }
    shutdown.cancel();
}

/// A server that a client started has no `PATH`.
fn desktop_notifier() -> Option<PathBuf> {
    let path = state::env("PATH").unwrap_or("/usr/local/bin:/usr/bin".into());
    ["notify-send", "osascript"]
        .into_iter()
        .find_map(|name| which::which_in(name, Some(&path), "/").ok())
}

fn first_tokens(home: &Home) -> Result<FirstTokens> {
    if let Some(secret) = state::secret("BYLEAVE_ADMIN_TOKEN")? {
        return Ok(FirstTokens::Deployment(secret));
    }
    // A container's user often has no entry in the user database.
    let owner = whoami::username().ok().or_else(|| state::env("USER")).unwrap_or("local".into());
    [(TokenFile::Person, v1::Role::Admin), (TokenFile::Agent, v1::Role::Agent)]
        .into_iter()
        .map(|(token, role)| {
            let secret = home.provide_token(token)?;
            Ok(LocalToken { secret, owner: owner.clone(), role })
        })
        .collect::<Result<_>>()
        .map(FirstTokens::Local)
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    address
}
