//! `byleave keep-connection`: passes hooks' calls on to one server, over one connection.

use std::{
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use byleave_rpc::{Handler, Transport, serve};
use tokio::{
    net::UnixListener,
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::VARIABLES;

/// It ends after this long without a call.
const IDLE_TIME: Duration = Duration::from_secs(15 * 60);
/// Often enough that no proxy on the way takes the connection for idle.
const CHECK_PERIOD: Duration = Duration::from_secs(15);
const CHECK_TIMEOUT: Duration = Duration::from_secs(8);

/// Hold a connection to a server for hooks
#[derive(clap::Args)]
pub struct Args {
    pub(super) socket: PathBuf,
    pub(super) url: String,
    pub(super) ca: Option<PathBuf>,
}

impl Args {
    /// Starts a keeper, with no token in its environment.
    pub(super) fn spawn(self) -> io::Result<()> {
        // The host waits for every copy of its hook's pipes to close.
        close_fds::set_fds_cloexec(3, &[]);
        let variables = VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
        let mut keeper = Command::new(env::current_exe()?);
        keeper.args(["keep-connection", "--"]).arg(self.socket).arg(self.url).args(self.ca);
        keeper.env_clear().envs(variables);
        keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        keeper.spawn().map(drop)
    }
}

/// Serves until no hook calls, the server is lost, or the socket is gone or another keeper's.
pub async fn run(Args { socket, url, ca }: Args) -> Result<()> {
    rustix::process::setsid()?;
    let server = Transport::connect_trusting(&url, ca.as_deref())?;
    // Only now, since a variable may name a file by a relative path.
    env::set_current_dir("/")?;
    let (listener, inode) = listen(&socket)?;
    let owns_socket = || socket.metadata().is_ok_and(|found| found.ino() == inode);

    let (called, end) = (Arc::new(Notify::new()), CancellationToken::new());
    let serving = serve::run_on_unix_socket(listener, forward(&server, &called), end.clone());
    let serving = tokio::spawn(serving);
    let idle = async { while timeout(IDLE_TIME, called.notified()).await.is_ok() {} };
    let lost = async {
        while owns_socket() && timeout(CHECK_TIMEOUT, server.is_reachable()).await == Ok(true) {
            sleep(CHECK_PERIOD).await;
        }
    };
    tokio::select! {
        () = idle => {}
        () = lost => {}
    }
    if owns_socket() {
        let _ = fs::remove_file(&socket);
    }
    end.cancel();
    let _ = timeout(CHECK_TIMEOUT, serving).await;
    Ok(())
}

/// Takes the place of any other socket in one step. Returns the new one's inode too.
fn listen(socket: &Path) -> Result<(UnixListener, u64)> {
    fs::create_dir_all(socket.parent().context("the socket has no directory")?)?;
    let staged = socket.with_file_name(process::id().to_string());
    let listener = UnixListener::bind(&staged)?;
    let inode = staged.metadata()?.ino();
    fs::rename(staged, socket)?;
    Ok((listener, inode))
}

fn forward(server: &Transport, called: &Arc<Notify>) -> Handler {
    let (server, called) = (server.clone(), called.clone());
    Handler::routing(move |mut request| {
        called.notify_one();
        // The connection adds its own, which is how the server learns byleave's version.
        request.headers_mut().remove("user-agent");
        server.start(request)
    })
}
