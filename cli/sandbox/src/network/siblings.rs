//! The other live commands of a run, whose servers this one may reach.
//!
//! Each supervisor listens on a Unix socket in the state directory, which no sandbox can see. A
//! peer sends a port, and gets one byte and then that server; or port zero, and gets the list.

use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder, File},
    io,
    os::{fd::AsRawFd, unix::fs::DirBuilderExt},
    path::{Path, PathBuf},
    time::Duration,
};

use byleave_domain::ids;
use byleave_state::Home;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    time::timeout,
};

use super::listening;

const DIRECTORY: &str = "sandbox/network";

/// In place of a port: asks for the list of them.
pub(super) const LIST: u16 = 0;

/// A stopped supervisor must not hold up the others.
const REPLY_TIMEOUT: Duration = Duration::from_millis(500);
/// Sockets this old are tested, and removed if their supervisor was killed.
const STALE_AFTER: Duration = Duration::from_secs(60 * 60);

/// This command's place among its run's.
pub(super) struct Siblings {
    pub listener: UnixListener,
    /// A socket's path has at most 107 bytes, so the directory is named by this descriptor.
    directory: File,
    /// How the names of the run's sockets start.
    run: String,
    name: String,
}

impl Siblings {
    pub fn join(home: &Home, run_id: &str) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(home.path(DIRECTORY))?;
        let directory = File::open(home.path(DIRECTORY))?;
        let run = ids::derived("run", &[run_id]);
        let name = ids::random(&run);
        remove_stale(&short_path(&directory));
        let listener = UnixListener::bind(short_path(&directory).join(&name))?;
        Ok(Self { listener, directory, run, name })
    }

    /// The ports of the others' servers.
    pub async fn ports(&self) -> BTreeSet<u16> {
        let mut ports = BTreeSet::new();
        for socket in self.others() {
            let mut list = Vec::new();
            let asking = async { send(&socket, LIST).await?.read_to_end(&mut list).await };
            if let Ok(Ok(_)) = timeout(REPLY_TIMEOUT, asking).await {
                ports.extend(listening::decode(&list));
            }
        }
        ports
    }

    /// Connects to the server that one of the others has on `port`.
    pub async fn connect(&self, port: u16) -> Option<UnixStream> {
        for socket in self.others().into_iter().filter(|_| port != LIST) {
            let asking = async {
                let mut stream = send(&socket, port).await?;
                stream.read_u8().await.map(|_| stream)
            };
            if let Ok(Ok(stream)) = timeout(REPLY_TIMEOUT, asking).await {
                return Some(stream);
            }
        }
        None
    }

    fn others(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(short_path(&self.directory)).into_iter().flatten().flatten();
        let is_other = |name: &str| name.starts_with(&self.run) && name != self.name;
        entries
            .filter(|it| is_other(&it.file_name().to_string_lossy()))
            .map(|it| it.path())
            .collect()
    }
}

impl Drop for Siblings {
    fn drop(&mut self) {
        let _ = fs::remove_file(short_path(&self.directory).join(&self.name));
    }
}

fn short_path(directory: &File) -> PathBuf {
    format!("/proc/self/fd/{}", directory.as_raw_fd()).into()
}

async fn send(socket: &Path, port: u16) -> io::Result<UnixStream> {
    let mut stream = UnixStream::connect(socket).await?;
    stream.write_u16(port).await?;
    Ok(stream)
}

fn remove_stale(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
        // A live stream socket refuses a datagram with another error, and never makes us wait.
        let is_dead = || {
            let tried =
                std::os::unix::net::UnixDatagram::unbound().and_then(|it| it.connect(entry.path()));
            tried.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        };
        if age.is_some_and(|age| age > STALE_AFTER) && is_dead() {
            let _ = fs::remove_file(entry.path());
        }
    }
}
