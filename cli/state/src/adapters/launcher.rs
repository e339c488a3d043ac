//! A choice of adapter, made into a command.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use byleave_hosts::Host;
use byleave_proto::v1::{Adapter, Install};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use super::{Account, Choice, accounts::default_dir};
use crate::{self as state, Settings, expand_home};

/// What would let an agent act as more than an agent.
const WITHHELD: [&str; 5] = [
    "BYLEAVE_TOKEN",
    "BYLEAVE_ADMIN_TOKEN",
    "BYLEAVE_OIDC_SECRET",
    "BYLEAVE_SERVICE_KEY",
    "BYLEAVE_DATABASE",
];

/// `[profile.NAME]`, laid field by field over the built-in profile of its host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The host that it starts. By default, the one of its own name.
    pub host: Option<String>,
    /// Its executable.
    pub binary: String,
    /// Arguments that it always gets.
    pub launch_args: Vec<String>,
    /// A variable that it always gets.
    pub env: BTreeMap<String, String>,
}

/// All that is needed to start one host under one account.
#[derive(Clone)]
pub struct Launcher {
    /// The host.
    pub host: &'static dyn Host,
    /// The adapter identity, for the record.
    pub adapter: Adapter,
    /// The executable, as it was named.
    pub program: String,
    /// Arguments to add to byleave's own.
    pub args: Vec<String>,
    /// Variables to set.
    pub env: BTreeMap<String, String>,
    /// The host's config directory.
    pub config_dir: PathBuf,
    /// The account that was chosen, by its name or by its binary.
    pub account: String,
}

impl Launcher {
    /// Looks up the profile and the account that `choice` names.
    pub fn new(choice: &Choice, settings: &Settings) -> Result<Self> {
        let mut adapter = choice.adapter.clone();
        let profile = settings.profile.get(&adapter.name).cloned().unwrap_or_default();
        let host = byleave_hosts::by_name(profile.host.as_deref().unwrap_or(&adapter.name))
            .with_context(|| {
                let own = settings
                    .profile
                    .keys()
                    .map(String::as_str)
                    .filter(|name| byleave_hosts::by_name(name).is_none());
                let known: Vec<_> =
                    byleave_hosts::ALL.iter().map(|host| host.about().profile).chain(own).collect();
                format!("there is no profile {:?}; choose from {}", adapter.name, known.join(", "))
            })?;
        let account = account(choice, host, settings)?;
        let mut env = profile.env;
        if let Some((_, account)) = account {
            env.extend(account.env.clone());
            // To some hosts the default directory is another account once a variable names it.
            let dir =
                Some(account.dir()).filter(|dir| *dir != default_dir(host)).unwrap_or_default();
            env.insert(host.about().config_variable.into(), dir.to_string_lossy().into_owned());
            if adapter.binary.is_empty() {
                adapter.binary.clone_from(&account.binary);
            }
        }
        let named =
            [&adapter.binary, &profile.binary].into_iter().find(|binary| !binary.is_empty());
        let mut launcher = Self {
            program: named.map_or(host.about().profile, String::as_str).to_owned(),
            args: [profile.launch_args, choice.extra_args.clone()].concat(),
            account: account.map(|(name, _)| name.clone()).unwrap_or_default(),
            config_dir: PathBuf::new(),
            host,
            adapter,
            env,
        };
        launcher.config_dir = host.config_dir(&|name| launcher.variable(name), "");
        Ok(launcher)
    }

    /// A variable as the host will have it. An empty one is unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or_else(|| state::env(name)).filter(|value| !value.is_empty())
    }

    /// The path of the program.
    pub fn executable(&self) -> Result<PathBuf> {
        let found = which::which(expand_home(self.program.as_ref())).map_err(|_| {
            anyhow!(
                "cannot start {}: there is no such program (a shell alias is none); install it, or name another with --cli-binary",
                self.program
            )
        });
        Ok(std::path::absolute(found?)?)
    }

    /// What is about to run. An account that cannot be applied is refused, not relabelled.
    pub fn declared(&self, settings: &Settings) -> Result<Install> {
        ensure!(
            self.account.is_empty() || self.config_dir.is_dir(),
            "the account {:?} has no directory {}; create it and sign in there",
            self.account,
            self.config_dir.display()
        );
        Ok(settings.account.install(self.host, &self.config_dir, &self.executable()?))
    }

    /// A command that starts the host in `dir`, with no arguments yet.
    pub fn command(&self, dir: &Path) -> Result<Command> {
        let mut command = Command::new(self.executable()?);
        command.current_dir(dir).env("PWD", dir).envs(&self.env).kill_on_drop(true);
        let unset =
            self.env.iter().filter(|(_, value)| value.is_empty()).map(|(name, _)| name.as_str());
        for name in unset.chain(WITHHELD) {
            command.env_remove(name);
        }
        Ok(command)
    }
}

fn account<'a>(
    choice: &Choice,
    host: &dyn Host,
    settings: &'a Settings,
) -> Result<Option<(&'a String, &'a Account)>> {
    let name = &choice.account;
    if name.is_empty() {
        return Ok(settings.account.by_binary(host, &choice.adapter.binary));
    }
    let found = settings.account.of(host).find(|(known, _)| *known == name);
    let profile = host.about().profile;
    found.map(Some).with_context(|| {
        format!("{profile} has no account {name:?}; add [account.{name}] to config.toml")
    })
}
