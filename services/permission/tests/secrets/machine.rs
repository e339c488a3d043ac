//! A home with a project in it, and secrets in both.

use std::{fs, os::unix::fs::symlink, path::Path};

use byleave_disk::git;
use byleave_policy::{CAREFUL, Layer, Policy, PolicyFile};
use byleave_proto::v1::{self, Call, CheckResponse, Place};
use serde_json::json;

const TRACKED: &str = ".gitignore README.md .env.example .env.local.example src/main.rs src/config.env.ts \
    docs/guide.md tests/fixture.pem";
const UNTRACKED: &str = ".env config/prod.env config/app.toml build/tls.key ../.ssh/id_rsa \
    ../.local/state/byleave/tokens/admin";

pub struct Machine {
    _scratch: tempfile::TempDir,
    pub home: String,
    pub project: String,
}

/// The layers, weakest first.
pub fn policy(files: &[&str]) -> Policy {
    Policy::compile(&Vec::from_iter(files.iter().enumerate().map(|(at, text)| layer(at, text))))
}

pub fn layer(position: usize, text: &str) -> Layer {
    let file = PolicyFile::parse(text.as_bytes()).unwrap();
    Layer { scope: format!("scope{position}"), version: 1, file }
}

pub fn careful() -> Policy {
    policy(&[CAREFUL])
}

/// The careful, and over it a scope with these surfaces.
pub fn careful_with(surfaces: &str) -> Policy {
    policy(&[CAREFUL, &format!(r#"{{"permission": {{{surfaces}}}}}"#)])
}

impl Machine {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = format!("{}/home", scratch.path().canonicalize().unwrap().display());
        let machine = Self { _scratch: scratch, project: format!("{home}/shop"), home };
        for name in TRACKED.split_whitespace().chain(UNTRACKED.split_whitespace()) {
            machine.write(name, "");
        }
        machine.write(".gitignore", ".env\n*.env\nbuild/\n");
        machine.git(&["init", "-q"]);
        machine.git(&Vec::from_iter(["add"].into_iter().chain(TRACKED.split_whitespace())));
        machine
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(&self.project).unwrap();
        let path = Path::new(&self.project).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn link(&self, name: &str, target: &str) {
        symlink(target, Path::new(&self.project).join(name)).unwrap();
    }

    pub fn git(&self, args: &[&str]) {
        assert!(git::command(self.project.as_ref()).args(args).status().unwrap().success());
    }

    /// Evaluates a command, or `@tool input`.
    pub async fn check(&self, policy: &Policy, call: &str) -> CheckResponse {
        let call = call.replace("{HOME}", &self.home);
        let (tool, input_json) = match call.strip_prefix('@').and_then(|it| it.split_once(' ')) {
            Some((tool, input)) => (tool.to_owned(), input.to_owned()),
            None => ("bash".to_owned(), json!({ "command": call }).to_string()),
        };
        let call = Call { tool, input_json, cwd: self.project.clone(), ..Call::default() };
        let state_dir = format!("{}/.local/state/byleave", self.home);
        let machine = v1::Machine { home: self.home.clone(), state_dir, ..Default::default() };
        let place =
            Place { machine: Some(machine), run_dir: self.project.clone(), ..Default::default() };
        byleave_permission::check_locally(policy, call, place).await.unwrap()
    }

    /// Checks lines of a verdict and a call.
    pub async fn expect(&self, policy: &Policy, table: &str) {
        let mut wrong = Vec::new();
        for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (expected, call) = line.split_once(' ').unwrap();
            let checked = self.check(policy, call).await;
            if checked.verdict().to_string() != expected {
                wrong.push(format!("{line}\n    {}", checked.reason));
            }
        }
        assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    }
}
