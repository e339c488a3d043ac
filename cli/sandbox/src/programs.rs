//! Finds the programs that run outside the sandbox, where an agent cannot have put them.

use std::{
    env,
    path::{Path, PathBuf},
};

const SYSTEM_DIRECTORIES: [&str; 5] =
    ["/usr/bin", "/usr/local/bin", "/usr/sbin", "/usr/libexec", "/bin"];
const PACKAGE_STORES: [&str; 3] = ["/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew/Cellar"];

/// The directories of `PATH` but for the system's, each as written and with its links followed.
pub fn path_dirs() -> Vec<String> {
    let Some(path) = env::var_os("PATH") else { return Vec::new() };
    // One that is missing can still be made.
    let resolved = |dir: &Path| {
        let mut above = dir.ancestors();
        above.find_map(|it| Some(it.canonicalize().ok()?.join(dir.strip_prefix(it).ok()?)))
    };
    let dirs = env::split_paths(&path).flat_map(|dir| [resolved(&dir), Some(dir)]).flatten();
    let mut dirs = Vec::from_iter(dirs);
    dirs.retain(|dir| !SYSTEM_DIRECTORIES.iter().any(|system| dir == Path::new(system)));
    dirs.dedup();
    dirs.iter().map(|dir| dir.to_string_lossy().into_owned()).collect()
}

/// Each `name` on `PATH`, with its links followed.
pub(crate) fn on_path(name: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|dir| dir.join(name)).filter(|file| file.is_file());
    found.filter_map(|file| file.canonicalize().ok()).collect()
}

/// The system's own `name`, also if `PATH` does not lead to it.
pub(crate) fn installed(name: &str) -> Option<PathBuf> {
    let mut usual = ["/usr/bin", "/bin"].into_iter().map(|dir| Path::new(dir).join(name));
    usual.find(|file| file.is_file()).or_else(|| of_system(name))
}

/// The first `name` on `PATH` that the system installed. `PATH` may also hold a project's folders.
pub(crate) fn of_system(name: &str) -> Option<PathBuf> {
    on_path(name).into_iter().find(|file| {
        let is_in = |dir: &&str| file.parent() == Some(Path::new(dir));
        file.ends_with(name)
            && (SYSTEM_DIRECTORIES.iter().any(is_in)
                || PACKAGE_STORES.iter().any(|store| file.starts_with(store)))
    })
}
