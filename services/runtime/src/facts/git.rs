//! What git says of a directory.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use byleave_proto::v1::RepositoryFact;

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

/// The repository whose work tree holds `path`.
pub fn repository(path: &str) -> Option<RepositoryFact> {
    let dir = Path::new(path).canonicalize().ok()?;
    dir.ancestors().find(|above| above.join(".git").exists())?;
    let git = |args: &[&str]| {
        let output = command(&dir).args(args).output().ok()?;
        String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
    };
    let found = git(&[
        "rev-parse",
        "--path-format=absolute",
        "--show-toplevel",
        "--git-dir",
        "--git-common-dir",
    ])?;
    let [root, own, common] = found.lines().collect::<Vec<_>>()[..] else { return None };
    let mut main = root.to_owned();
    if own != common {
        // Any directory can hold a `.git` file. Only the repository's own list proves the link.
        let listed = git(&["worktree", "list", "--porcelain", "-z"])?;
        let mut trees = listed.split('\0').filter_map(|line| line.strip_prefix("worktree "));
        let first = trees.next()?;
        if trees.any(|tree| tree == root) {
            first.clone_into(&mut main);
        }
    }
    let urls =
        git(&["config", "--local", "-z", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
    let mut urls: Vec<_> = urls.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
    urls.sort_by_key(|(key, _)| *key != "remote.origin.url");
    let remotes = urls.into_iter().filter_map(|(_, url)| remote(url)).collect();
    Some(RepositoryFact { path: path.to_owned(), root: root.to_owned(), main, remotes })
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
