//! Facts that Linux already has in memory, which take no other thread since they cannot block.

use std::path::{Component, Path, PathBuf};

use byleave_proto::v1::{PathFact, PathKind};
use rustix::{
    fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, StatxFlags, openat2, statx},
    io::Errno,
};

/// `None` if the path has a link or a `..`, or if the disk would have to be read.
pub(super) fn path_fact(path: &str) -> Option<PathFact> {
    let steps = Path::new(path).components();
    if !path.starts_with('/') || steps.clone().any(|step| step == Component::ParentDir) {
        return None;
    }
    let resolved = PathBuf::from_iter(steps).into_os_string().into_string().ok()?;
    let how = ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED;
    let kind = match openat2(CWD, &resolved, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), how) {
        Ok(found) => {
            let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
            let mode = statx(found, "", flags, StatxFlags::TYPE).ok()?.stx_mode;
            match FileType::from_raw_mode(mode.into()) {
                FileType::Directory => PathKind::Directory,
                _ => PathKind::File,
            }
        }
        Err(Errno::NOENT | Errno::NOTDIR) => PathKind::Missing,
        Err(_) => return None,
    };
    Some(PathFact { path: path.to_owned(), resolved, kind: kind.into() })
}
