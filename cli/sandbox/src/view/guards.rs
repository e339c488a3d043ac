//! The files of writable trees that would later run outside the sandbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use super::{
    git::{self, Config, Repository},
    notable::{is_packaged, runs_outside},
    walk::Kind,
};
use crate::rules::Files;

/// Why a path is guarded, which says what a new one may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    /// It is run, or says what to run.
    Code,
    /// A host's setting, or its directory.
    HostSetting,
    /// A directory of git hooks.
    Hooks,
    /// A repository's config file.
    GitConfig,
    /// A `.git` that names a git directory.
    GitLink,
    /// `commondir`, which names another.
    CommonDir,
    /// The records of linked worktrees.
    Worktrees,
}

/// Finds guarded paths among what walks have found.
pub struct Guards<'a> {
    pub files: &'a Files<'a>,
    pub global: Config,
    pub repository: Option<Repository>,
}

impl Guards<'_> {
    /// The guarded paths that exist, of which one may be a link. Only the config of a git directory
    /// that `is_trusted` may name further ones.
    pub fn among(
        &self,
        found: &BTreeSet<(PathBuf, Kind)>,
        is_trusted: impl Fn(&Path) -> bool,
    ) -> BTreeMap<PathBuf, Guard> {
        let mut guards = BTreeMap::new();
        for (path, kind) in found {
            let guard = match kind {
                Kind::GitDirectory => {
                    self.add_git_directory(path, is_trusted(path), &mut guards);
                    continue;
                }
                Kind::File | Kind::Link if path.ends_with(".git") => Guard::GitLink,
                _ if is_packaged(path) => continue,
                _ if runs_outside(path, *kind) => Guard::Code,
                _ if self.files.is_host_setting(path) => Guard::HostSetting,
                _ => continue,
            };
            guards.insert(path.clone(), guard);
        }
        // A hook that is a link runs what it leads to.
        let folders =
            guards.iter().filter(|(_, guard)| matches!(guard, Guard::Code | Guard::Hooks));
        let entries = folders.flat_map(|(dir, _)| fs::read_dir(dir)).flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let links = Vec::from_iter(links.map(|entry| (entry.path(), Guard::Code)));
        guards.extend(links);
        guards.retain(|path, _| path.symlink_metadata().is_ok());
        guards
    }

    /// Whether this is a repository that the run has made within its own, with nothing in it to
    /// run. Sweeps keep it so, and without mounts a later command can delete it.
    pub fn is_disposable(&self, git_dir: &Path, run_began: Option<SystemTime>) -> bool {
        let made = git_dir.metadata().and_then(|dir| dir.created()).ok();
        let has = |name| git_dir.join(name).symlink_metadata().is_ok();
        let mut hooks = fs::read_dir(git_dir.join("hooks")).into_iter().flatten().flatten();
        run_began.zip(made).is_some_and(|(began, made)| made > began)
            && self.repository.iter().all(|own| !git_dir.starts_with(&own.common))
            && !["commondir", "config.worktree", "worktrees"].into_iter().any(has)
            && !git_dir.join("hooks").is_symlink()
            && hooks.all(|hook| is_sample(&hook.path()))
            && git::is_harmless_config(&git_dir.join("config"), |_| false)
    }

    fn add_git_directory(
        &self,
        dir: &Path,
        is_trusted: bool,
        guards: &mut BTreeMap<PathBuf, Guard>,
    ) {
        let own = [
            ("config", Guard::GitConfig),
            ("config.worktree", Guard::GitConfig),
            ("commondir", Guard::CommonDir),
            ("gitdir", Guard::Worktrees),
            ("hooks", Guard::Hooks),
            ("worktrees", Guard::Worktrees),
            // These would have git outside read a repository that the sandbox hides.
            ("remotes", Guard::Code),
            ("branches", Guard::Code),
            ("objects/info/alternates", Guard::Code),
        ];
        // Walks stay out of the history, and so miss a link there.
        let links = ["objects/info", "logs/HEAD"].map(|name| dir.join(name));
        guards.extend(links.into_iter().filter(|it| it.is_symlink()).map(|it| (it, Guard::Code)));
        guards.extend(own.map(|(name, guard)| (dir.join(name), guard)));
        let config = if is_trusted { self.global.with(dir) } else { self.global.clone() };
        let of_run = self.repository.iter().filter(|_| self.is_own(dir)).map(|it| it.root.clone());
        let roots = dir.parent().filter(|_| dir.ends_with(".git")).map(Path::to_owned);
        let roots = roots.into_iter().chain(config.paths("core.worktree", dir)).chain(of_run);
        for hooks in roots.flat_map(|root| config.paths("core.hookspath", &root)) {
            guards.entry(tidy(&hooks)).or_insert(Guard::Hooks);
        }
        for file in &config.files {
            guards.entry(tidy(file)).or_insert(Guard::GitConfig);
        }
    }

    fn is_own(&self, git_dir: &Path) -> bool {
        self.repository.as_ref().is_some_and(|it| it.common == git_dir || it.git_dir == git_dir)
    }
}

/// Whether it is a hook that git does not run.
pub fn is_sample(hook: &Path) -> bool {
    hook.extension().is_some_and(|end| end == "sample")
}

/// The same place, with the links and `..` above it followed.
fn tidy(path: &Path) -> PathBuf {
    let has_name = matches!(path.components().next_back(), Some(Component::Normal(_)));
    match (path.parent().map(Path::canonicalize), path.file_name()) {
        (Some(Ok(dir)), Some(name)) if has_name => dir.join(name),
        _ => path.canonicalize().unwrap_or_else(|_| path.to_owned()),
    }
}
