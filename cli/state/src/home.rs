//! The state directory. Any number of processes may use it at once.

use std::{
    env,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use byleave_domain::ids;
use byleave_proto::v1::{ConfigDir, Machine};
use etcetera::BaseStrategy;
use tempfile::NamedTempFile;

/// The files that more than one module uses.
pub mod file {
    /// The local server's URL, once it is ready.
    pub const ADDRESS: &str = "address";
    /// The version of a server that a client started. That server ends when this file goes.
    pub const AUTOSTARTED: &str = "autostarted";
    /// The folder of the connection keepers' sockets. A keeper ends when its socket goes.
    pub const CONNECTIONS: &str = "connections";
    /// Locked for as long as a local server runs.
    pub const SERVER_LOCK: &str = "server.lock";
    /// What a server that a client started writes to standard error.
    pub const SERVER_LOG: &str = "server.log";
    /// The URL of the team's server, after `byleave login`.
    pub const TEAM: &str = "team";
    /// The authority of that server's certificate, if the system does not know it.
    pub const TEAM_CA: &str = "team-ca.pem";
}

/// Which of the two tokens in the state directory. A local server makes the person an admin.
#[derive(Clone, Copy)]
pub enum TokenFile {
    /// The token of the person's own commands.
    Person,
    /// The token of hooks.
    Agent,
}

impl TokenFile {
    /// Its path in the state directory.
    pub fn file(self) -> &'static str {
        match self {
            Self::Person => "tokens/admin",
            Self::Agent => "tokens/agent",
        }
    }

    /// Its counterpart for the team's server.
    pub fn team_file(self) -> &'static str {
        match self {
            Self::Person => "tokens/team-member",
            Self::Agent => "tokens/team-agent",
        }
    }
}

/// The state directory.
#[derive(Clone)]
pub struct Home {
    dir: PathBuf,
}

impl Home {
    /// `$BYLEAVE_HOME`, or `byleave` in the platform's data directory.
    pub fn from_env() -> Result<Self> {
        Self::open(&Self::default_dir()?)
    }

    /// The directory of [`Self::from_env`], which may not exist.
    pub fn default_dir() -> Result<PathBuf> {
        match env::var_os("BYLEAVE_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => Ok(dir.into()),
            None => {
                let platform = etcetera::base_strategy::choose_native_strategy()
                    .context("there is no home directory; set BYLEAVE_HOME")?;
                Ok(platform.data_dir().join("byleave"))
            }
        }
    }

    /// Creates the directory if need be, and closes it to other users.
    pub fn open(dir: &Path) -> Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
            if fs::metadata(dir)?.permissions().mode() & 0o077 != 0 {
                fs::set_permissions(dir, Permissions::from_mode(0o700))?;
            }
            fs::canonicalize(dir)
        };
        let dir = open().with_context(|| {
            format!(
                "cannot use {} for state; set BYLEAVE_HOME to a directory of your own",
                dir.display()
            )
        })?;
        Ok(Self { dir })
    }

    /// Its canonical path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The path of a file in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// `config.toml`, unless `BYLEAVE_CONFIG` names another file, as a container's mount does.
    pub fn settings_file(&self) -> PathBuf {
        super::env("BYLEAVE_CONFIG").map_or_else(|| self.path("config.toml"), PathBuf::from)
    }

    /// This machine's id, made on first use.
    pub fn machine_id(&self) -> Result<String> {
        self.keep("machine-id", || ids::random("machine"))
    }

    /// This machine, as a session or a check names it.
    pub fn machine(&self, accounts: Vec<ConfigDir>) -> Result<Machine> {
        Ok(Machine {
            id: self.machine_id()?,
            accounts,
            home: env::home_dir().unwrap_or_default().to_string_lossy().into_owned(),
            state_dir: self.dir.to_string_lossy().into_owned(),
        })
    }

    /// What the processes of one deployment show each other.
    pub fn service_key(&self) -> Result<String> {
        match super::secret("BYLEAVE_SERVICE_KEY")? {
            Some(key) => Ok(key),
            None => self.keep("service-key", || ids::secret("key")),
        }
    }

    /// A local token, created if it is not there yet. Only a server calls this.
    pub fn provide_token(&self, token: TokenFile) -> Result<String> {
        self.keep(token.file(), || ids::secret("byl"))
    }

    /// A file's text without the space around it, if the file exists.
    pub fn read(&self, name: &str) -> Result<Option<String>> {
        match fs::read_to_string(self.path(name)) {
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| self.cannot("read", name)),
        }
    }

    /// Replaces a file in one step.
    pub fn write(&self, name: &str, value: &str) -> Result<()> {
        let written = self.stage(name, value).and_then(|file| Ok(file.persist(self.path(name))?));
        written.map(drop).with_context(|| self.cannot("write", name))
    }

    /// Removes a file, if it exists.
    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| self.cannot("remove", name)),
        }
    }

    /// Removes the files in one of its folders that have not changed for `age`, as far as it can.
    pub fn remove_older(&self, folder: &str, age: Duration) {
        for entry in fs::read_dir(self.path(folder)).into_iter().flatten().flatten() {
            let changed = entry.metadata().and_then(|file| file.modified());
            if changed.is_ok_and(|at| at.elapsed().is_ok_and(|since| since > age)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Opens a log or a lock file, creating it if need be.
    pub fn append(&self, name: &str) -> Result<File> {
        let file =
            File::options().read(true).append(true).create(true).mode(0o600).open(self.path(name));
        file.with_context(|| self.cannot("open", name))
    }

    /// The value in a file, made on first use. Of racing makers one wins, and all get its value.
    fn keep(&self, name: &str, make: impl FnOnce() -> String) -> Result<String> {
        let path = self.path(name);
        if !path.exists() {
            match self.stage(name, &make()).and_then(|file| Ok(file.persist_noclobber(&path)?)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(error).with_context(|| self.cannot("write", name));
                }
                _ => {}
            }
        }
        let value = self.read(name)?.unwrap_or_default();
        ensure!(!value.is_empty(), "{} is empty; delete it to get a new one", path.display());
        Ok(value)
    }

    fn stage(&self, name: &str, value: &str) -> io::Result<NamedTempFile> {
        let path = self.path(name);
        let dir = path.parent().unwrap_or(&self.dir);
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = NamedTempFile::new_in(dir)?;
        writeln!(file, "{value}")?;
        file.as_file().sync_all()?;
        Ok(file)
    }

    fn cannot(&self, verb: &str, name: &str) -> String {
        format!("cannot {verb} {}", self.path(name).display())
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, thread};

    use super::*;

    #[test]
    fn racing_makers_agree_on_one_private_token() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().join("home");
        let tokens: BTreeSet<_> = thread::scope(|scope| {
            let make = || Home::open(&dir).unwrap().provide_token(TokenFile::Person).unwrap();
            let racers: Vec<_> = (0..20).map(|_| scope.spawn(make)).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        assert_eq!(tokens.len(), 1);
        let mode = |name| fs::metadata(dir.join(name)).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(""), mode("tokens"), mode("tokens/admin")], [0o700, 0o700, 0o600]);
        assert_eq!(fs::read_dir(dir.join("tokens")).unwrap().count(), 1);
    }
}
