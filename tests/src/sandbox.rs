//! A scratch machine: its own home, `BYLEAVE_HOME`, `PATH` and copy of the binary.

use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use byleave_proto::v1::Machine;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::{Execute, Signal, process, tools};

/// All that is on a sandbox's `PATH` besides `byleave`, so that no agent of the developer's runs.
const UTILITIES: &str = "awk bash cat cut env git grep head ls mkdir mktemp sed sh sleep touch tr";

/// Everything that one test may touch. Dropping it kills what still runs there.
pub struct Sandbox {
    root: PathBuf,
    binary: PathBuf,
    _scratch: [TempDir; 2],
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// An empty machine, whose local server picks a free port.
    pub fn new() -> Self {
        // A private hard link tells this sandbox's processes, detached ones too, from all others.
        let built = tools::byleave();
        let beside = TempDir::with_prefix_in("sandbox-", built.parent().unwrap()).unwrap();
        let binary = beside.path().canonicalize().unwrap().join("byleave");
        fs::hard_link(built, &binary).unwrap();

        let scratch = TempDir::with_prefix("sandbox-").unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for dir in ["bin", "home", "state", "tmp", "work"] {
            fs::DirBuilder::new().mode(0o700).create(root.join(dir)).unwrap();
        }
        let sandbox = Self { root, binary, _scratch: [scratch, beside] };
        sandbox.write(
            "state/config.toml",
            "listen = \"127.0.0.1:0\"\ndesktop_notifications = false\n",
        );
        sandbox.link("bin/byleave", &sandbox.binary);
        for name in UTILITIES.split(' ') {
            if let Some(program) = tools::system(name) {
                sandbox.link(&format!("bin/{name}"), program);
            }
        }
        sandbox
    }

    /// The canonical path of `relative`. `BYLEAVE_HOME` is `state`, and commands run in `work`.
    pub fn path(&self, relative: &str) -> String {
        self.root.join(relative).into_os_string().into_string().unwrap()
    }

    /// Makes a directory and returns its path.
    pub fn dir(&self, relative: &str) -> String {
        fs::create_dir_all(self.path(relative)).unwrap();
        self.path(relative)
    }

    /// Writes a file and returns its path.
    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(relative);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Puts a bash script on the `PATH`.
    pub fn script(&self, name: &str, body: &str) {
        let path =
            self.write(&format!("bin/{name}"), format!("#!{}\n{body}\n", self.path("bin/bash")));
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
    }

    /// Makes a symbolic link and returns its path.
    pub fn link(&self, relative: &str, target: impl AsRef<Path>) -> String {
        symlink(target, self.path(relative)).unwrap();
        self.path(relative)
    }

    /// Adds lines to `config.toml`.
    pub fn configure(&self, lines: &str) {
        self.write("state/config.toml", format!("{}\n{lines}\n", self.state("config.toml")));
    }

    /// Runs git in a directory, and returns what it prints.
    pub async fn git(&self, dir: &str, args: &[&str]) -> String {
        let mut git = self.command(self.path("bin/git"));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", dir]);
        git.args(args).run().await.success().trim().to_owned()
    }

    /// Makes a repository with one commit and returns its path.
    pub async fn repository(&self, relative: &str) -> String {
        self.write(&format!("{relative}/README.md"), "Sells kites\n");
        let dir = self.path(relative);
        for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Start"]] {
            self.git(&dir, args).await;
        }
        dir
    }

    /// A one-line file of `BYLEAVE_HOME`, such as `address`.
    pub fn state(&self, name: &str) -> String {
        let path = self.path(&format!("state/{name}"));
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        text.trim().to_owned()
    }

    /// This sandbox as a machine whose disk no server reads.
    pub fn remote_machine(&self) -> Machine {
        let id = self.root.file_name().unwrap().to_string_lossy().into_owned();
        Machine { id, home: self.path("home"), state_dir: self.path("state"), accounts: Vec::new() }
    }

    /// `program`, with nothing of the developer's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path("work")).envs([
            ("BYLEAVE_HOME", self.path("state")),
            ("HOME", self.path("home")),
            ("PATH", self.path("bin")),
            ("SHELL", self.path("bin/bash")),
            ("TMPDIR", self.path("tmp")),
        ]);
        command
    }

    /// The command line, with these arguments.
    pub fn byleave(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(args);
        command
    }

    /// What a command prints with `--json`.
    pub async fn json(&self, args: &[&str]) -> Value {
        self.byleave(args).arg("--json").run().await.json()
    }

    /// How many `byleave` processes run here, whoever started them.
    pub fn byleave_processes(&self) -> usize {
        process::count(&self.binary)
    }

    /// Sends SIGKILL to the hooks among them.
    pub fn kill_hooks(&self) {
        process::signal_command(&self.binary, "hook", Signal::Kill);
    }

    /// Sends SIGKILL to those that watch over a confined command.
    pub fn kill_supervisors(&self) {
        process::signal_command(&self.binary, "--supervisor", Signal::Kill);
    }

    /// The process ids of those that hold a connection to a server.
    pub fn connection_keepers(&self) -> Vec<u32> {
        process::with_argument(&self.binary, "keep-connection")
    }

    /// Sends them a signal.
    pub fn signal_connection_keepers(&self, signal: Signal) {
        process::signal_command(&self.binary, "keep-connection", signal);
    }

    /// Sends SIGKILL to all of them.
    pub fn kill_byleave(&self) {
        process::kill_all(&self.binary);
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.kill_byleave();
    }
}
