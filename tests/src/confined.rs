//! `byleave confine`, given its ticket directly, as a hook would write it.

use std::{ffi::OsStr, fs, os::unix::fs::lchown, path::Path};

use byleave_proto::v1::{Enforcement, Place, RunRules};
use byleave_sandbox::{Bubblewrap, Ticket};
use serde_json::Value;
use tokio::process::Command;

use crate::{Execute, Finished, Sandbox, tools};

const NOBODY: u32 = 65534;

/// A scratch machine whose commands run in the real sandbox, under the starter policy.
pub struct Confined {
    /// The machine. The run's directory is its `work`.
    pub machine: Sandbox,
    /// What each command's ticket is made from.
    pub ticket: Ticket,
    is_nobody: bool,
}

impl Default for Confined {
    fn default() -> Self {
        Self::new()
    }
}

impl Confined {
    /// One whose commands run as this user.
    pub fn new() -> Self {
        let machine = Sandbox::new();
        machine.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        let place = Place {
            machine: Some(machine.remote_machine()),
            run_dir: machine.path("work"),
            ..Place::default()
        };
        let rules = RunRules {
            run_id: "run-1".into(),
            place: Some(place),
            layers: vec![byleave_policy::without_named_commands(byleave_policy::STARTER)],
            ..RunRules::default()
        };
        let path = tools::pinned("bwrap").canonicalize().unwrap().display().to_string();
        let ticket = Ticket {
            enforcement: Enforcement { confined: true, rules: Some(rules), ..Default::default() },
            state_dir: machine.path("state"),
            bubblewrap: Bubblewrap { path, overlays: true },
            ..Ticket::default()
        };
        Self { machine, ticket, is_nobody: false }
    }

    /// One for this user and, if that is root, one for an ordinary user.
    pub fn for_each_user() -> Vec<Self> {
        let nobody = || Self { is_nobody: true, ..Self::new() };
        [Self::new()].into_iter().chain(rustix::process::geteuid().is_root().then(nobody)).collect()
    }

    /// The rules that the next command gets.
    pub fn rules(&mut self) -> &mut RunRules {
        self.ticket.enforcement.rules.as_mut().unwrap()
    }

    /// Adds a layer with this `permission`.
    pub fn add_rules(&mut self, permission: Value) {
        self.rules().layers.push(serde_json::json!({"permission": permission}).to_string());
    }

    /// Makes `relative` the run's directory.
    pub fn work_in(&mut self, relative: &str) {
        let dir = self.machine.path(relative);
        self.rules().place.as_mut().unwrap().run_dir = dir;
    }

    /// `script`, ready to run confined in the run's directory.
    pub fn command(&self, script: &str) -> Command {
        let ticket = Ticket { command: script.into(), ..self.ticket.clone() }.write().unwrap();
        let mut binary = fs::read_link(self.machine.path("bin/byleave")).unwrap();
        if self.is_nobody {
            // The build's directory may be closed to others.
            let own = self.machine.path("bin/byleave-for-nobody");
            if !Path::new(&own).exists() && fs::hard_link(&binary, &own).is_err() {
                fs::copy(&binary, &own).unwrap();
            }
            binary = own.into();
            give_to_nobody(self.machine.path("").as_ref());
        }
        let mut command = self.as_its_user(binary);
        command.arg("confine").arg(ticket);
        command
    }

    /// `program`, outside the sandbox.
    pub fn as_its_user(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.machine.command(program);
        if self.is_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.env("PATH", format!("{}:/usr/bin:/bin", self.machine.path("bin")));
        command.current_dir(&self.ticket.rules().unwrap().place.as_ref().unwrap().run_dir);
        command
    }

    /// Runs `script` to its end.
    pub async fn run(&self, script: &str) -> Finished {
        self.command(script).run().await
    }

    /// What `script` prints. It must succeed, and stops at its first failure.
    pub async fn output(&self, script: &str) -> String {
        self.run(&format!("set -e; {script}")).await.success()
    }

    /// The text of a file outside the sandbox, if it is there.
    pub fn read(&self, relative: &str) -> Option<String> {
        fs::read_to_string(self.machine.path(relative)).ok()
    }

    /// Runs git outside the sandbox, whoever owns the repository.
    pub async fn git(&self, relative: &str, args: &[&str]) -> String {
        let args = [&["-c", "safe.directory=*", "-c", "protocol.file.allow=always"], args].concat();
        self.machine.git(&self.machine.path(relative), &args).await
    }
}

fn give_to_nobody(path: &Path) {
    let Ok(found) = path.symlink_metadata() else { return };
    if std::os::unix::fs::MetadataExt::uid(&found) != NOBODY
        && !path.ends_with("byleave-for-nobody")
    {
        let _ = lchown(path, Some(NOBODY), Some(NOBODY));
    }
    let entries = found.is_dir().then(|| fs::read_dir(path).ok()).flatten();
    entries.into_iter().flatten().flatten().for_each(|entry| give_to_nobody(&entry.path()));
}
