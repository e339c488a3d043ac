//! Where the shell may be at some point of a script. A `cd` can fail, so there may be several.

use std::rc::Rc;

/// Past this many, the rest are treated as unknown.
const MAX_CANDIDATES: usize = 12;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Directory {
    /// `None` when it cannot be known.
    pub path: Option<String>,
    /// The shell is here only if a `cd` to each of these failed.
    pub unless_directories: Vec<String>,
}

impl Directory {
    pub const UNKNOWN: Self = Self { path: None, unless_directories: Vec::new() };
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Directories(Rc<Vec<Directory>>);

impl Directories {
    pub fn only(path: String) -> Self {
        Self(Rc::new(vec![Directory { path: Some(path), unless_directories: Vec::new() }]))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Directory> {
        self.0.iter()
    }

    /// True where the script cannot get to, as after `exit`.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_unknown(&self) -> bool {
        self.iter().any(|directory| directory.path.is_none())
    }

    /// What `$PWD` stands for.
    pub fn current(&self) -> &str {
        match self.0.as_slice() {
            [Directory { path: Some(path), .. }] => path,
            _ => ".",
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        if self == other {
            self.clone()
        } else {
            self.iter().chain(other.iter()).cloned().collect()
        }
    }
}

impl FromIterator<Directory> for Directories {
    fn from_iter<I: IntoIterator<Item = Directory>>(candidates: I) -> Self {
        let mut kept: Vec<Directory> = Vec::new();
        for candidate in candidates {
            match kept.iter_mut().find(|known| known.path == candidate.path) {
                Some(known) => known
                    .unless_directories
                    .retain(|path| candidate.unless_directories.contains(path)),
                None => kept.push(candidate),
            }
        }
        if kept.len() > MAX_CANDIDATES {
            // Those that need the fewest failures are the likeliest.
            kept.sort_by_key(|candidate| candidate.unless_directories.len());
            kept.truncate(MAX_CANDIDATES - 1);
            kept.retain(|candidate| candidate.path.is_some());
            kept.push(Directory::UNKNOWN);
        }
        Self(Rc::new(kept))
    }
}

/// Where the shell is after a command, by how it ended.
#[derive(Debug, Clone, Default)]
pub(super) struct Flow {
    pub succeeded: Directories,
    pub failed: Directories,
}

impl Flow {
    pub fn staying(at: &Directories) -> Self {
        Self { succeeded: at.clone(), failed: at.clone() }
    }

    pub fn either(&self) -> Directories {
        self.succeeded.or(&self.failed)
    }

    pub fn or(&self, other: &Self) -> Self {
        Self {
            succeeded: self.succeeded.or(&other.succeeded),
            failed: self.failed.or(&other.failed),
        }
    }
}
