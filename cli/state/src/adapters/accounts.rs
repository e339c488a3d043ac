//! `[account.NAME]`: a host's config directory, which holds a sign-in.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use byleave_hosts::Host;
use byleave_proto::v1::{ConfigDir, Install};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{self as state, Home, expand_home, host_dirs};

/// `[account.NAME]`: one sign-in of a host.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// The host. By default, the one that the directory is named after.
    pub host: Option<String>,
    /// The host's config directory.
    #[serde(alias = "dir")]
    pub config_dir: String,
    /// The executable that goes with it.
    #[serde(default)]
    pub binary: String,
    /// A variable to set for it.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

/// The accounts, by name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Accounts(pub BTreeMap<String, Account>);

impl Account {
    /// The host that it names, or else the one that its directory is named after.
    pub fn host(&self) -> Option<&'static dyn Host> {
        let Some(name) = &self.host else {
            let mut words = self.config_dir.rsplit(|c: char| !c.is_alphanumeric());
            return words.find_map(byleave_hosts::by_name).or(Some(byleave_hosts::DEFAULT));
        };
        byleave_hosts::by_name(name)
    }

    /// Whether it names the directory that the host makes within its config directory.
    pub fn is_too_deep(&self) -> bool {
        let inner =
            self.host().and_then(|host| Path::new(host.about().settings_files.first()?).parent());
        inner.is_some_and(|inner| {
            inner.to_string_lossy().starts_with('.') && Path::new(&self.config_dir).ends_with(inner)
        })
    }

    /// Its config directory, with links followed.
    pub fn dir(&self) -> PathBuf {
        canonical(&expand_home(self.config_dir.as_ref()))
    }
}

impl Accounts {
    /// The accounts of one host.
    pub fn of(&self, host: &dyn Host) -> impl Iterator<Item = (&String, &Account)> {
        self.0
            .iter()
            .filter(|(_, account)| account.host().is_some_and(|own| own.name() == host.name()))
    }

    /// The account that is started by `binary`.
    pub fn by_binary(&self, host: &dyn Host, binary: &str) -> Option<(&String, &Account)> {
        let mut fitting =
            self.of(host).filter(|(_, account)| !binary.is_empty() && account.binary == binary);
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// The install in `config_dir`, under its name if it has one.
    pub fn install(&self, host: &dyn Host, config_dir: &Path, executable: &Path) -> Install {
        let dir = canonical(config_dir);
        let config_dir = dir.to_string_lossy().into_owned();
        let account = match self.of(host).find(|(_, account)| account.dir() == dir) {
            Some((name, _)) => name.clone(),
            None if dir == default_dir(host) => String::new(),
            None => config_dir.clone(),
        };
        Install {
            executable: canonical(executable).to_string_lossy().into_owned(),
            config_dir,
            account,
        }
    }

    /// Every config directory of `host`: the one that this shell would use, then the accounts'.
    pub fn dirs(&self, host: &dyn Host) -> Vec<PathBuf> {
        let mut dirs = vec![canonical(&host.config_dir(&state::env, ""))];
        for (_, account) in self.of(host) {
            if !dirs.contains(&account.dir()) {
                dirs.push(account.dir());
            }
        }
        dirs
    }

    /// The same, with the default one and those that byleave has written to before.
    pub fn dirs_ever_used(&self, host: &dyn Host, home: &Home) -> BTreeSet<PathBuf> {
        let earlier = host_dirs::recorded(home, host).into_iter().map(|dir| canonical(&dir));
        self.dirs(host).into_iter().chain([default_dir(host)]).chain(earlier).collect()
    }

    /// Whether there are signs of `host` here: its program on `PATH`, its directory, or an account.
    pub fn finds(&self, host: &dyn Host) -> bool {
        let (about, dir) = (host.about(), host.config_dir(&state::env, ""));
        // Gemini CLI's config directory is the home directory, with one of its own inside.
        let inner = about.settings_files.first().and_then(|file| Path::new(file).parent());
        let inner = inner.filter(|_| about.default_config.is_empty()).unwrap_or(Path::new(""));
        dir.join(inner).is_dir()
            || self.of(host).next().is_some()
            || which::which(about.profile).is_ok()
    }

    /// The config directories, `in_use` among them, that a server cannot tell by their names.
    pub fn unusual_dirs(&self, in_use: Option<(&dyn Host, &Path)>) -> Vec<ConfigDir> {
        let mut unusual = Vec::new();
        for &host in byleave_hosts::ALL {
            let own =
                in_use.filter(|(used, _)| used.name() == host.name()).map(|(_, dir)| dir.into());
            let usual = [host.config_dir(&state::env, ""), host.default_config_dir(&state::env)];
            // These are mostly the same, and each hook follows their links.
            let named = BTreeSet::from_iter(usual.into_iter().chain(own));
            let mut dirs = BTreeSet::from_iter(named.iter().map(|dir| canonical(dir)));
            dirs.extend(self.of(host).map(|(_, account)| account.dir()));
            dirs.retain(|dir| !dir.ends_with(host.about().default_config) && dir.is_absolute());
            unusual.extend(dirs.into_iter().map(|dir| ConfigDir {
                host: host.name().into(),
                path: dir.to_string_lossy().into_owned(),
            }));
        }
        unusual
    }
}

pub(super) fn default_dir(host: &dyn Host) -> PathBuf {
    canonical(&host.default_config_dir(&state::env))
}

/// `path` with its links followed, as far as it exists.
fn canonical(path: &Path) -> PathBuf {
    let existing = path
        .ancestors()
        .filter(|start| start.exists())
        .find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    existing.map_or_else(|| path.to_owned(), |(start, rest)| start.iter().chain(rest).collect())
}
