//! Finds the person's tools: those of the tables, and the installs that `PATH` leads to.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use super::tables::{INSTALL_MARKS, Place};

/// The paths that `table` names on this machine, whether or not they exist.
pub fn locate(table: &[Place], home: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for &Place(variable, default, inner) in table {
        let moved = Some(variable).filter(|name| !name.is_empty()).and_then(env::var_os);
        let base = match moved.and_then(|list| env::split_paths(&list).next()) {
            Some(moved) if moved.is_absolute() => moved,
            _ if default.is_empty() && !variable.is_empty() => continue,
            _ => home.join(default),
        };
        paths.extend(inner.iter().map(|inner| base.join(inner).components().collect::<PathBuf>()));
    }
    paths
}

/// The absolute directories of `PATH`.
pub fn path_directories() -> BTreeSet<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|dir| dir.is_absolute()).collect()
}

/// The links in a directory of `PATH`.
pub fn linked_programs(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink())).map(|it| it.path())
}

/// The install to which the programs in the canonical `dir` belong, if they need one.
pub fn install_of(dir: &Path, home: &Path) -> Option<PathBuf> {
    if let Some(packages) = dir.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        return Some(packages.to_owned());
    }
    let prefix = dir.parent().filter(|_| dir.ends_with("bin") || dir.ends_with("sbin"))?;
    let has = |name: &&str| prefix.join(name).exists();
    // A project's `bin`, and `~/.local/bin`, have neighbours that are no tools.
    let is_shared = home.starts_with(prefix) || prefix == home.join(".local") || has(&".git");
    (!is_shared && INSTALL_MARKS.iter().any(has)).then(|| prefix.to_owned())
}
