//! Masks the files that the rules deny, and makes read-only those that must not change.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use byleave_policy::{FileKind, Restriction};

use super::{
    git::{self, Repository},
    guards::Guard,
    layout::{Access, Mount},
    masks,
    tracked::{self, Tracked},
    trees::{Role, Trees},
    walk::Kind,
};

/// Each costs a git process. In further ones no file counts as tracked, which is stricter.
const MAX_WORK_TREES: usize = 16;

/// A mask has its tracked file's size, so that git sees no change. One of more is empty.
const MAX_MASK_BYTES: u64 = 16 << 20;

/// A file or directory whose rules may differ from those around it.
#[derive(Default)]
struct Candidate {
    /// The other names that lead to it. A deny on one holds for it too.
    aliases: Vec<PathBuf>,
    is_unreadable: bool,
}

/// Applies the rules to `found`.
pub fn by_rules(trees: &mut Trees, found: &BTreeSet<(PathBuf, Kind)>) {
    let mut candidates = BTreeMap::<PathBuf, Candidate>::new();
    for (name, kind) in found {
        // What cannot be resolved is in a directory that cannot be read, and that is hidden.
        let Ok(path) = name.canonicalize() else { continue };
        if trees.role(&path) != Role::Closed {
            let alias = (path != *name).then(|| name.clone());
            let candidate = candidates.entry(path).or_default();
            candidate.is_unreadable |= *kind == Kind::Unreadable;
            candidate.aliases.extend(alias);
        }
    }
    let denied = candidates.iter().filter(|(path, it)| is_hidden(trees, path, it, kind_of(path)));
    let denied = BTreeSet::from_iter(denied.map(|(path, _)| path.as_path()));
    let work_trees = masks::by_work_tree(denied.iter().copied());
    let mut tracked = BTreeMap::new();
    for (root, paths) in work_trees.into_iter().take(MAX_WORK_TREES) {
        tracked.extend(tracked::among(root, &paths, trees.store));
    }
    for (path, candidate) in &candidates {
        let mut kind = kind_of(path);
        let mut hides = denied.contains(path.as_path());
        if hides && kind == FileKind::File && is_public(trees, path, tracked.get(path)) {
            kind = FileKind::Tracked;
            hides = is_hidden(trees, path, candidate, kind);
        }
        let access = if hides { Access::None } else { access_to(trees, path, candidate, kind) };
        if access != trees.layout.access(path) {
            let mount = match access {
                Access::None if kind == FileKind::Directory => Mount::Hidden,
                Access::None => mask(path, tracked.get(path)),
                Access::Read => Mount::ReadOnly,
                Access::Write => Mount::Writable,
            };
            trees.layout.set(path, mount);
        }
    }
    // git would take those in a hidden directory for deleted.
    for (path, file) in &tracked {
        if matches!(trees.layout.covering(path), Some((_, Mount::Hidden)))
            && trees.role(path) != Role::Closed
        {
            trees.layout.set(path, mask(path, Some(file)));
        }
    }
}

/// Makes `guards`, and what they lead to, read-only.
pub fn guard(
    trees: &mut Trees,
    guards: &BTreeMap<PathBuf, Guard>,
    repository: Option<&Repository>,
) {
    // The records of the worktrees that a command works in must stay writable.
    let links = guards.iter().filter(|(_, guard)| **guard == Guard::GitLink).map(|(it, _)| it);
    let links = links.filter(|link| trees.layout.access(link) == Access::Write);
    let records = links.filter_map(|link| git::directory_of(link.parent()?));
    let records = records.chain(repository.map(|it| it.git_dir.clone())).filter(|dir| {
        dir.parent().is_some_and(|list| guards.get(list) == Some(&Guard::Worktrees))
            && trees.layout.access(dir) == Access::Write
    });
    for dir in Vec::from_iter(records) {
        trees.layout.set(dir, Mount::Writable);
    }
    let targets = guards.iter().filter(|(path, guard)| **guard != Guard::GitLink || path.is_file());
    for path in BTreeSet::from_iter(targets.filter_map(|(path, _)| path.canonicalize().ok())) {
        make_read_only(trees, &path);
    }
}

/// In the worktree of a run, leaves only the runs' own branches writable: a person does the merging.
pub fn guard_branches(trees: &mut Trees, repository: &Repository) {
    let branches = repository.common.join("refs/heads");
    if trees.layout.access(&branches) != Access::Write {
        return;
    }
    let own = branches.join("byleave");
    // git removes the directory once its branches are packed.
    let _ = std::fs::create_dir(&own);
    make_read_only(trees, &branches);
    if own.canonicalize().is_ok_and(|real| real == own) {
        trees.layout.set(own, Mount::Writable);
    }
}

/// Takes away the right to write the canonical `path`, if a command has it.
pub fn make_read_only(trees: &mut Trees, path: &Path) {
    if trees.layout.access(path) == Access::Write && path.exists() {
        trees.layout.set(path, Mount::ReadOnly);
    }
}

fn kind_of(path: &Path) -> FileKind {
    if path.is_dir() { FileKind::Directory } else { FileKind::File }
}

fn is_hidden(trees: &Trees, path: &Path, candidate: &Candidate, kind: FileKind) -> bool {
    let least = match trees.role(path) {
        Role::Needed | Role::Git => Restriction::Asked,
        _ => Restriction::DeniedByDefault,
    };
    candidate.is_unreadable
        || trees.files.reading(path, kind) >= least
        || candidate
            .aliases
            .iter()
            .any(|name| trees.files.reading(name, kind) >= Restriction::Asked)
}

/// Whether `unlessTracked` applies. The system's certificates count, if anyone may read them.
fn is_public(trees: &Trees, path: &Path, tracked: Option<&Tracked>) -> bool {
    let is_systems = trees.role(path) == Role::Needed
        && ["/etc", "/usr", "/nix", "/var/lib"].iter().any(|dir| path.starts_with(dir));
    tracked.is_some_and(|file| file.is_stored)
        || (is_systems && path.metadata().is_ok_and(|file| file.mode() & 0o004 != 0))
}

fn access_to(trees: &Trees, path: &Path, candidate: &Candidate, kind: FileKind) -> Access {
    let role = trees.role(path);
    // Rules on writing `.git` are about edits, and not about what a commit writes there.
    if role == Role::Git || path.iter().any(|name| name == ".git") {
        return trees.layout.access(path);
    }
    let writing = |name: &Path| trees.files.writing(name, kind);
    let is_writable = role == Role::Writable
        && writing(path) < Restriction::DeniedByDefault
        && candidate.aliases.iter().all(|name| writing(name) < Restriction::Asked);
    if is_writable { Access::Write } else { Access::Read }
}

fn mask(path: &Path, tracked: Option<&Tracked>) -> Mount {
    match (tracked, path.metadata()) {
        // The repository's own filter outranks ours. git cannot commit what it cannot read.
        (Some(file), _) if file.has_filter => Mount::Mask { size: 0, mode: 0 },
        (Some(_), Ok(file)) => Mount::Mask {
            size: Some(file.len()).filter(|size| *size <= MAX_MASK_BYTES).unwrap_or(0),
            mode: file.mode() & 0o777,
        },
        _ => Mount::Mask { size: 0, mode: 0o444 },
    }
}
