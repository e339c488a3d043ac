//! The sandbox's only way out: a proxy in the supervisor that applies the `network` rules.
//!
//! The supervisor calls [`Network::new`]. If that gives a network, it starts bubblewrap with
//! `--unshare-net`, sets [`variables`], hands the channel to the sandbox's first process, and waits
//! for the command inside [`Network::serve_until`]. That process calls [`start_helper`] before it
//! starts the command, and stays alive for as long as the command or its jobs do.

mod accept;
mod addresses;
mod answers;
mod connect;
mod helper;
mod http;
mod listening;
mod ports;
mod siblings;
mod upstream;

use std::{io, os::fd::OwnedFd, rc::Rc, time::Duration};

use rustix::{
    io::Errno,
    net::{AddressFamily, SocketType},
};
use tokio::{task::LocalSet, time::timeout};

use answers::Answers;
pub use answers::Setup;
use connect::{Connections, Connector, PROXY_ADDRESS};
use helper::Helper;
pub use helper::start_helper;
use ports::Ports;

/// How long what a command sent just before it ended has to get through.
const DRAIN: Duration = Duration::from_millis(100);

/// The supervisor's end of a sandbox's network.
pub struct Network {
    setup: Setup,
    channel: OwnedFd,
}

impl Network {
    /// The network, and the channel for [`start_helper`], which is a socket. `None` if no policy
    /// has `network` rules, or this process has no network: the sandbox then shares what it has.
    pub fn new(setup: Setup) -> io::Result<Option<(Self, OwnedFd)>> {
        let is_limited =
            setup.inherited.iter().chain([&setup.policy]).any(|it| it.limits_network());
        if !is_limited || is_cut_off() {
            return Ok(None);
        }
        let (channel, inside) = helper::channel()?;
        Ok(Some((Self { setup, channel }, inside)))
    }

    /// Serves the sandbox until `end` is ready, and then withdraws the asks that are still open.
    ///
    /// It needs a Tokio runtime with I/O and time, on the thread that made the client.
    pub async fn serve_until<T>(self, end: impl Future<Output = T>) -> T {
        let answers = Rc::new(Answers::new(self.setup));
        let connections = Connections::default();
        let serving = async {
            let connector = Connector::new(Helper::new(self.channel)?, &answers, &connections);
            let proxy = connector.helper.listen(PROXY_ADDRESS).await?;
            let ports = Ports::open(&connector).await;
            connector.helper.release().await?;
            tokio::join!(http::serve(proxy, &connector), ports.keep_up());
            io::Result::Ok(())
        };
        let serving = async {
            // The helper then finds its channel closed, and no command starts.
            if let Err(error) = serving.await
                && !matches!(
                    error.kind(),
                    io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
                )
            {
                answers.tell(format!("the sandbox's network did not start: {error}"));
            }
            std::future::pending().await
        };
        let ending = async {
            let output = end.await;
            answers.withdraw().await;
            let _ = timeout(DRAIN, connections.closed()).await;
            output
        };
        let both = async {
            tokio::select! {
                biased;
                never = serving => never,
                output = ending => output,
            }
        };
        LocalSet::new().run_until(both).await
    }
}

/// Whether an outer sandbox, such as Codex's, forbids every IP socket. Its filter holds for the
/// command too, and would stop bubblewrap from setting up a network of its own.
fn is_cut_off() -> bool {
    let failure = |family| rustix::net::socket(family, SocketType::STREAM, None).err();
    failure(AddressFamily::INET) == Some(Errno::PERM) && failure(AddressFamily::INET6).is_some()
}

/// The variables to set in the sandbox, over the person's own.
pub fn variables() -> Vec<(&'static str, String)> {
    let proxy = format!("http://{PROXY_ADDRESS}");
    let names =
        ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
    let mut variables = Vec::from(names.map(|name| (name, proxy.clone())));
    // Loopback goes through the proxy too, so that a port outside can be asked for.
    variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, String::new())));
    variables.push(("NODE_USE_ENV_PROXY", "1".to_owned()));
    variables
}
