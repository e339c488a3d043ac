//! Which repositories git would obey in a directory. Only git itself can be sure of that.

use std::path::Path;

use byleave_proto::v1::GitFact;

use super::command;

/// How `git ls-files --stage` starts the line of a submodule.
const GITLINK: &str = "160000 ";

/// What git finds in `path`.
pub fn reach(path: &str) -> GitFact {
    let ask = |args: &[&str]| {
        let output = command(path.as_ref()).args(args).output().ok()?;
        output.status.success().then_some(output.stdout)
    };
    let git_dir =
        ask(&["rev-parse", "--absolute-git-dir"]).and_then(|it| String::from_utf8(it).ok());
    let has_none = |listing: Vec<u8>| {
        let entries = listing.split(|byte| *byte == 0);
        entries.filter(|entry| entry.starts_with(GITLINK.as_bytes())).all(|entry| {
            let name = str::from_utf8(entry).ok().and_then(|entry| entry.split_once('\t'));
            let dot_git = name.map(|(_, name)| Path::new(path).join(name).join(".git"));
            dot_git.is_some_and(|dot_git| matches!(dot_git.try_exists(), Ok(false)))
        })
    };
    GitFact {
        path: path.to_owned(),
        has_submodules: !ask(&["ls-files", "--stage", "-z", "--", ":/"]).is_some_and(has_none),
        git_dir: git_dir.unwrap_or_default().trim_end_matches('\n').to_owned(),
    }
}
