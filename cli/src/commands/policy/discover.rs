//! Where pi and Claude Code keep their rules, and what a file's place says of its scope.

use std::{
    env, fs,
    io::ErrorKind,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::state;

const PI_CONFIG: &str = "extensions/pi-permission-system/config.json";

/// The user's own directories.
pub struct Places {
    home: PathBuf,
    pi: PathBuf,
    claude: PathBuf,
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
        Ok(Self { pi, claude: directory("CLAUDE_CONFIG_DIR", ".claude"), home: real(&home) })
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

    /// The directory whose `.pi` or `.claude` holds `file`, unless the file is the user's own.
    pub fn project_of(&self, file: &Path) -> Option<PathBuf> {
        let file = path::absolute(file).ok()?;
        let is_own = |directory: &Path| [&self.pi, &self.claude].contains(&&real(directory));
        // No further up than `.pi/extensions/pi-permission-system`.
        let holders = file.ancestors().skip(1).take(3).take_while(|directory| !is_own(directory));
        let mut holders = holders.filter(|holder| {
            holder.file_name().is_some_and(|name| name == ".pi") || holder.ends_with(".claude")
        });
        Some(real(holders.next()?.parent()?)).filter(|project| *project != self.home)
    }

    /// Where the `/path` patterns of a Claude Code settings file start.
    pub fn claude_root(&self, file: &Path) -> String {
        let directory = path::absolute(file).ok().and_then(|file| file.parent().map(real));
        match self.claude.strip_prefix(&self.home) {
            _ if directory.as_ref() != Some(&self.claude) => ".".to_owned(),
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => self.claude.display().to_string(),
        }
    }
}

/// The agent that a Markdown file defines.
pub fn agent_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_suffix(".md").filter(|name| !name.is_empty())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
