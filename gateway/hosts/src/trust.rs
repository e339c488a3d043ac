//! Whether a repository's own hooks, servers and env files may load.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::Env;

/// The files that a host would read.
pub trait Disk {
    /// Whether anything is at `path`, a broken link included.
    fn exists(&self, path: &Path) -> bool;

    /// A file's text, or `None` if there is no file or a directory.
    fn read(&self, path: &Path) -> io::Result<Option<String>>;

    /// At most the last `bytes` of a file's text.
    fn read_end(&self, path: &Path, bytes: u64) -> io::Result<String>;

    /// What is in a directory. It is empty if there is none.
    fn list(&self, dir: &Path) -> Vec<PathBuf>;
}

impl dyn Disk + '_ {
    /// A file's text. It is empty if the file is missing or unreadable.
    pub(crate) fn text(&self, path: &Path) -> String {
        self.read(path).ok().flatten().unwrap_or_default()
    }

    /// A file's JSON, comments allowed. It is null if the file is missing or broken.
    pub(crate) fn json(&self, path: &Path) -> Value {
        parse_json(&self.text(path)).unwrap_or_default()
    }

    /// A file's TOML. It is empty if the file is missing or broken.
    pub(crate) fn toml(&self, path: &Path) -> toml_edit::DocumentMut {
        self.text(path).parse().unwrap_or_default()
    }
}

pub(crate) fn parse_json(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default())
        .ok()
}

/// A folder that a person may have trusted. All three paths are canonical.
#[derive(Debug, Clone)]
pub struct Folder {
    /// The folder.
    pub dir: PathBuf,
    /// The top of its git work tree, if it is in one.
    pub root: Option<PathBuf>,
    /// The top of that repository's main work tree.
    pub main: Option<PathBuf>,
}

/// Where an account keeps its settings.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    /// Its config directory.
    pub config_dir: &'a Path,
    /// The environment that its host starts with.
    pub env: Env<'a>,
    /// The disk.
    pub disk: &'a dyn Disk,
}

/// Why a host cannot be started safely.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// The host cannot be kept from running something of an untrusted folder's.
    #[error("the host would load {} from a folder that you have not trusted", .0.display())]
    Untrusted(PathBuf),
    /// Turning byleave's hook on would also turn on hooks that the person has turned off.
    #[error(
        "{} has hooks and turns all hooks off, and byleave's hook cannot be turned on without \
         them; remove those hooks, or \"disableAllHooks\"",
        .0.display()
    )]
    HooksOff(PathBuf),
}
