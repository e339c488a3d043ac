//! Finding the local server, and starting one when there is none.

use std::{
    env,
    fs::{File, TryLockError},
    io::{Read, Seek, SeekFrom},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use semver::Version;
use tokio::{process::Command, time::sleep};

use byleave_state::{Home, Settings, file};

const POLL: Duration = Duration::from_millis(10);

/// The URL of the local server, if one is ready. An address that a dead server left behind is
/// never used: anyone may have its port by now.
pub async fn find(home: &Home) -> Result<Option<String>> {
    let lock = StartLock::take(home).await?;
    if lock.server_runs()? { home.read(file::ADDRESS) } else { Ok(None) }
}

/// Whether a local server runs, ready or not.
pub async fn is_running(home: &Home) -> Result<bool> {
    StartLock::take(home).await?.server_runs()
}

/// The URL of the local server, after starting one if there is none or only an outdated one.
pub async fn find_or_start(home: &Home) -> Result<String> {
    let lock = StartLock::take(home).await?;
    if home.read(file::AUTOSTARTED)?.is_some_and(|theirs| outdated(&theirs)) {
        home.remove(file::AUTOSTARTED)?;
        while lock.server_runs()? {
            sleep(POLL).await;
        }
    }
    loop {
        // If this start fails because someone ran `serve` just now, theirs will do.
        if !lock.server_runs()?
            && let Err(error) = start(home).await
            && !lock.server_runs()?
        {
            return Err(error);
        }
        match home.read(file::ADDRESS)? {
            Some(url) => return Ok(url),
            None => sleep(POLL).await,
        }
    }
}

fn outdated(theirs: &str) -> bool {
    let versions = (Version::parse(theirs), Version::parse(env!("CARGO_PKG_VERSION")));
    matches!(versions, (Ok(theirs), Ok(ours)) if theirs < ours)
}

async fn start(home: &Home) -> Result<()> {
    Settings::in_force(home)?;
    let mut log = home.append(file::SERVER_LOG)?;
    let logged = log.metadata()?.len();
    // The last two lead to the desktop, for notifications.
    let kept = ["HOME", "USER", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"]
        .into_iter()
        .filter_map(|name| Some((name, env::var_os(name)?)));
    let status = Command::new(env::current_exe()?)
        .arg("detach")
        .env_clear()
        .envs(kept)
        .env("BYLEAVE_HOME", home.dir())
        .env("BYLEAVE_CONFIG", std::path::absolute(home.settings_file())?)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(home.append(file::SERVER_LOG)?)
        .status()
        .await
        .context("cannot start the local server")?;
    if status.success() {
        return Ok(());
    }
    let mut said = String::new();
    log.seek(SeekFrom::Start(logged))?;
    log.read_to_string(&mut said)?;
    let cause = said.lines().last().unwrap_or_default().trim_start_matches("byleave: ");
    bail!("the local server did not start: {cause} (see {})", home.path(file::SERVER_LOG).display())
}

/// Held by the one client that is looking for the server or starting it.
struct StartLock<'a> {
    home: &'a Home,
    _lock: File,
}

impl<'a> StartLock<'a> {
    async fn take(home: &'a Home) -> Result<Self> {
        let lock = home.append("start.lock")?;
        while !acquire(&lock)? {
            sleep(POLL).await;
        }
        Ok(Self { home, _lock: lock })
    }

    /// Needs the lock, or one client's check would look like a server to another.
    fn server_runs(&self) -> Result<bool> {
        Ok(!acquire(&self.home.append(file::SERVER_LOCK)?)?)
    }
}

fn acquire(lock: &File) -> Result<bool> {
    match lock.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock a file in BYLEAVE_HOME"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_server_is_replaced() {
        assert!(outdated("0.0.9"));
        assert!(!outdated(env!("CARGO_PKG_VERSION")));
        assert!(!outdated("10.0.0"));
        assert!(!outdated("unknown"));
    }

    #[tokio::test]
    async fn an_address_counts_only_while_its_server_holds_the_lock() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::open(dir.path()).unwrap();
        home.write(file::ADDRESS, "http://127.0.0.1:1").unwrap();
        assert_eq!(find(&home).await.unwrap(), None);
        let server = home.append(file::SERVER_LOCK).unwrap();
        server.lock().unwrap();
        assert_eq!(find(&home).await.unwrap().unwrap(), "http://127.0.0.1:1");
    }
}
