//! Where the hosts keep their rules, and what a file's place says of its scope.

use std::{
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use byleave_hosts::import::Host;

use byleave_state as state;

const PI_CONFIG: &str = "extensions/pi-permission-system/config.json";
/// The directories in which a project keeps a host's settings.
const PROJECT_DIRECTORIES: &[&str] = &[".pi", ".claude", ".codex", ".gemini", ".opencode"];
/// Where the settings for a whole machine are.
const SYSTEM_DIRECTORIES: &[&str] = &["/etc", "/private/etc", "/Library"];

/// The user's own directories.
pub struct Places {
    home: PathBuf,
    pi: PathBuf,
    /// Each host's configuration directory.
    hosts: Vec<(Host, PathBuf)>,
}

/// Whom a file's rules are for.
pub enum Owner {
    User,
    /// The project in this directory.
    Project(PathBuf),
    /// The project that holds this directory if there is one, and otherwise the user.
    ProjectIfAny(PathBuf),
}

impl Places {
    pub fn from_env() -> Result<Self> {
        let home = env::home_dir().context("there is no home directory; set HOME")?;
        let directory = |variable, usual| {
            let named = state::env(variable).map(|path| match path.strip_prefix("~/") {
                Some(rest) => home.join(rest),
                None => path.into(),
            });
            real(&named.unwrap_or_else(|| home.join(usual)))
        };
        let pi = directory("PI_CODING_AGENT_DIR", ".pi/agent");
        let hosts = vec![
            (Host::Pi, pi.clone()),
            (Host::ClaudeCode, directory("CLAUDE_CONFIG_DIR", ".claude")),
            (Host::Codex, directory("CODEX_HOME", ".codex")),
            (Host::GeminiCli, real(&directory("GEMINI_CLI_HOME", "").join(".gemini"))),
            (Host::OpenCode, real(&directory("XDG_CONFIG_HOME", ".config").join("opencode"))),
            (Host::OpenCode, directory("OPENCODE_CONFIG_DIR", ".opencode")),
        ];
        Ok(Self { pi, hosts, home: real(&home) })
    }

    /// pi's files that exist, the user's and then the current directory's.
    pub fn pi_files(&self) -> Result<Vec<PathBuf>> {
        let here = env::current_dir().context("cannot read the current directory")?;
        let project = (here != self.home).then(|| here.join(".pi"));
        let mut files = Vec::new();
        for root in [&self.pi].into_iter().chain(&project) {
            files.extend(
                Some(root.join(PI_CONFIG)).filter(|config| config.symlink_metadata().is_ok()),
            );
            let agents = root.join("agents");
            let listed = match fs::read_dir(&agents) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                listed => {
                    listed.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
                }
            };
            let mut listed: Vec<_> =
                listed.with_context(|| format!("cannot list {}", agents.display()))?;
            listed.sort();
            files.extend(listed.into_iter().filter(|file| agent_of(file).is_some()));
        }
        Ok(files)
    }

    pub fn pi(&self) -> &Path {
        &self.pi
    }

    /// The host in whose configuration directory `file` is, which may have any name.
    pub fn host_of(&self, file: &Path) -> Option<Host> {
        let mut directories = holders(file).map(real);
        directories.find_map(|directory| {
            self.hosts.iter().find(|(_, own)| *own == directory).map(|(host, _)| *host)
        })
    }

    /// Whom the rules in `file`, an absolute path, are for.
    pub fn owner_of(&self, file: &Path, host: Option<Host>) -> Owner {
        if self.host_of(file).is_some()
            || SYSTEM_DIRECTORIES.iter().any(|dir| file.starts_with(dir))
        {
            return Owner::User;
        }
        let is_settings =
            |holder: &&Path| PROJECT_DIRECTORIES.iter().any(|name| holder.ends_with(name));
        let project = holders(file).find(is_settings).and_then(Path::parent).map(real);
        // OpenCode also reads a file in the project's own directories.
        let beside = file.parent().map(real).filter(|_| {
            host == Some(Host::OpenCode) && file.file_stem().is_some_and(|stem| stem == "opencode")
        });
        match (project, beside) {
            (Some(directory), _) | (_, Some(directory)) if directory == self.home => Owner::User,
            (Some(project), _) => Owner::Project(project),
            (_, Some(directory)) => {
                let mut above = directory.ancestors().take_while(|above| *above != self.home);
                match above.any(|above| above.join(".git").exists()) {
                    true => Owner::Project(directory),
                    false => Owner::ProjectIfAny(directory),
                }
            }
            (None, None) => Owner::User,
        }
    }

    /// Where the `/path` patterns of a Claude Code settings file start.
    pub fn claude_root(&self, file: &Path) -> String {
        let Some(directory) = file.parent().map(real) else { return ".".to_owned() };
        // A second account's directory is named like `~/.claude-work`.
        let is_account = directory.parent() == Some(&self.home)
            && directory
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(".claude"));
        match directory.strip_prefix(&self.home) {
            _ if !is_account && self.host_of(file) != Some(Host::ClaudeCode) => ".".to_owned(),
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => directory.display().to_string(),
        }
    }
}

/// The directories above a file, up to the one that would be a host's configuration directory.
fn holders(file: &Path) -> impl Iterator<Item = &Path> {
    let is_within = |directory: &Path| {
        let names = "agent agents mode modes rules policies extensions pi-permission-system";
        names.split(' ').any(|name| directory.ends_with(name))
    };
    let depth = file.ancestors().skip(1).take_while(|directory| is_within(directory)).count();
    file.ancestors().skip(1).take(depth + 1)
}

/// The agent that a Markdown file defines.
pub fn agent_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_suffix(".md").filter(|name| !name.is_empty())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
