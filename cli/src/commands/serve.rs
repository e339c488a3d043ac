//! `byleave serve`

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result};
use byleave_db as db;
use byleave_rpc::serve::Health;
use byleave_telemetry as telemetry;
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use byleave_output as output;
use byleave_process::signals::Stop;
use byleave_server::{Options, Server, roles::Role};
use byleave_state::{self as state, Home, Settings};

/// Run a server in the foreground
#[derive(clap::Args)]
#[command(after_help = "Example:
  byleave serve
  byleave serve --role gate --database postgres://db/byleave --peer registry=http://registry:7420")]
pub struct Args {
    /// The address to listen on; port 0 picks one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// A role to take; repeat it for several [default: all]
    #[arg(long = "role", value_name = "ROLE", value_delimiter = ',')]
    roles: Vec<Role>,
    /// postgres://… or sqlite://PATH [default: byleave.db in the state directory]
    #[arg(long, value_name = "URL", env = "BYLEAVE_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// The most connections to PostgreSQL for calls; one more listens for other replicas
    #[arg(long, value_name = "N", default_value_t = db::CONNECTIONS)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    database_connections: u32,
    /// Where browsers reach the gateway, in place of the `public_url` setting
    #[arg(long, value_name = "URL")]
    public_url: Option<reqwest::Url>,
    /// Where a role that this process lacks is served; repeat it for each role and replica
    #[arg(long = "peer", value_name = "ROLE=URL", value_parser = peer)]
    peers: Vec<(Role, String)>,
    /// Serve TLS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, as behind an ingress or a mesh that adds it
    #[arg(long)]
    allow_plaintext: bool,
    /// Serve Prometheus metrics at /metrics, and readiness at /ready, on this address, with no token
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<String>,
    #[arg(long, hide = true)]
    autostarted: bool,
}

fn peer(text: &str) -> Result<(Role, String), String> {
    let (role, url) = text.split_once('=').ok_or("write it as ROLE=URL")?;
    Ok((Role::from_str(role, true).map_err(|_| format!("there is no role {role:?}"))?, url.into()))
}

pub async fn run(args: Args) -> Result<()> {
    state::keep_private();
    // Each waiting hook holds a connection, and a shell's usual limit is 1,024 files.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let home = Home::from_env()?;
    // Hooks wait for a server that they start, and whoever types `serve` can mend a mistake.
    let mut settings =
        if args.autostarted { Settings::in_force(&home)? } else { Settings::load(&home)? };
    settings.public_url = args.public_url.map_or(settings.public_url, String::from);
    let (_telemetry, health) = (telemetry::init(), Health::default());
    if let Some(address) = &args.metrics_listen {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot serve metrics on {address}; choose another"))?;
        let health = health.clone();
        tracing::info!(address = %listener.local_addr()?, "serving metrics");
        telemetry::serve_metrics(listener, move || health.has_database())?;
    }
    let mut peers = BTreeMap::<_, Vec<_>>::new();
    args.peers.into_iter().for_each(|(role, url)| peers.entry(role).or_default().push(url));
    let options = Options {
        database: args.database.filter(|url| !url.is_empty()).unwrap_or(settings.database(&home)),
        database_connections: args.database_connections,
        listen: args.listen.unwrap_or(settings.listen.clone()),
        roles: args.roles.into_iter().collect(),
        peers,
        tls: args.tls_cert.zip(args.tls_key),
        allow_plaintext: args.allow_plaintext,
        settings,
        autostarted: args.autostarted,
        health,
    };
    let (mut stop, shutdown) = (Stop::listen()?, CancellationToken::new());
    let server = tokio::select! {
        server = Server::start(&home, options, shutdown.clone()) => server?,
        () = stop.requested() => return Ok(()),
    };
    tokio::spawn(async move {
        stop.requested().await;
        shutdown.cancel();
    });
    output::say(&format!("listening on {}", server.url));
    server.finished().await
}
