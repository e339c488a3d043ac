//! Turns a path that someone gave into a canonical directory, or says why it is none.

use std::path::Path;

use byleave_disk::Disk;
use byleave_domain::{Error, Result, limits};
use byleave_proto::v1::{Facts, NeedFacts, PathFact, PathKind, RepositoryFact};

/// An existing directory on some machine.
pub struct Directory {
    pub machine: String,
    /// With every link followed.
    pub path: String,
    /// The git repository that it is in.
    pub repository: Option<RepositoryFact>,
    /// The top of the linked worktree that it is in, if the link to its repository is broken.
    pub broken_worktree: Option<String>,
}

impl Directory {
    /// The directory at `path`, or the facts that the caller must send first.
    pub async fn find(
        disk: &Disk,
        machine: &str,
        path: &str,
        sent: Option<Facts>,
    ) -> Result<Result<Self, NeedFacts>> {
        check_spelling(path)?;
        let machine = disk.machine_id(machine)?;
        limits::check("the bytes in a machine id", &machine, limits::NAME_BYTES)?;
        let mut facts = disk.trusted(&machine, sent);
        if !facts.paths.iter().any(|fact| fact.path == path) {
            let asked = vec![path.to_owned()];
            let need =
                NeedFacts { paths: asked.clone(), repositories: asked, ..NeedFacts::default() };
            facts = match disk.learn(&machine, need, facts).await? {
                Ok(facts) => facts,
                Err(need) => return Ok(Err(need)),
            };
        }
        let fact = facts.paths.iter().find(|fact| fact.path == path).cloned().unwrap_or_default();
        let repository = facts.repositories.into_iter().find(|fact| fact.path == path);
        let path = canonical(path, fact)?;
        let broken = repository.as_ref().filter(|found| found.main.is_empty());
        let broken_worktree = broken.map(|found| found.root.clone());
        let repository = repository
            .filter(|found| is_canonical(&found.main) && is_canonical(&found.root))
            .filter(|found| Path::new(&path).starts_with(&found.root))
            .map(|found| RepositoryFact { path: path.clone(), ..found });
        Ok(Ok(Self { machine, path, repository, broken_worktree }))
    }

    /// Facts that show it by its canonical path, and the top of its repository too.
    pub fn facts(&self) -> Facts {
        let root = self.repository.iter().map(|repository| &repository.root);
        let mut facts = Facts::default();
        for path in std::iter::once(&self.path).chain(root.filter(|root| **root != self.path)) {
            let kind = PathKind::Directory.into();
            facts.paths.push(PathFact { path: path.clone(), resolved: path.clone(), kind });
            let repository = self.repository.clone();
            facts
                .repositories
                .extend(repository.map(|found| RepositoryFact { path: path.clone(), ..found }));
        }
        facts
    }

    /// The path that stands for it in the registry. A linked worktree is its main work tree.
    pub fn identity(&self) -> String {
        let in_main = |found: &RepositoryFact| transplant(&self.path, &found.root, &found.main);
        self.repository.as_ref().and_then(in_main).unwrap_or_else(|| self.path.clone())
    }

    /// The directory that is to this one what `checkout` is to its identity.
    pub fn counterpart(&self, checkout: String) -> String {
        let Some(RepositoryFact { root, main, .. }) = &self.repository else { return checkout };
        transplant(&checkout, main, root).unwrap_or_else(|| {
            if Path::new(&self.path).starts_with(&checkout) { checkout } else { root.clone() }
        })
    }

    pub fn remotes(&self) -> &[String] {
        self.repository.as_ref().map_or(&[], |repository| &repository.remotes)
    }
}

/// `path`, which is under `from`, at the same place under `to`.
fn transplant(path: &str, from: &str, to: &str) -> Option<String> {
    let rest = Path::new(path).strip_prefix(from).ok()?;
    Some(Path::new(to).iter().chain(rest).collect::<std::path::PathBuf>().to_str()?.to_owned())
}

fn check_spelling(path: &str) -> Result<()> {
    let problem = if path.trim().is_empty() {
        "the path is empty".to_owned()
    } else if path.len() > limits::PATH_BYTES {
        format!("the path is longer than {} bytes", limits::PATH_BYTES)
    } else if path.contains('\0') {
        format!("{path:?} holds a NUL character")
    } else if !path.starts_with('/') {
        format!("{path:?} is relative, and the path must be absolute")
    } else {
        return Ok(());
    };
    Err(Error::BadPath(problem))
}

fn canonical(path: &str, fact: PathFact) -> Result<String> {
    let problem = match fact.kind() {
        PathKind::Directory if is_canonical(&fact.resolved) => return Ok(fact.resolved),
        PathKind::Missing => "does not exist",
        PathKind::File => "is not a directory",
        PathKind::Directory | PathKind::Unspecified => "could not be resolved",
    };
    Err(Error::BadPath(format!("{path:?} {problem}")))
}

/// A client's fact could hold a second spelling of a registered directory.
fn is_canonical(path: &str) -> bool {
    let plain = |rest: &str| rest.split('/').all(|name| !matches!(name, "" | "." | ".."));
    path == "/" || (check_spelling(path).is_ok() && path.strip_prefix('/').is_some_and(plain))
}
