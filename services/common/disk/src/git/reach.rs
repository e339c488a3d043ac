//! Which repositories git would obey in a directory. Only git itself can be sure of that.

use std::{path::Path, process::Output};

use byleave_proto::v1::GitFact;

use super::command;

/// How `git ls-files --stage` starts the line of a submodule.
const GITLINK: &str = "160000 ";

/// How git exits where there is no repository that it would use.
const FATAL: i32 = 128;

/// What git finds in `path`.
pub fn reach(path: &str) -> GitFact {
    let run = |args: &[&str]| command(path.as_ref()).args(args).output().ok();
    let printed = |output: Output| output.status.success().then_some(output.stdout);
    let found = run(&["rev-parse", "--absolute-git-dir"]);
    let finds_none = found.as_ref().is_some_and(|found| found.status.code() == Some(FATAL));
    let git_dir = found.and_then(printed).and_then(|text| String::from_utf8(text).ok());
    let has_none = |listing: Vec<u8>| {
        let entries = listing.split(|byte| *byte == 0);
        entries.filter(|entry| entry.starts_with(GITLINK.as_bytes())).all(|entry| {
            let name = str::from_utf8(entry).ok().and_then(|entry| entry.split_once('\t'));
            let dot_git = name.map(|(_, name)| Path::new(path).join(name).join(".git"));
            dot_git.is_some_and(|dot_git| matches!(dot_git.try_exists(), Ok(false)))
        })
    };
    let listing = run(&["ls-files", "--stage", "-z", "--", ":/"]).and_then(printed);
    GitFact {
        path: path.to_owned(),
        finds_none,
        has_submodules: !listing.is_some_and(has_none),
        git_dir: git_dir.unwrap_or_default().trim_end_matches('\n').to_owned(),
    }
}
