//! Which entries a walk reports: those that the rules treat unlike their directory, and those that
//! would later run outside the sandbox.

use std::{
    cell::LazyCell,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use byleave_policy::{FileKind, RUNS_OUTSIDE, Watchlist};
use byleave_proto::v1::{Enforcement, RunRules};
use prost::Message;
use sha2::{Digest, Sha256};

use super::{
    tables::PACKAGE_DIRECTORIES,
    walk::{Interest, Kind},
};
use crate::rules::Files;

pub struct Notable<'a> {
    files: &'a Files<'a>,
    /// Directories that no command sees.
    closed: Vec<PathBuf>,
    digest: Vec<u8>,
    /// Built only if some directory has changed.
    watchlists: OnceLock<Vec<Watchlist>>,
}

impl<'a> Notable<'a> {
    pub fn new(files: &'a Files<'a>, enforcement: &Enforcement, closed: Vec<PathBuf>) -> Self {
        let rules = enforcement.rules.clone().unwrap_or_default();
        let mut rules = RunRules { run_id: String::new(), session_id: String::new(), ..rules };
        rules.grants.retain(|grant| grant.surface != "network");
        let rest =
            format!("{} {closed:?} {:?}", env!("CARGO_PKG_VERSION"), enforcement.open_secrets);
        let digest = Sha256::new_with_prefix(rules.encode_to_vec()).chain_update(rest).finalize();
        Self { files, closed, digest: digest.to_vec(), watchlists: OnceLock::new() }
    }
}

impl Interest for Notable<'_> {
    fn digest(&self) -> &[u8] {
        &self.digest
    }

    fn skips(&self, dir: &Path) -> bool {
        self.closed.iter().any(|closed| closed == dir)
    }

    fn select(&self, dir: &Path, entries: &mut Vec<(PathBuf, Kind)>) {
        let lists = self.watchlists.get_or_init(|| self.files.watchlists());
        let is_setting = |path: &str| lists.last().is_some_and(|list| list.is_host_setting(path));
        let restrictions =
            |path: &Path, kind| (self.files.reading(path, kind), self.files.writing(path, kind));
        let usual = LazyCell::new(|| restrictions(dir, FileKind::Directory));
        let (is_packaged, is_in_setting) = (is_packaged(dir), is_setting(&dir.to_string_lossy()));
        entries.retain(|(path, kind)| {
            let text = path.to_string_lossy();
            let is_guarded = !is_packaged
                && (runs_outside(path, *kind)
                    || ((!is_in_setting || *kind == Kind::Link) && is_setting(&text)));
            let is_watched = |text: &str| lists.iter().any(|list| list.matches(text));
            let differs = |kind| restrictions(path, kind) != *usual;
            // A link may lead to either.
            let as_file = || is_watched(&text) && differs(FileKind::File);
            let as_directory = || is_watched(&format!("{text}/")) && differs(FileKind::Directory);
            is_guarded
                || is_link_in_git(path, *kind)
                || (*kind != Kind::Directory && (path.ends_with(".git") || as_file()))
                || (*kind != Kind::File && as_directory())
        });
    }
}

/// Whether `path` is in a directory of installed packages.
pub fn is_packaged(path: &Path) -> bool {
    path.iter().any(|name| PACKAGE_DIRECTORIES.iter().any(|packages| name == *packages))
}

/// Whether it is a link through which git might write, as it would through `.git/FETCH_HEAD`.
pub fn is_link_in_git(path: &Path, kind: Kind) -> bool {
    kind == Kind::Link && path.parent().is_some_and(|dir| dir.iter().any(|name| name == ".git"))
}

/// Whether git, a shell or an editor would run it. A link counts for all that it may lead to.
pub fn runs_outside(path: &Path, kind: Kind) -> bool {
    let (own, parent) = (path.file_name(), path.parent().and_then(Path::file_name));
    let is = |own: Option<&OsStr>, name: &str| own.is_some_and(|it| it.eq_ignore_ascii_case(name));
    let names = RUNS_OUTSIDE.iter().filter(|name| **name != ".git");
    names.into_iter().any(|name| match name.split_once('/') {
        Some((dir, name)) => {
            (is(own, name) && is(parent, dir)) || (kind == Kind::Link && is(own, dir))
        }
        None => is(own, name),
    })
}
