//! Finds and reads the rule files that the hosts apply.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use byleave_hosts::import::{self, Origin, Source};
use byleave_hosts::{Account, Host};

use crate::commands::file;
use byleave_runner::trust;
use byleave_state::{self as state, Settings, local_disk, local_disk::LocalDisk};

/// Whose a file is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// The person's, for every project.
    User,
    /// The person's for this repository, or one that they trust it with.
    Project,
    /// It came with a repository that the person has not trusted.
    Stranger,
}

/// A file with rules.
pub struct RuleFile {
    pub path: PathBuf,
    pub author: Author,
    pub source: Source,
}

/// A file that could not be read.
pub struct Unreadable {
    pub path: PathBuf,
    pub why: String,
}

/// The files that were found.
#[derive(Default)]
pub struct RuleFiles {
    pub read: Vec<RuleFile>,
    pub unreadable: Vec<Unreadable>,
}

/// The files of each account of `hosts`, and those in the repository whose top is `top`.
pub fn find(hosts: &[&'static dyn Host], settings: &Settings, top: Option<&Path>) -> RuleFiles {
    let mut files = RuleFiles::default();
    for &host in hosts {
        let (locations, dirs) = (&host.importer().locations, settings.account.dirs(host));
        for dir in &dirs {
            files.add(host, dir, locations.user_files, |_| Author::User);
        }
        let Some(top) = top else { continue };
        let folder = trust::folder(top);
        let trusts = |config_dir: &PathBuf| {
            host.trusts(&folder, Account { config_dir, env: &state::env, disk: &LocalDisk })
        };
        let is_trusted = trust::is_listed(settings, top) || dirs.iter().any(trusts);
        files.add(host, top, locations.project_files, |path| {
            if is_trusted || is_untracked(top, path) { Author::Project } else { Author::Stranger }
        });
    }
    files
}

impl RuleFiles {
    fn add(
        &mut self,
        host: &'static dyn Host,
        dir: &Path,
        names: &[&str],
        author: impl Fn(&Path) -> Author,
    ) {
        for wanted in names.iter().map(|name| dir.join(name)) {
            let mut unreadable = |path, error: anyhow::Error| {
                self.unreadable.push(Unreadable { path, why: format!("{error:#}") });
            };
            for path in
                matching(&wanted).map_err(|error| unreadable(wanted, error)).unwrap_or_default()
            {
                let author = author(&path);
                match read(host, &path, author) {
                    Ok(None) => {}
                    Ok(Some(source)) => self.read.push(RuleFile { path, author, source }),
                    Err(error) => unreadable(path, error),
                }
            }
        }
    }
}

/// The files at `wanted`, whose name may start with `*`.
fn matching(wanted: &Path) -> Result<Vec<PathBuf>> {
    let ending = wanted.file_name().and_then(|name| name.to_str()?.strip_prefix('*'));
    let Some((ending, dir)) = ending.zip(wanted.parent()) else {
        return Ok(Vec::from_iter(wanted.exists().then(|| wanted.to_owned())));
    };
    let mut paths = match fs::read_dir(dir) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?,
    };
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    paths.sort();
    Ok(paths)
}

/// `None` for a file that has no rules of the person's.
fn read(host: &'static dyn Host, path: &Path, author: Author) -> Result<Option<Source>> {
    ensure!(path.is_file(), "it is not a regular file");
    let text = file::read(path)?;
    if text.trim().is_empty() || import::is_written_by_byleave(&text) {
        return Ok(None);
    }
    let home = local_disk::home();
    let origin = Origin {
        path: &path.to_string_lossy(),
        stated: Some(host),
        placed: (author == Author::User).then_some(host),
        in_project: author != Author::User,
        dir: path.parent().filter(|_| author == Author::User),
        home: Some(&home),
    };
    match Source::read(&text, origin) {
        Err(import::Error::NoRules(_)) => Ok(None),
        source => Ok(source?),
    }
}

/// Whether git says that the file did not come with the repository.
fn is_untracked(top: &Path, path: &Path) -> bool {
    let others = ["--literal-pathspecs", "ls-files", "--others", "--"];
    let listed = byleave_disk::git::command(top).args(others).arg(path).output();
    // Behind a link, the file that is read has another name, which may be tracked.
    path.canonicalize().is_ok_and(|real| real == path)
        && listed.is_ok_and(|listed| listed.status.success() && !listed.stdout.is_empty())
}
