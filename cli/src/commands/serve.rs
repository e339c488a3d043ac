//! `byleave serve`

use anyhow::Result;
use clap::ValueEnum;
use rustix::fs::Mode;
use tokio_util::sync::CancellationToken;

use crate::{
    output,
    roles::Role,
    server::{Options, Server},
    signals::Stop,
    state::{Home, Settings},
};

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
    /// Where a role that this process lacks is served; repeat it for each
    #[arg(long = "peer", value_name = "ROLE=URL", value_parser = peer)]
    peers: Vec<(Role, String)>,
    #[arg(long, hide = true)]
    autostarted: bool,
}

fn peer(text: &str) -> Result<(Role, String), String> {
    let (role, url) = text.split_once('=').ok_or("write it as ROLE=URL")?;
    Ok((Role::from_str(role, true).map_err(|_| format!("there is no role {role:?}"))?, url.into()))
}

pub async fn run(args: Args) -> Result<()> {
    // SQLite creates its own files, and they are to be as private as the rest.
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    let home = Home::from_env()?;
    let settings = Settings::load(&home)?;
    let _telemetry = byleave_runtime::telemetry::init();
    let options = Options {
        database: args.database.filter(|url| !url.is_empty()).unwrap_or(settings.database(&home)),
        listen: args.listen.unwrap_or(settings.listen.clone()),
        roles: args.roles.into_iter().collect(),
        peers: args.peers.into_iter().collect(),
        settings,
        autostarted: args.autostarted,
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
    output::say(&format!("listening on http://{}", server.address));
    server.finished().await
}
