//! Turns a path that someone gave into a canonical directory, or says why it is none.

use byleave_proto::v1::{Facts, NeedFacts, PathFact, PathKind};
use byleave_runtime::{Error, Result, facts::Disk, limits};

/// An existing directory on some machine.
pub struct Directory {
    pub machine: String,
    /// With every link followed.
    pub path: String,
    /// What showed it to be one.
    pub facts: Facts,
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
            let need = NeedFacts { paths: vec![path.to_owned()], ..NeedFacts::default() };
            facts = match disk.learn(&machine, need, facts).await? {
                Ok(facts) => facts,
                Err(need) => return Ok(Err(need)),
            };
        }
        let fact = facts.paths.iter().find(|fact| fact.path == path).cloned().unwrap_or_default();
        let path = canonical(path, fact)?;
        // Whoever keeps the facts will come back with the canonical path.
        let kind = PathKind::Directory.into();
        facts.paths.retain(|fact| fact.path != path);
        facts.paths.push(PathFact { path: path.clone(), resolved: path.clone(), kind });
        Ok(Ok(Self { machine, path, facts }))
    }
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
