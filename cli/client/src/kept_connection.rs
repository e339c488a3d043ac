//! A connection to a remote server that outlives a hook, so that the next needs no handshake.
//!
//! A process of its own, the [`keeper`], holds it and takes calls on a socket in the state
//! directory, which no confined command can see. It has no token. A call that fails through it is
//! sent again directly.

pub mod keeper;

use std::{
    cell::Cell,
    env, fs,
    os::unix::net::SocketAddr,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use byleave_domain::ids;
use byleave_state::file;
use tokio::time::{sleep, timeout};

use super::{Attempt, Client, Target, Transport};

/// While a call waits, its connection is checked this often. After a laptop's sleep, a dead one
/// reports no error.
const CHECK_PERIOD: Duration = Duration::from_millis(500);
const CHECK_TIMEOUT: Duration = Duration::from_millis(1500);

/// What decides how a server is reached, and which certificates count.
const VARIABLES: [&str; 9] = [
    "ALL_PROXY",
    "BYLEAVE_CA",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "all_proxy",
    "https_proxy",
    "no_proxy",
];

/// The way to a server through its keeper.
pub(super) struct KeptConnection {
    transport: Transport,
    socket: PathBuf,
    has_failed: Cell<bool>,
}

impl Client {
    /// The same client, through the connection that is kept to its server. If there is none yet,
    /// it starts one for later calls.
    ///
    /// A pinned server has none, since the person could put anything behind that socket.
    pub async fn with_kept_connection(&self) -> Self {
        Self { kept: self.kept_connection().await.map(Rc::new), ..self.clone() }
    }

    async fn kept_connection(&self) -> Option<KeptConnection> {
        let (Target::Named { url: Some(url), .. } | Target::Team { url, .. }) = &self.link.target
        else {
            return None;
        };
        let (url, token) = (url.trim(), self.token().ok()?);
        let ca = self.authority(url).ok()?;
        let socket = self.home().path(file::CONNECTIONS).join(socket_name(url, ca.as_deref()));
        // A socket's path has room for about 100 bytes.
        SocketAddr::from_pathname(&socket).ok()?;
        let Ok(transport) = Transport::connect_unix(&socket).await else {
            let _ = keeper::Args { socket, url: url.to_owned(), ca }.spawn();
            return None;
        };
        let transport = transport.with_bearer(&token).ok()?;
        Some(KeptConnection { transport, socket, has_failed: false.into() })
    }
}

impl KeptConnection {
    /// Tries `call` once, and says whether it succeeded.
    pub async fn attempt<'a>(&self, call: &dyn Fn(Transport) -> Attempt<'a>) -> bool {
        let succeeded = !self.has_failed.get()
            && tokio::select! {
                result = call(self.transport.clone()) => result.is_ok(),
                () = self.stalled() => {
                    // The next hook starts another keeper.
                    let _ = fs::remove_file(&self.socket);
                    false
                }
            };
        self.has_failed.set(!succeeded);
        succeeded
    }

    /// Returns once the server no longer answers this way. A call that is only slow goes on.
    async fn stalled(&self) {
        loop {
            sleep(CHECK_PERIOD).await;
            if timeout(CHECK_TIMEOUT, self.transport.is_reachable()).await != Ok(true) {
                return;
            }
        }
    }
}

/// Hooks share a keeper only if each would have made the same connection.
fn socket_name(url: &str, ca: Option<&Path>) -> String {
    let ca = ca.map(PathBuf::from).or_else(|| env::var_os("BYLEAVE_CA").map(PathBuf::from));
    let authority = ca.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
    let variables = format!("{:?}", VARIABLES.map(env::var_os));
    ids::derived("to", &[env!("CARGO_PKG_VERSION"), url, &authority, &variables])
}
