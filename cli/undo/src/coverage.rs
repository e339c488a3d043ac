//! Which files a snapshot covers.
//!
//! A turn's second snapshot reuses the ignore rules of its first. So a turn that changes them can
//! neither hide a file nor make one that was ignored look new.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::{Arc, OnceLock},
};

use byleave_domain::ids;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::repository::{self, Repository};

#[derive(Clone, PartialEq, prost::Message)]
pub struct Coverage {
    /// In the order of their directories.
    #[prost(message, repeated, tag = "1")]
    pub ignore_files: Vec<IgnoreFile>,
    /// The files that are covered although they are ignored, in order.
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub kept: Vec<Vec<u8>>,
}

impl Coverage {
    pub fn ignore_file(&self, dir: &Path) -> Option<&IgnoreFile> {
        let dir = dir.as_os_str().as_bytes();
        let found = self.ignore_files.binary_search_by(|file| file.dir.as_slice().cmp(dir));
        self.ignore_files.get(found.ok()?)
    }
}

/// The ignore rules that start in one directory.
#[derive(Clone, PartialEq, prost::Message)]
pub struct IgnoreFile {
    /// Its absolute path.
    #[prost(bytes = "vec", tag = "1")]
    pub dir: Vec<u8>,
    #[prost(string, tag = "2")]
    pub text: String,
    /// Whether a repository starts here, which the rules above do not reach into.
    #[prost(bool, tag = "3")]
    pub is_repository: bool,
}

impl IgnoreFile {
    /// As it is now.
    pub fn read(dir: &Path) -> Option<Self> {
        let excludes = Repository::at(dir).map(|repository| repository.excludes());
        let own = repository::text(&dir.join(".gitignore"));
        (excludes.is_some() || own.is_some()).then(|| Self {
            dir: dir.as_os_str().as_bytes().to_vec(),
            is_repository: excludes.is_some(),
            text: excludes.unwrap_or_default() + &own.unwrap_or_default(),
        })
    }

    fn dir(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.dir))
    }

    fn compile(&self) -> Gitignore {
        let mut rules = GitignoreBuilder::new(".");
        for line in self.text.lines() {
            // To git, braces are plain characters. A rule that cannot be read ignores nothing.
            let _ = rules.add_line(None, &line.replace('{', "\\{").replace('}', "\\}"));
        }
        rules.build().unwrap_or_else(|_| Gitignore::empty())
    }
}

/// The ignore rules in force in a directory.
#[derive(Clone, Default)]
pub struct Ignores {
    /// The outermost first. Each is compiled only if a file needs it.
    files: Vec<Arc<(IgnoreFile, OnceLock<Gitignore>)>>,
    repository: Option<Arc<Repository>>,
    /// Of the files, and of what they were seeded with.
    pub digest: String,
}

impl Ignores {
    /// No rules.
    pub fn seeded(digest: &str) -> Self {
        Self { digest: digest.to_owned(), ..Self::default() }
    }

    /// Adds the rules of a directory further in.
    pub fn push(&mut self, file: &IgnoreFile) {
        if file.is_repository {
            self.files.clear();
            self.repository = Repository::at(file.dir()).map(Arc::new);
        }
        let (dir, depth) = (file.dir().to_string_lossy(), self.files.len().to_string());
        self.digest = ids::digest(&[&self.digest, &dir, &depth, &file.text]);
        self.files.push(Arc::new((file.clone(), OnceLock::new())));
    }

    /// Whether the rules name this absolute path itself.
    pub fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.files.iter().rev().filter_map(|entry| {
            let (file, rules) = &**entry;
            let below = path.strip_prefix(file.dir()).ok()?;
            let found = rules.get_or_init(|| file.compile()).matched(below, is_dir);
            (!found.is_none()).then(|| found.is_ignore())
        });
        verdicts.next().unwrap_or(false)
    }

    /// Whether git tracks this absolute path or, with `below`, something in it.
    pub fn tracks(&self, path: &Path, below: bool) -> bool {
        self.repository.as_ref().is_some_and(|repository| {
            let path = path.strip_prefix(&repository.top);
            path.is_ok_and(|path| holds(repository.tracked(), path.as_os_str().as_bytes(), below))
        })
    }
}

/// Whether the ordered `paths` have `path` or, with `below`, something in it.
pub fn holds(paths: &[Vec<u8>], path: &[u8], below: bool) -> bool {
    let start = if below { [path, b"/"].concat() } else { path.to_vec() };
    let next = paths.get(paths.partition_point(|other| *other < start));
    next.is_some_and(|next| if below { next.starts_with(&start) } else { *next == start })
}
