//! What `init` finds on this machine, and what it would change.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use byleave_disk::git;
use byleave_hosts::{ALL, Account, Host, Setup};
use byleave_proto::v1::{GetServerInfoRequest, Project, Role};

use super::rule_files;
use super::rules::Rules;
use crate::commands::install::{self, Change};
use byleave_client::{Client, rpc};
use byleave_hook as hook;
use byleave_sandbox::{Bubblewrap, Unavailable};
use byleave_state::{self as state, Home, Settings, local_disk, local_disk::LocalDisk};

/// All that `init` would do.
pub struct Plan {
    pub hosts: Vec<FoundHost>,
    /// The team's server, whose policy is not one person's to change.
    pub team: Option<String>,
    pub rules: Rules,
    pub repository: Option<Repository>,
    pub sandbox: Result<Bubblewrap, Unavailable>,
}

/// A host that this machine has.
pub struct FoundHost {
    pub host: &'static dyn Host,
    pub changes: Vec<Change>,
    /// Whether managed settings already make it call byleave.
    pub is_managed: bool,
    /// Why it gets no hooks.
    pub problem: Option<String>,
    /// Why its commands would ask, although the machine has a sandbox.
    pub obstacle: Option<String>,
}

/// The repository that holds the current directory.
pub struct Repository {
    /// The top of its work tree.
    pub path: String,
    /// `None` until it is registered.
    pub project: Option<Project>,
    pub was_registered: bool,
    /// Why it could not be registered.
    pub problem: Option<String>,
}

impl Plan {
    /// `is_reviewed` says that a person will read the plan before it is carried out.
    pub async fn make(client: &Client, settings: &Settings, is_reviewed: bool) -> Result<Self> {
        // Hooks without a server would deny every call.
        let caller = client.call(rpc!(gateway.get_server_info), GetServerInfoRequest {}).await?;
        let is_own = client.given_url().is_none() && caller.role() == Role::Admin;
        let team = (!is_own).then(|| client.given_url().unwrap_or("the server").to_owned());
        let here = env::current_dir().context("cannot read the current directory")?;
        let sandbox = byleave_sandbox::probe_again(client.home(), settings);
        let found =
            Vec::from_iter(ALL.iter().copied().filter(|host| settings.account.finds(*host)));
        let look_at = |host: &&'static dyn Host| {
            FoundHost::of(*host, client.home(), settings, sandbox.is_ok().then_some(&here))
        };
        let hosts = found.iter().map(look_at).collect();
        let repository = Repository::holding(client, &here).await?;
        let rules = match team {
            Some(_) => Rules::default(),
            None => {
                let top = repository.as_ref().map(|repository| Path::new(&repository.path));
                let project = repository.as_ref().and_then(|found| found.project.as_ref());
                let files = rule_files::find(&found, settings, top);
                Rules::plan(client, files, project, is_reviewed).await?
            }
        };
        Ok(Self { hosts, team, rules, repository, sandbox })
    }

    pub fn changes_anything(&self) -> bool {
        self.hosts.iter().any(|found| !found.changes.is_empty())
            || self.rules.updates.iter().any(|update| update.text.is_some())
            || self.repository.as_ref().is_some_and(|repository| !repository.was_registered)
    }

    /// What cannot be set up.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let of_hosts = self.hosts.iter().filter_map(|found| {
            Some(format!("{} has no hooks: {}", found.host.about().title, found.problem.as_ref()?))
        });
        of_hosts.chain(self.repository.iter().filter_map(|repository| {
            Some(format!("{} is not registered: {}", repository.path, repository.problem.as_ref()?))
        }))
    }
}

impl FoundHost {
    /// `confines_in` is the current directory, if the machine has a sandbox.
    fn of(
        host: &'static dyn Host,
        home: &Home,
        settings: &Settings,
        confines_in: Option<&PathBuf>,
    ) -> Self {
        let is_managed = install::is_managed(host, "/".as_ref())
            && install::managed_ignored(host, "/".as_ref(), &settings.account.dirs(host))
                .is_empty();
        let changes =
            if is_managed { Ok(Vec::new()) } else { install::installing(host, home, settings) };
        let obstacle = confines_in.and_then(|cwd| {
            let hook = hook::command(host, home, settings.ask_timeout_seconds, None).ok()?;
            settings.account.dirs(host).iter().find_map(|config_dir| {
                let setup = Setup {
                    account: Account { config_dir, env: &state::env, disk: &LocalDisk },
                    cwd,
                    args: &[],
                    hook: &hook,
                    is_default_home: true,
                    // The files that `install` has yet to write are no obstacle.
                    has_runner: true,
                };
                host.can_confine(&setup).err().map(|obstacle| obstacle.to_string())
            })
        });
        let problem = changes.as_ref().err().map(|error| format!("{error:#}"));
        Self { host, changes: changes.unwrap_or_default(), is_managed, problem, obstacle }
    }
}

impl Repository {
    /// `None` outside a repository, and in a home directory that is one.
    async fn holding(client: &Client, dir: &Path) -> Result<Option<Self>> {
        let Some(dir) = dir.to_str() else { return Ok(None) };
        let found = client.locate(dir).await?;
        if found.project.is_some() {
            let (path, was_registered) = (found.checkout_path, !found.by_remote);
            let project = found.project.filter(|_| was_registered);
            return Ok(Some(Self { path, project, was_registered, problem: None }));
        }
        let home = local_disk::home();
        let path = found.repository;
        let is_project = !path.is_empty() && git::may_be_project(&path, &home.to_string_lossy());
        Ok(is_project.then_some(Self { path, project: None, was_registered: false, problem: None }))
    }
}
