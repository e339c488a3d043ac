//! The git repository that a directory is in.

pub mod config;
mod reach;
mod work_tree;

use std::{
    path::Path,
    process::{Command, Stdio},
};

use byleave_proto::v1::RepositoryFact;

pub(super) use reach::reach;
use work_tree::WorkTree;

/// git, for the repository at `dir` and no other, and running none of that repository's programs.
pub fn command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"] {
        git.env_remove(name);
    }
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-C"]).arg(dir);
    git.stdin(Stdio::null());
    git
}

/// The repository whose work tree holds `path`. In a linked worktree whose link is broken, `main`
/// is empty.
///
/// It reads git's files and runs no git, so that a git that is old, missing or refusing cannot
/// part a directory from its project.
pub fn repository(path: &str) -> Option<RepositoryFact> {
    let tree = WorkTree::holding(&Path::new(path).canonicalize().ok()?)?;
    let mut urls = config::remote_urls(&tree.config());
    urls.sort_by_key(|(name, _)| name != "origin");
    Some(RepositoryFact {
        path: path.to_owned(),
        root: tree.root.to_str()?.to_owned(),
        main: tree.main().unwrap_or_default().to_str()?.to_owned(),
        remotes: urls.iter().filter_map(|(_, url)| remote(url)).collect(),
    })
}

/// Whether a session in the work tree at `root` may count all of it as inside. A home directory
/// that is a repository is nobody's project. Both paths are canonical.
pub fn may_be_project(root: &str, home: &str) -> bool {
    let parent = Path::new(root).parent().and_then(Path::to_str);
    let is_a_home = root == "/root" || matches!(parent, None | Some("/home" | "/Users"));
    !is_a_home && !Path::new(home).starts_with(root)
}

/// A remote as `host/path`, the same over every protocol. A local path is no remote.
pub fn remote(url: &str) -> Option<String> {
    let url = url.trim();
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once([':', '/'])?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let is_remote = !(host.is_empty() || host.starts_with(['.', '~']) || path.is_empty());
    is_remote.then(|| format!("{}/{path}", host.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_the_same_in_every_spelling_and_keeps_no_credentials() {
        for url in [
            "git@git.example:acme/api.git",
            "https://ann:secret@Git.Example/acme/api/",
            "ssh://git@git.example:2222/acme/api.git",
            "git.example/acme/api",
        ] {
            assert_eq!(remote(url).unwrap(), "git.example/acme/api", "{url}");
        }
        for local in ["/srv/api", "../api", "file:///srv/api", "api", ""] {
            assert_eq!(remote(local), None, "{local}");
        }
    }
}
