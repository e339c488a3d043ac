//! Whether the person has trusted the folder that a host starts in. Binding a run is no trust.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use byleave_disk::git;
use byleave_hosts::{Account, Folder, LaunchError};
use byleave_proto::v1::Run;

use super::{Plan, session::Session};
use byleave_state::{Settings, adapters::Launcher, expand_home, local_disk::LocalDisk};

/// The advice that ends a message about an untrusted folder.
pub const HOW_TO_TRUST: &str =
    "if you trust it, pass --trust or add it to `trusted_folders` in config.toml";

/// Whether a folder is trusted.
pub struct Trust {
    /// Whether the host may load the folder's own settings.
    pub is_trusted: bool,
    /// What the person would have to trust: the checkout, or a folder that is in no repository.
    pub folder: PathBuf,
    /// The top of the work tree that the host starts in.
    pub root: Option<PathBuf>,
}

impl Trust {
    /// What the host's own trust list and the settings say of `dir`.
    pub fn of(launcher: &Launcher, settings: &Settings, run: Option<&Run>, dir: &Path) -> Self {
        let here = folder(dir);
        let root = here.root.clone();
        let origin = origin(here, run);
        let folder = origin.root.clone().unwrap_or_else(|| origin.dir.clone());
        let is_listed = is_listed(settings, &folder);
        let env = |name: &str| launcher.variable(name);
        let account = Account { config_dir: &launcher.config_dir, env: &env, disk: &LocalDisk };
        Self { is_trusted: is_listed || launcher.host.trusts(&origin, account), folder, root }
    }

    /// The same with `--trust`, which does not follow a run into a project that it binds later.
    pub fn of_turn(plan: &Plan, session: &Session, dir: &Path) -> Self {
        let run = session.run();
        let mut trust = Self::of(&plan.launcher, &plan.settings, Some(&run), dir);
        if plan.trust {
            let named = match session.checkout.as_str() {
                "" => &session.first_dir,
                checkout => Path::new(checkout),
            };
            let named = origin(folder(named), Some(&run));
            trust.is_trusted |= trust.folder == named.root.unwrap_or(named.dir);
        }
        trust
    }
}

/// Whether `trusted_folders` holds the canonical `folder`.
pub fn is_listed(settings: &Settings, folder: &Path) -> bool {
    settings.trusted_folders.iter().any(|listed| {
        expand_home(listed.as_ref()).canonicalize().is_ok_and(|top| folder.starts_with(top))
    })
}

/// `dir`, as a host looks it up in its trust list.
pub fn folder(dir: &Path) -> Folder {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let root = dir.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned);
    let main = dir.to_str().and_then(git::repository).map(|repository| repository.main);
    let main = main.filter(|main| !main.is_empty()).map(PathBuf::from);
    Folder { dir, root, main }
}

/// A folder in one of the run's worktrees stands for the same folder of the checkout.
fn origin(folder: Folder, run: Option<&Run>) -> Folder {
    let mut made = run.iter().flat_map(|run| &run.worktrees);
    let within = made.find_map(|made| folder.dir.strip_prefix(&made.worktree).ok());
    match (within, &folder.main) {
        (Some(within), Some(main)) => Folder {
            dir: main.iter().chain(within).collect(),
            root: Some(main.clone()),
            main: None,
        },
        _ => folder,
    }
}

/// Why the host was not started, and what to do.
pub fn refusal(error: LaunchError) -> anyhow::Error {
    match error {
        LaunchError::Untrusted(_) => anyhow!("{error}; {HOW_TO_TRUST}"),
        LaunchError::HooksOff(_) => error.into(),
    }
}
