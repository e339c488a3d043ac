//! The file in which the hook tells `byleave confine` what to run, and under which rules.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use byleave_client::PinnedServer;
use byleave_proto::v1::{Enforcement, RunRules};
use byleave_state::Home;
use prost::Message;

use crate::{
    error::{Error, Result, Step},
    launch::Launch,
    probe::Bubblewrap,
    programs, store,
};

const DIRECTORY: &str = "sandbox/tickets";

/// A host may hold an allowed command at a prompt of its own for this long.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// What chooses a client's server. A host may keep these from the commands that it runs.
pub(crate) const SERVER_VARIABLES: [&str; 3] = ["BYLEAVE_URL", "BYLEAVE_TOKEN", "BYLEAVE_CA"];

/// One allowed command, and all that is needed to confine it without the server.
#[derive(Clone, PartialEq, Message)]
pub struct Ticket {
    /// The rules, with the run and the session.
    #[prost(message, required, tag = "1")]
    pub enforcement: Enforcement,
    /// The command as the agent wrote it.
    #[prost(string, tag = "2")]
    pub command: String,
    /// The shell for `byleave confine TICKET`. When empty, it is bash, or else sh.
    #[prost(string, tag = "3")]
    pub shell: String,
    /// The state directory.
    #[prost(string, tag = "4")]
    pub state_dir: String,
    /// The bubblewrap to use.
    #[prost(message, required, tag = "5")]
    pub bubblewrap: Bubblewrap,
    /// The URL of a managed install's server, or nothing.
    #[prost(string, tag = "6")]
    pub pinned_url: String,
    /// The file of its certificate's authority, or nothing.
    #[prost(string, tag = "7")]
    pub pinned_ca: String,
    /// The hook's `BYLEAVE_URL`, `BYLEAVE_TOKEN` and `BYLEAVE_CA`, where it has them.
    #[prost(btree_map = "string, string", tag = "8")]
    pub server_variables: BTreeMap<String, String>,
}

impl Ticket {
    /// A ticket for `command`, which reaches the server as this process does.
    pub fn new(
        home: &Home,
        bubblewrap: Bubblewrap,
        enforcement: Enforcement,
        command: String,
        pinned: Option<&PinnedServer>,
    ) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let variable = |name: &&str| Some(((*name).to_owned(), byleave_state::env(name)?));
        Self {
            enforcement,
            command,
            shell: String::new(),
            state_dir: text(home.dir()),
            bubblewrap,
            pinned_url: pinned.map(|server| server.url.clone()).unwrap_or_default(),
            pinned_ca: pinned.and_then(|server| server.ca.as_deref()).map(text).unwrap_or_default(),
            server_variables: SERVER_VARIABLES.iter().filter_map(variable).collect(),
        }
    }

    /// Saves it under a new name in the state directory, and gives the argument for `byleave confine`.
    pub fn write(&self) -> Result<PathBuf> {
        let dir = Path::new(&self.state_dir).join(DIRECTORY);
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).step("write a ticket")?;
        store::remove_older(&dir, LIFETIME);
        let mut name = tempfile::Builder::new();
        let mut file = name.prefix("").rand_bytes(20).tempfile_in(dir).step("write a ticket")?;
        file.write_all(&self.encode_to_vec()).step("write a ticket")?;
        Ok(file.keep().step("write a ticket")?.1)
    }

    /// Reads a ticket. It stays valid, since a host may try a command twice.
    pub fn read(path: &Path) -> Result<Self> {
        let invalid = || Error::Ticket(path.to_owned());
        let resolved = path.canonicalize().map_err(|_| invalid())?;
        let bytes = resolved.is_file().then(|| fs::read(&resolved).ok()).flatten();
        let ticket = bytes.and_then(|bytes| Self::decode(bytes.as_slice()).ok());
        let is_in_place =
            |ticket: &Self| resolved.starts_with(&ticket.state_dir) && !ticket.state_dir.is_empty();
        ticket.filter(is_in_place).ok_or_else(invalid)
    }

    /// Its command, for its shell to run.
    pub fn launch(&self) -> Launch {
        let program = match self.shell.as_str() {
            "" => programs::installed("bash").unwrap_or_else(|| "/bin/sh".into()),
            shell => shell.into(),
        };
        let args = vec!["-c".into(), self.command.clone().into()];
        Launch { program: program.into(), args, ..Launch::default() }
    }

    /// The rules in force.
    pub fn rules(&self) -> Result<&RunRules> {
        self.enforcement
            .rules
            .as_ref()
            .ok_or_else(|| Error::Start("the server sent no rules".into()))
    }

    /// The server of a managed install, for `Client::for_hook`.
    pub fn pinned(&self) -> Option<PinnedServer> {
        let ca = Some(&self.pinned_ca).filter(|ca| !ca.is_empty()).map(PathBuf::from);
        (!self.pinned_url.is_empty()).then(|| PinnedServer { url: self.pinned_url.clone(), ca })
    }
}
