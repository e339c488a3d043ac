//! Resolves the paths that are in Linux's cache. That cannot block, so it needs no other thread.

use byleave_proto::v1::{Facts, NeedFacts, PathFact, PathKind};

/// More would keep other calls waiting for this thread.
const MOST_PATHS: usize = 64;

/// Adds the cached paths to `facts`, and takes it out of `need`.
pub(super) fn learn(need: &mut NeedFacts, facts: &mut Facts) {
    if need.paths.len() > MOST_PATHS || !need.check_tracked.is_empty() {
        return;
    }
    let first = facts.paths.len();
    // A file comes before the run's directory and the home, which it often lies in.
    need.paths.sort_unstable_by(|a, b| b.cmp(a));
    need.paths.retain(|path| {
        let holds = |found: &PathFact| {
            found.kind() != PathKind::Missing
                && found.path.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'))
        };
        let kind = match facts.paths.iter().skip(first).any(holds) {
            _ if !is_plain(path) => None,
            true => Some(PathKind::Directory),
            false => cached_kind(path),
        };
        let fact = kind.map(|kind| PathFact {
            path: path.clone(),
            resolved: path.clone(),
            kind: kind.into(),
        });
        facts.paths.extend(fact);
        kind.is_none()
    });
}

/// Whether a path is absolute, and spelt as it would be once resolved.
fn is_plain(path: &str) -> bool {
    let is_name = |step: &str| !matches!(step, "" | "." | "..");
    path.strip_prefix('/').is_some_and(|steps| steps.split(['/']).all(is_name))
}

/// `None` if the path has a link, or if the disk would have to be read.
#[cfg(target_os = "linux")]
fn cached_kind(path: &str) -> Option<PathKind> {
    use rustix::{
        fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, StatxFlags, openat2, statx},
        io::Errno,
    };

    let how = ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED;
    match openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), how) {
        Ok(found) => {
            let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
            let mode = statx(found, "", flags, StatxFlags::TYPE).ok()?.stx_mode;
            Some(match FileType::from_raw_mode(mode.into()) {
                FileType::Directory => PathKind::Directory,
                _ => PathKind::File,
            })
        }
        Err(Errno::NOENT | Errno::NOTDIR) => Some(PathKind::Missing),
        Err(_) => None,
    }
}

#[cfg(not(target_os = "linux"))]
fn cached_kind(_path: &str) -> Option<PathKind> {
    None
}
