//! `byleave install`, and the edits that `init` and `uninstall` share with it.

use std::{
    collections::BTreeSet,
    fs,
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use byleave_hosts::{Account, HookCommand, Host, SettingsFile};
use serde_json::{Value, json};
use similar::TextDiff;

use byleave_client::PinnedServer;
use byleave_hook as hook;
use byleave_output::{self as output, Format, json, text};
use byleave_state::{
    self as state, Home, Settings, host_dirs, local_disk::LocalDisk, replace_file,
};

/// Where a managed install keeps the authority of its server.
const PINNED_CA: &str = "/etc/byleave/server-ca.pem";

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = format!("The host: {}", byleave_hosts::choices(|host| host.name)))]
    #[arg(value_parser = byleave_hosts::parse)]
    pub host: &'static dyn Host,
    #[command(flatten)]
    pub options: Options,
}

/// What `install` and `uninstall` both take.
#[derive(clap::Args)]
pub struct Options {
    /// Edit the settings that the host enforces for everyone on this machine; needs root
    #[arg(long)]
    managed: bool,
    /// With --managed: write below this directory in place of /, as for a package
    #[arg(long, value_name = "DIR", requires = "managed")]
    root: Option<PathBuf>,
    /// With --managed: the team's server, which the hooks then use whatever a person sets
    #[arg(long, value_name = "URL", requires = "managed")]
    server: Option<reqwest::Url>,
    /// With --server: the authority of its certificate, if the system does not know it
    #[arg(long, value_name = "FILE", requires = "server")]
    ca: Option<PathBuf>,
    /// Show the changes, and make none
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub format: Format,
}

/// One file, as it is and as it should be.
pub struct Change {
    pub before: Option<String>,
    pub after: SettingsFile,
}

impl Change {
    /// "create", "change" or "remove".
    pub fn action(&self) -> &'static str {
        match (&self.before, &self.after.text) {
            (None, _) => "create",
            (_, None) => "remove",
            _ => "change",
        }
    }

    fn diff(&self) -> String {
        let [old, new] =
            [&self.before, &self.after.text].map(|text| text.as_deref().unwrap_or_default());
        // The lines around a change may hold keys.
        TextDiff::from_lines(old, new).unified_diff().context_radius(0).to_string()
    }

    /// What `--json` prints of it.
    pub fn json(&self) -> Value {
        let path = self.after.path.to_string_lossy();
        json!({"path": path, "action": self.action(), "diff": self.diff()})
    }

    /// Writes or removes the file.
    pub fn make(&self) -> Result<()> {
        let path = &self.after.path;
        match &self.after.text {
            Some(text) => replace_file(path, text),
            None => {
                fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
            }
        }
    }
}

fn files(dir: &Path, names: &[&str]) -> Result<Vec<SettingsFile>> {
    let read = |name: &&str| {
        let path = dir.join(name);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            text => Some(text.with_context(|| format!("cannot read {}", path.display()))?),
        };
        Ok(SettingsFile { path, text })
    };
    names.iter().map(read).collect()
}

/// Fails if the host in `dir` would call no hook, however well installed.
pub fn check_switched_on(host: &dyn Host, dir: &Path) -> Result<()> {
    match host.off_switch(&files(dir, host.about().settings_files)?) {
        Some(setting) => {
            bail!("{} in {} has its hooks turned off; remove {setting}", host.name(), dir.display())
        }
        None => Ok(()),
    }
}

/// What it takes for the host in `dir` to call `hook`, or with none to stop.
pub fn changes(host: &dyn Host, dir: &Path, hook: Option<&HookCommand>) -> Result<Vec<Change>> {
    edit(host, files(dir, host.about().settings_files)?, hook)
}

fn edit(
    host: &dyn Host,
    before: Vec<SettingsFile>,
    hook: Option<&HookCommand>,
) -> Result<Vec<Change>> {
    let mut after = before.clone();
    host.install(&mut after, hook)?;
    let changed = before.into_iter().zip(after).filter(|(before, after)| before != after);
    Ok(changed.map(|(before, after)| Change { before: before.text, after }).collect())
}

/// What it takes for every account of `host` to call byleave.
pub fn installing(host: &dyn Host, home: &Home, settings: &Settings) -> Result<Vec<Change>> {
    let (hook, mut all) =
        (hook::command(host, home, settings.ask_timeout_seconds, None)?, Vec::new());
    for dir in settings.account.dirs(host) {
        check_switched_on(host, &dir)?;
        all.extend(changes(host, &dir, Some(&hook))?);
    }
    Ok(all)
}

/// Notes where `host` gets its hooks, for `uninstall --all`.
pub fn record_dirs(host: &dyn Host, home: &Home, settings: &Settings) -> Result<()> {
    settings.account.dirs(host).iter().try_for_each(|dir| host_dirs::record(home, host, dir))
}

/// The settings for taking byleave out, which no mistake in their file may prevent.
pub fn settings_for_removal(home: &Home) -> Settings {
    Settings::warning(home).iter().for_each(|warning| output::complain(warning));
    Settings::in_force(home).unwrap_or_else(|error| {
        output::complain(&format!("{error:#}. The accounts in it are passed over."));
        Settings::default()
    })
}

/// Whether this machine's managed settings make `host` call byleave.
pub fn is_managed(host: &dyn Host, root: &Path) -> bool {
    managed_changes(host, root, false).is_ok_and(|changes| !changes.is_empty())
}

fn own(host: &dyn Host, installs: bool, dry_run: bool) -> Result<Vec<Change>> {
    let home = Home::from_env()?;
    if !installs {
        let mut all = Vec::new();
        for dir in settings_for_removal(&home).account.dirs(host) {
            all.extend(changes(host, &dir, None)?);
        }
        return Ok(all);
    }
    let settings = Settings::load(&home)?;
    let all = installing(host, &home, &settings)?;
    if !dry_run {
        record_dirs(host, &home, &settings)?;
    }
    Ok(all)
}

/// What it takes for the managed settings below `root` to call byleave, or to stop.
fn managed_changes(host: &dyn Host, root: &Path, installs: bool) -> Result<Vec<Change>> {
    let hook = hook::command_for_anyone(host, Settings::default().ask_timeout_seconds)?;
    edit(host, managed_files(host, root)?, installs.then_some(&hook))
}

/// The same, with hooks that use only `server`, and a copy of its authority that every user can read.
fn pinning_changes(
    host: &dyn Host,
    root: &Path,
    server: &reqwest::Url,
    ca: Option<&Path>,
) -> Result<Vec<Change>> {
    ensure!(
        matches!(server.scheme(), "http" | "https") && server.path() == "/",
        "give the server's URL as https://HOST, without a path"
    );
    let url = server.as_str().trim_end_matches('/').to_owned();
    let mut hook = hook::command_for_anyone(host, Settings::default().ask_timeout_seconds)?;
    hook.words.extend(PinnedServer { url, ca: ca.map(|_| PINNED_CA.into()) }.flags());
    let mut all = Vec::new();
    if let Some(ca) = ca {
        let text =
            Some(fs::read_to_string(ca).with_context(|| format!("cannot read {}", ca.display()))?);
        let copies = files(root, &[PINNED_CA.trim_start_matches('/')])?.into_iter();
        all.extend(copies.filter(|copy| copy.text != text).map(|copy| Change {
            before: copy.text,
            after: SettingsFile { path: copy.path, text: text.clone() },
        }));
    }
    all.extend(edit(host, managed_files(host, root)?, Some(&hook))?);
    Ok(all)
}

fn managed_files(host: &dyn Host, root: &Path) -> Result<Vec<SettingsFile>> {
    let about = host.about();
    let [linux, macos] = about.managed_dirs.with_context(|| {
        format!("{0} has no enforced settings; each person runs `byleave install {0}`", about.name)
    })?;
    let dir = if cfg!(target_os = "macos") { macos } else { linux };
    files(&root.join(dir.trim_start_matches('/')), about.managed_files)
}

/// A message for each source of settings that makes the host ignore its managed file.
pub fn managed_ignored(host: &dyn Host, root: &Path, config_dirs: &[PathBuf]) -> BTreeSet<String> {
    let source = |config_dir: &PathBuf| {
        host.managed_outranked_by(root, Account { config_dir, env: &state::env, disk: &LocalDisk })
    };
    let message = |source: PathBuf| {
        format!(
            "{} ignores the file that `install --managed` writes, since the settings in {} outrank it; \
             add the hooks to those settings at their source, or set \"managedSourcesBehavior\": \"merge\" there",
            host.name(),
            source.display()
        )
    };
    config_dirs.iter().filter_map(source).map(message).collect()
}

/// The config directories of whoever typed the command, under sudo too.
fn callers_dirs(host: &dyn Host) -> Vec<PathBuf> {
    let homes = if cfg!(target_os = "macos") { "/Users" } else { "/home" };
    let before_sudo = state::env("SUDO_HOME")
        .or_else(|| Some(format!("{homes}/{}", state::env("SUDO_USER")?)))
        .map(|home| Path::new(&home).join(host.about().default_config));
    [host.config_dir(&state::env, "")].into_iter().chain(before_sudo).collect()
}

pub fn run(host: &dyn Host, args: &Options, installs: bool) -> Result<()> {
    // Every file is read first, so that a broken one leaves all as they are.
    let root = args.root.as_deref().unwrap_or("/".as_ref());
    let all = match args.server.as_ref().filter(|_| installs) {
        Some(server) => pinning_changes(host, root, server, args.ca.as_deref())?,
        None if args.managed => managed_changes(host, root, installs)?,
        None => own(host, installs, args.dry_run)?,
    };
    if args.managed && installs && args.server.is_none() {
        output::complain("without --server, each person chooses the server that these hooks use");
    }
    let warnings = match args.managed && installs {
        true => managed_ignored(host, root, &callers_dirs(host)),
        false => BTreeSet::new(),
    };
    warnings.iter().for_each(|warning| output::complain(warning));
    for change in all.iter().filter(|_| !args.dry_run) {
        change.make()?;
        if args.managed && change.before.is_none() {
            let can_run = fs::metadata(&change.after.path)?.permissions().mode() & 0o100 != 0;
            let mode = if can_run { 0o755 } else { 0o644 };
            fs::set_permissions(&change.after.path, fs::Permissions::from_mode(mode))?;
        }
    }
    if args.format.json {
        return json::print([
            ("changes", all.iter().map(Change::json).collect()),
            ("warnings", warnings.into_iter().collect()),
        ]);
    }
    for change in &all {
        let (action, path) = (change.action(), text::line(&change.after.path.to_string_lossy()));
        output::print(&match args.dry_run {
            true => format!("Would {action} {path}\n{}", text::block("  ", &change.diff())),
            false => format!("{action}d {path}"),
        })?;
    }
    output::print(&match (all.is_empty(), installs) {
        _ if !warnings.is_empty() && !args.dry_run => {
            format!("The file is in place, but {} does not use it yet.", host.name())
        }
        (true, true) => format!("{} already calls byleave.", host.name()),
        (true, false) => format!("{} does not call byleave.", host.name()),
        _ if args.dry_run => "Nothing was changed.".into(),
        _ if args.root.is_some() => "This takes effect once the files are in place.".into(),
        (false, true) => format!("New sessions of {} are under byleave.", host.name()),
        (false, false) => format!("New sessions of {} no longer call byleave.", host.name()),
    })
}
