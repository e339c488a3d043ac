//! A work tree, from the files that `gitrepository-layout(5)` describes.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

const MAX_FILE_BYTES: u64 = 4 << 20;

pub struct WorkTree {
    /// Its top.
    pub root: PathBuf,
    /// Where its `.git` is or leads. For a broken link, it may not exist.
    git_dir: PathBuf,
}

impl WorkTree {
    /// The innermost one that holds the canonical `dir`.
    pub fn holding(dir: &Path) -> Option<Self> {
        dir.ancestors().find_map(Self::at)
    }

    fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        // Anyone can put a `.git` into a shared directory such as /tmp.
        let owner = fs::symlink_metadata(&dot_git).ok()?.uid();
        if owner != rustix::process::geteuid().as_raw() && owner != fs::metadata(root).ok()?.uid() {
            return None;
        }
        let git_dir = match dot_git.is_dir() {
            true => dot_git,
            false => root.join(text(&dot_git)?.strip_prefix("gitdir:")?.trim()),
        };
        let tree =
            Self { root: root.to_owned(), git_dir: git_dir.canonicalize().unwrap_or(git_dir) };
        let has = |name| fs::symlink_metadata(tree.git_dir.join(name)).is_ok();
        (tree.linked_to().is_some() || has("HEAD") || has("objects")).then_some(tree)
    }

    /// The repository that it claims to be a linked worktree of.
    fn linked_to(&self) -> Option<&Path> {
        let list = self.git_dir.parent().filter(|list| list.ends_with("worktrees"))?;
        // A repository of its own may be in a directory of that name too.
        list.parent().filter(|_| !self.git_dir.join("objects").exists())
    }

    /// What stands for it in the main work tree. `None` if it is a worktree with a broken link.
    pub fn main(&self) -> Option<PathBuf> {
        let Some(common) = self.linked_to() else { return self.submodule_in_main() };
        // Any directory can hold a `.git` file. Only the repository's link back proves the claim.
        let listed = self.git_dir.join(text(&self.git_dir.join("gitdir"))?.trim());
        common.join("objects").exists().then_some(())?;
        if listed.canonicalize().ok()?.parent() != Some(&self.root) {
            return Some(self.root.clone());
        }
        Some(common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common).to_owned())
    }

    /// Its own top, unless it is a submodule of a linked worktree.
    fn submodule_in_main(&self) -> Option<PathBuf> {
        let outer = self.root.parent().filter(|_| self.git_dir != self.root.join(".git"));
        match outer.and_then(Self::holding).filter(|outer| self.git_dir.starts_with(&outer.git_dir))
        {
            Some(outer) => Some(outer.main()?.join(self.root.strip_prefix(&outer.root).ok()?)),
            None => Some(self.root.clone()),
        }
    }

    /// The text of its repository's `config`.
    pub fn config(&self) -> String {
        text(&self.linked_to().unwrap_or(&self.git_dir).join("config")).unwrap_or_default()
    }
}

fn text(path: &Path) -> Option<String> {
    // Opening a FIFO would wait for a writer.
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
