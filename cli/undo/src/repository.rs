//! What snapshots need from a repository of the agent's. Its files are read as data, and git is
//! never run on it, so nothing that it configures can run either.

use std::{
    env,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use byleave_disk::git;
use byleave_domain::ids;

use crate::{limits::MAX_ENTRIES, records, work_tree::read_at};

const MAX_TEXT_BYTES: u64 = 16 << 20;
const MAX_INDEX_BYTES: u64 = 256 << 20;
const MAX_PATH_BYTES: usize = 4096;

pub struct Repository {
    /// The top of its work tree.
    pub top: PathBuf,
    git_dir: PathBuf,
    /// What its worktrees share.
    common_dir: PathBuf,
    tracked: OnceLock<Vec<Vec<u8>>>,
}

impl Repository {
    /// The project whose work tree holds the canonical `dir`.
    pub fn holding(dir: &Path) -> Option<Self> {
        let top = PathBuf::from(git::repository(dir.to_str()?)?.root);
        Self::at(&top).filter(|_| is_project(&top))
    }

    /// The one whose work tree starts at `top`.
    pub fn at(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let git_dir = match dot_git.is_dir() {
            true => dot_git,
            false => top.join(text(&dot_git)?.strip_prefix("gitdir:")?.trim()),
        };
        let common_dir = git_dir.join(text(&git_dir.join("commondir")).unwrap_or_default().trim());
        Some(Self { top: top.to_owned(), git_dir, common_dir, tracked: OnceLock::new() })
    }

    /// The person's global ignore rules and then the repository's, so that the later ones win.
    pub fn excludes(&self) -> String {
        let global = ignore::gitignore::gitconfig_excludes_path();
        let global = global.and_then(|file| text(&file.canonicalize().ok()?));
        let own = text(&self.common_dir.join("info/exclude"));
        format!("{}\n{}\n", global.unwrap_or_default(), own.unwrap_or_default())
    }

    /// A value that changes when HEAD comes to another commit.
    pub fn head(&self) -> String {
        let head = text(&self.git_dir.join("HEAD")).unwrap_or_default();
        let commit = match head.trim().strip_prefix("ref: ") {
            Some(branch) => text(&self.common_dir.join(branch))
                .or_else(|| self.packed(branch))
                // A reftable is not read, so there any change of a ref counts.
                .or_else(|| text(&self.common_dir.join("reftable/tables.list"))),
            None => Some(head.clone()),
        };
        commit.map(|commit| ids::digest(&[commit.trim()])).unwrap_or_default()
    }

    /// The paths in its index, in order. A damaged index has those before the damage.
    pub fn tracked(&self) -> &[Vec<u8>] {
        self.tracked.get_or_init(|| {
            let config = text(&self.common_dir.join("config")).unwrap_or_default().to_lowercase();
            let is_sha256 =
                |line: &str| line.trim().starts_with("objectformat") && line.contains("sha256");
            let id_bytes = if config.lines().any(is_sha256) { 32 } else { 20 };
            let mut paths = Vec::new();
            for file in records::list(&self.git_dir) {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                if (name == "index" || name.starts_with("sharedindex."))
                    && let Ok(index) = read_at(rustix::fs::CWD, &file, MAX_INDEX_BYTES)
                {
                    read_index(&index, id_bytes, &mut paths);
                }
            }
            paths.sort();
            paths
        })
    }

    fn packed(&self, branch: &str) -> Option<String> {
        let refs = text(&self.common_dir.join("packed-refs"))?;
        let mut pairs = refs.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|(_, name)| *name == branch).map(|(commit, _)| commit.to_owned())
    }
}

/// Whether `dir` is neither a home directory nor above one.
pub fn is_project(dir: &Path) -> bool {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
    git::may_be_project(&dir.to_string_lossy(), &home.to_string_lossy())
}

/// The text of a plain file.
pub fn text(path: &Path) -> Option<String> {
    let bytes = read_at(rustix::fs::CWD, path, MAX_TEXT_BYTES).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Adds the paths of an index, as `gitformat-index(5)` describes it.
fn read_index(index: &[u8], id_bytes: usize, paths: &mut Vec<Vec<u8>>) -> Option<()> {
    const STAT_BYTES: usize = 40;
    const HAS_MORE_FLAGS: u8 = 0x40;
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let shares_prefixes = u32::from_be_bytes(*version) >= 4;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let entry_start = rest.len();
        let flags = rest.get(STAT_BYTES + id_bytes)?;
        rest =
            rest.get(STAT_BYTES + id_bytes + if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 }..)?;
        let shared =
            if shares_prefixes { path.len().saturating_sub(varint(&mut rest)?) } else { 0 };
        let (name, after) = rest.split_at_checked(rest.iter().position(|byte| *byte == 0)?)?;
        let padding = if shares_prefixes { 1 } else { 8 - (entry_start - after.len()) % 8 };
        rest = after.get(padding..)?;
        path.truncate(shared);
        path.extend(name);
        (path.len() <= MAX_PATH_BYTES && paths.len() < MAX_ENTRIES).then_some(())?;
        paths.push(path.clone());
    }
    Some(())
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
