//! Chooses the directories that a command sees, and walks those that may hold denied files.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use byleave_policy::{FileKind, PathPatterns, Restriction};

use super::{
    caches::Caches,
    git::{Config, Repository},
    layout::{Access, Layout, Mount},
    links::{self, Resolved},
    notable::Notable,
    patterns, tables, toolchains,
    walk::{Bounds, Tree},
};
use crate::{error::Result, rules::Files, store::Store};

/// Beyond this the run's own directory is refused.
const PROJECT: Bounds = Bounds { levels: usize::MAX, directories: 200_000 };
/// Beyond this a directory that the policy allows stays hidden.
const ALLOWED: Bounds = Bounds { levels: usize::MAX, directories: 20_000 };

/// Why a command sees a tree, which says which rules hold in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The run's directory, or one that the policy lets it write. All rules hold.
    Writable,
    /// The policy lets it read this. All rules hold.
    Readable,
    /// The system, a tool, or the rest of the work tree. Only rules that single files out hold.
    Needed,
    /// The git directory of a work tree whose top is elsewhere.
    Git,
    /// Hidden, although it is in another tree.
    Closed,
}

/// The trees so far.
pub struct Trees<'a> {
    pub files: &'a Files<'a>,
    pub notable: &'a Notable<'a>,
    pub store: &'a Store,
    pub home: &'a Path,
    /// Canonical directories of byleave's own, which nothing opens.
    pub private: &'a [PathBuf],
    pub layout: Layout,
    pub roles: BTreeMap<PathBuf, Role>,
    pub walked: Vec<Tree>,
}

impl Trees<'_> {
    pub fn role(&self, path: &Path) -> Role {
        path.ancestors().find_map(|above| self.roles.get(above)).copied().unwrap_or(Role::Closed)
    }

    pub fn add_system(&mut self) {
        for &(dir, levels) in tables::SYSTEM {
            // A mount takes time, and `/opt` is often empty.
            if !fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none()) {
                self.add_needed(Path::new(dir), levels);
            }
        }
    }

    /// The run's directory, and what git needs beside it. A run that starts in the home directory
    /// does not own it.
    pub fn add_project(&mut self, run_dir: &Path, repository: Option<&Repository>) -> Result<()> {
        let Some(run_dir) = links::resolve(run_dir) else { return Ok(()) };
        if run_dir.path == self.home
            || run_dir.path.parent().is_none()
            || self.is_private(&run_dir.path)
        {
            return Ok(());
        }
        let mut trees = Vec::new();
        if let Some(Repository { root, common, .. }) = repository {
            // Without the rest of its work tree, git would commit that as deleted.
            trees.extend((*root != run_dir.path).then_some((root, Role::Needed, Mount::ReadOnly)));
            trees.extend((!common.starts_with(&run_dir.path)).then_some((
                common,
                Role::Git,
                Mount::Writable,
            )));
        }
        trees.push((&run_dir.path, Role::Writable, Mount::Writable));
        for (root, role, mount) in trees {
            self.walk(root, PROJECT)?;
            self.insert(root, role, mount);
        }
        self.keep_links(&run_dir);
        Ok(())
    }

    /// Hides `dir` where another tree would show it.
    pub fn close(&mut self, dir: &Path) {
        if self.layout.access(dir) > Access::None && dir.parent().is_some() {
            let mount = if dir.is_dir() { Mount::Hidden } else { Mount::Mask { size: 0, mode: 0 } };
            self.insert(dir, Role::Closed, mount);
        }
    }

    /// What the policy lets tools read and write outside the run's directory. Where its patterns
    /// name no directory, that is what the command names, and the run's surroundings.
    pub fn add_allowed(&mut self, patterns: &PathPatterns, named: Vec<PathBuf>, run_dir: &Path) {
        let needs_walk = patterns.restricts_names
            || patterns.restricted.iter().any(|pattern| patterns::simple(pattern).is_none());
        for dir in patterns.writable.iter().filter_map(|pattern| patterns::simple(pattern)) {
            self.add_if_allowed(dir, Access::Write, true);
        }
        let mut readable = Vec::from_iter(
            patterns.readable.iter().filter_map(|it| patterns::simple(it)).map(Path::to_owned),
        );
        if self.files.reading(Path::new("/"), FileKind::Directory) == Restriction::None {
            let tops = fs::read_dir("/").into_iter().flatten().flatten().map(|entry| entry.path());
            readable.extend(tops.filter(|_| !needs_walk));
            readable.extend([self.home, run_dir.parent().unwrap_or(run_dir)].map(Path::to_owned));
        }
        readable.iter().for_each(|path| self.add_if_allowed(path, Access::Read, needs_walk));
        for path in named {
            // A file that is yet to be written needs its directory.
            let place = if path.exists() { &path } else { path.parent().unwrap_or(&path) };
            let is_shared = |dir: &Path| self.home.starts_with(dir) || dir == Path::new("/tmp");
            if place
                .canonicalize()
                .is_ok_and(|it| !is_shared(&it) && self.role(&it) != Role::Needed)
            {
                self.add_if_allowed(place, Access::Write, true);
                self.add_if_allowed(&path, Access::Read, needs_walk);
            }
        }
    }

    /// The toolchains of the table, the installs behind `PATH`, and git's settings.
    pub fn add_tools(&mut self, git: &Config) {
        let keys =
            ["core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template"];
        let settings = keys.into_iter().flat_map(|key| git.paths(key, Path::new("")));
        let known = toolchains::locate(tables::TOOLCHAINS, self.home);
        for path in known.into_iter().chain(settings).chain(git.files.clone()) {
            self.add_needed(&path, 0);
        }
        for dir in toolchains::path_directories() {
            let Some(resolved) = self.resolve_tool(&dir) else { continue };
            let is_new = self.layout.access(&resolved.path) == Access::None;
            if is_new && let Some(install) = toolchains::install_of(&resolved.path, self.home) {
                self.add_needed(&install, 1);
            }
            self.add_needed(&dir, 1);
            if is_new {
                toolchains::linked_programs(&resolved.path).for_each(|it| self.add_program(&it));
            }
        }
    }

    /// A program, with the install that it belongs to.
    pub fn add_program(&mut self, program: &Path) {
        let Some(resolved) = self.resolve_tool(program).filter(|it| it.path.is_file()) else {
            return;
        };
        if self.layout.access(&resolved.path) == Access::None
            && let Some(install) =
                resolved.path.parent().and_then(|dir| toolchains::install_of(dir, self.home))
        {
            self.add_needed(&install, 1);
        }
        self.show_needed(resolved, 0);
    }

    pub fn add_caches(&mut self, caches: &mut Caches) {
        let mut missing = Vec::new();
        for (table, shows_old) in [(tables::CACHES, true), (tables::SCRATCH, false)] {
            for path in toolchains::locate(table, self.home) {
                let Some(resolved) = self.resolve_tool(&path).filter(|it| it.path.is_dir()) else {
                    missing.extend(path.symlink_metadata().is_err().then_some(path));
                    continue;
                };
                // One that the policy lets a command use as it is stays so.
                let is_open = self.layout.access(&resolved.path) == Access::Write;
                if !is_open && !self.home.starts_with(&resolved.path) {
                    let restriction = self.files.reading(&resolved.path, FileKind::Directory);
                    let shows_old = shows_old && restriction < Restriction::Asked;
                    caches.cover(&resolved.path, shows_old, &mut self.layout);
                    self.roles.insert(
                        resolved.path.clone(),
                        if shows_old { Role::Needed } else { Role::Closed },
                    );
                    self.keep_links(&resolved);
                }
            }
        }
        // Outer ones first, since they then hold the inner ones.
        missing.sort();
        for path in missing {
            let known = path.ancestors().find_map(|it| Some((it, links::resolve(it)?)));
            if let Some((above, resolved)) = known
                && let Ok(rest) = path.strip_prefix(above)
                && self.role(&resolved.path) != Role::Writable
            {
                caches.add(&resolved.path.join(rest), &mut self.layout);
            }
        }
    }

    /// Something read-only that a command needs, of which `levels` are searched for denied files.
    pub fn add_needed(&mut self, path: &Path, levels: usize) {
        if let Some(resolved) = self.resolve_tool(path) {
            self.show_needed(resolved, levels);
        }
    }

    /// Keeps the way to a path as it is outside.
    pub fn keep_links(&mut self, resolved: &Resolved) {
        for (link, target) in &resolved.links {
            if self.layout.access(link) == Access::None && !self.is_private(link) {
                self.layout.set(link, Mount::Link(target.clone()));
            }
        }
    }

    pub fn walk(&mut self, root: &Path, bounds: Bounds) -> Result<()> {
        let covers = |tree: &Tree| tree.root == root;
        if root.is_dir() && !(bounds.levels < usize::MAX && self.walked.iter().any(covers)) {
            self.walked.push(Tree::walk(root, bounds, self.notable, self.store)?);
        }
        Ok(())
    }

    /// Walks a directory in which a rule's wildcard may match at any depth.
    pub fn walk_for_rule(&mut self, dir: &Path) -> Result<()> {
        match dir.canonicalize() {
            Ok(dir) if self.role(&dir) == Role::Needed => self.walk(&dir, PROJECT),
            _ => Ok(()),
        }
    }

    fn show_needed(&mut self, resolved: Resolved, levels: usize) {
        let path = &resolved.path;
        if self.layout.access(path) == Access::None {
            // A bundle of certificates is named like a key.
            let kind = if path.is_dir() { FileKind::Directory } else { FileKind::Tracked };
            let is_shared = self.home.starts_with(path)
                && !tables::SYSTEM.iter().any(|it| path == Path::new(it.0));
            if is_shared
                || path == Path::new("/tmp")
                || self.files.reading(path, kind) >= Restriction::Asked
                || (levels > 0 && self.walk(path, Bounds { levels, ..ALLOWED }).is_err())
            {
                return;
            }
            self.insert(path, Role::Needed, Mount::ReadOnly);
        }
        self.keep_links(&resolved);
    }

    fn add_if_allowed(&mut self, path: &Path, access: Access, needs_walk: bool) {
        let Some(resolved) = links::resolve(path) else { return };
        let path = &resolved.path;
        let kind = if path.is_dir() { FileKind::Directory } else { FileKind::File };
        let is_allowed = || match access {
            Access::Write => {
                self.files.writing(path, kind) == Restriction::None
                    && self.files.reading(path, kind) <= Restriction::Default
            }
            // The sandbox's own `/tmp` must stay writable.
            _ => path != Path::new("/tmp") && self.files.reading(path, kind) == Restriction::None,
        };
        let is_special = path.parent().is_none()
            || tables::NEVER_SHOWN.iter().any(|dir| path.starts_with(dir))
            || !(path.is_dir() || path.is_file());
        if self.layout.access(path) < access {
            if is_special || self.is_private(path) || !is_allowed() {
                return;
            }
            if needs_walk && !self.walk_unless_too_large(path) {
                return;
            }
            match access {
                Access::Write => self.insert(path, Role::Writable, Mount::Writable),
                _ => self.insert(path, Role::Readable, Mount::ReadOnly),
            }
        }
        self.keep_links(&resolved);
    }

    /// Finding that a tree is too large takes long, so that is remembered for the hour.
    fn walk_unless_too_large(&mut self, root: &Path) -> bool {
        let key = [b"too large", root.as_os_str().as_bytes()].concat();
        let hour =
            (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 3600).to_le_bytes();
        if self.store.recall(&key).is_some_and(|known| known == hour) {
            return false;
        }
        let fits = self.walk(root, ALLOWED).is_ok();
        if !fits {
            self.store.remember(&key, &hour);
        }
        fits
    }

    /// No rule vouches for a tool's path, so it must not pass through a link that a command made.
    fn resolve_tool(&self, path: &Path) -> Option<Resolved> {
        links::resolve(path).filter(|resolved| {
            !self.is_private(&resolved.path)
                && resolved.links.iter().all(|(link, _)| self.layout.access(link) < Access::Write)
        })
    }

    fn is_private(&self, path: &Path) -> bool {
        self.private.iter().any(|dir| path.starts_with(dir))
    }

    fn insert(&mut self, path: &Path, role: Role, mount: Mount) {
        self.roles.insert(path.to_owned(), role);
        self.layout.set(path, mount);
    }
}
