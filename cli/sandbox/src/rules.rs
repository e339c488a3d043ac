//! The rules of one call, compiled on the agent's machine.

use std::{fs, path::Path, rc::Rc};

use byleave_policy::{
    Account, FileKind, FileRules, Grant, Layer, PathPatterns, Place, Policy, PolicyFile,
    Restriction, Watchlist,
};
use byleave_proto::v1::{ConfigDir, GrantPattern, Machine, RunRules};

use crate::error::Result;

/// [`RunRules`], compiled.
pub struct Rules {
    policy: Rc<Policy>,
    grants: Vec<Grant>,
    run_dir: String,
    machine: Machine,
    accounts: Vec<Account>,
    /// The root and the policy of each other project whose denies hold.
    inherited: Vec<(String, Rc<Policy>)>,
}

/// What [`Rules`] say of files and variables. Paths are absolute, with their links followed.
pub struct Files<'a> {
    own: FileRules<'a>,
    inherited: Vec<FileRules<'a>>,
}

impl Rules {
    /// Fails if this version cannot read one of the policies.
    pub fn compile(rules: &RunRules) -> Result<Self> {
        let mut policy = compile(&rules.layers)?;
        if !rules.managed.is_empty() {
            policy = policy.with_managed(&layer("managed".into(), &rules.managed)?);
        }
        let mut inherited = Vec::new();
        for project in &rules.inherited {
            // The default scope holds as the run's own scopes have changed it.
            let own = match project.layers.split_first() {
                Some((first, rest)) if Some(first) == rules.layers.first() && !rest.is_empty() => {
                    rest
                }
                _ => &project.layers,
            };
            inherited.push((project.root.clone(), Rc::new(compile(own)?)));
        }
        let place = rules.place.clone().unwrap_or_default();
        let machine = place.machine.unwrap_or_default();
        let account =
            |dir: &ConfigDir| Account { host: dir.host.clone(), config_dir: dir.path.clone() };
        let grant =
            |GrantPattern { surface, pattern }| Grant { id: String::new(), surface, pattern };
        Ok(Self {
            policy: Rc::new(policy),
            grants: rules.grants.iter().cloned().map(grant).collect(),
            run_dir: place.run_dir,
            accounts: machine.accounts.iter().map(account).collect(),
            machine,
            inherited,
        })
    }

    /// The run's own policy, with the managed one.
    pub fn policy(&self) -> &Rc<Policy> {
        &self.policy
    }

    /// The remembered approvals.
    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    /// The root and the policy of each other project, of which only the denies hold.
    pub fn inherited(&self) -> &[(String, Rc<Policy>)] {
        &self.inherited
    }

    /// Where the call is made.
    pub fn place(&self) -> Place<'_> {
        Place {
            cwd: &self.run_dir,
            run_dir: &self.run_dir,
            home: &self.machine.home,
            state_dir: &self.machine.state_dir,
            hosts: byleave_hosts::guarded_files(),
            accounts: &self.accounts,
            ..Place::default()
        }
    }

    /// The rules on files, but for the `open_secrets` of one command. Keep it for many paths.
    pub fn files<'a>(&'a self, open_secrets: &'a [String]) -> Files<'a> {
        let resolve = |dir: &str| match fs::canonicalize(dir) {
            Ok(resolved) => resolved.to_string_lossy().into_owned(),
            Err(_) => dir.to_owned(),
        };
        let inherited = self.inherited.iter().map(|(run_dir, policy)| {
            FileRules::new(policy, Place { run_dir, ..self.place() }, &[], &[], resolve)
        });
        Files {
            own: FileRules::new(&self.policy, self.place(), &self.grants, open_secrets, resolve),
            inherited: inherited.collect(),
        }
    }
}

impl Files<'_> {
    /// Whether a deny, or an ask that singles it out, keeps this file from being read.
    pub fn is_denied(&self, path: &Path, is_tracked: bool) -> bool {
        let kind = if is_tracked { FileKind::Tracked } else { FileKind::File };
        self.reading(path, kind) >= Restriction::DeniedByDefault
    }

    /// What keeps a command from reading it.
    pub fn reading(&self, path: &Path, kind: FileKind) -> Restriction {
        self.strictest(|rules| rules.reading(&path.to_string_lossy(), kind))
    }

    /// What keeps a command from changing it.
    pub fn writing(&self, path: &Path, kind: FileKind) -> Restriction {
        self.strictest(|rules| rules.writing(&path.to_string_lossy(), kind))
    }

    /// What keeps a command from creating it.
    pub fn creating(&self, path: &Path) -> Restriction {
        self.strictest(|rules| rules.creating(&path.to_string_lossy()))
    }

    /// Whether it is among a host's settings, or is the host's directory that holds them.
    pub fn is_host_setting(&self, path: &Path) -> bool {
        self.own.is_host_setting(&path.to_string_lossy())
    }

    /// Whether a command must not see this variable.
    pub fn hides_variable(&self, name: &str, value: &str) -> bool {
        self.inherited.iter().chain([&self.own]).any(|rules| rules.hides_variable(name, value))
    }

    /// Where the rules and grants point.
    pub fn patterns(&self) -> PathPatterns {
        let mut patterns = self.own.patterns();
        for inherited in self.inherited.iter().map(FileRules::patterns) {
            patterns.restricted.extend(inherited.restricted);
            patterns.restricts_names |= inherited.restricts_names;
        }
        patterns
    }

    /// Quick tests, one of which passes for each path that a rule singles out.
    pub fn watchlists(&self) -> Vec<Watchlist> {
        self.inherited.iter().chain([&self.own]).map(FileRules::watchlist).collect()
    }

    fn strictest(&self, ask: impl Fn(&FileRules) -> Restriction) -> Restriction {
        let denies =
            |it: &Restriction| matches!(it, Restriction::DeniedByDefault | Restriction::Denied);
        self.inherited.iter().map(&ask).filter(denies).fold(ask(&self.own), Restriction::max)
    }
}

fn compile(texts: &[String]) -> Result<Policy> {
    let layers = texts.iter().enumerate().map(|(rank, text)| layer(rank.to_string(), text));
    Ok(Policy::compile(&layers.collect::<Result<Vec<_>>>()?))
}

fn layer(scope: String, text: &str) -> Result<Layer> {
    Ok(Layer { scope, version: 0, file: PolicyFile::parse(text.as_bytes())? })
}
