//! Running git.

use std::{
    ffi::OsStr,
    io::{Seek, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Output},
};

use anyhow::{Context, Result, ensure};

/// git in one directory.
pub struct Git {
    dir: PathBuf,
    index: Option<PathBuf>,
    settings: Vec<String>,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), index: None, settings: Vec::new() }
    }

    /// The same with an index of its own.
    pub fn with_index(self, index: PathBuf) -> Self {
        Self { index: Some(index), ..self }
    }

    /// The same with the filters turned off, and their names. A filter runs in the work tree, and so
    /// may start a script that an agent has written. Git LFS starts none.
    pub fn without_filters(self) -> (Self, Vec<String>) {
        let listed =
            self.fields(&["config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"]);
        let name = |entry: &Vec<u8>| {
            let (key, command) = str::from_utf8(entry).ok()?.split_once('\n')?;
            let name = key.strip_prefix("filter.")?.rsplit_once('.')?.0;
            (!command.starts_with("git-lfs ")).then(|| name.to_owned())
        };
        let names = Vec::from_iter(listed.iter().flatten().filter_map(name));
        let off = |name| {
            ["clean=", "smudge=", "process=", "required=false"]
                .map(|it| format!("filter.{name}.{it}"))
        };
        (Self { settings: names.iter().flat_map(off).collect(), ..self }, names)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut git = byleave_disk::git::command(&self.dir);
        git.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        // An agent can write refs, and a replace ref would make an id stand for other content.
        git.args(args).env("GIT_NO_REPLACE_OBJECTS", "1").env("LC_ALL", "C");
        git.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        // Ctrl-C must not stop git half way.
        git.process_group(0);
        git
    }

    /// What it prints, without the last line break.
    pub fn text(&self, args: &[&str]) -> Result<String> {
        self.fed(args, &[])
    }

    /// The same with `input` on its standard input.
    pub fn fed(&self, args: &[&str], input: &[u8]) -> Result<String> {
        let printed = checked(self.command(args).stdin(file_of(input)?))?.stdout;
        Ok(String::from_utf8_lossy(&printed).trim_end_matches('\n').to_owned())
    }

    /// What it prints under `-z`.
    pub fn fields(&self, args: &[&str]) -> Result<Vec<Vec<u8>>> {
        Ok(fields(&checked(&mut self.command(args))?.stdout))
    }

    /// The id of the object that `name` stands for, if there is one.
    pub fn resolve(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--quiet", "--verify", name]).ok()
    }

    /// Whether `commit` is `other` or one of its ancestors.
    pub fn precedes(&self, commit: &str, other: &str) -> bool {
        self.text(&["merge-base", "--is-ancestor", commit, other]).is_ok()
    }

    /// The branch that is checked out, if this is a work tree that is on one.
    pub fn branch(&self) -> Option<String> {
        self.text(&["rev-parse", "--show-toplevel"]).ok()?;
        let name = self.text(&["symbolic-ref", "--quiet", "HEAD"]).ok()?;
        name.strip_prefix("refs/heads/").map(str::to_owned)
    }
}

/// Runs `git`, and fails with what it said.
pub fn checked(git: &mut Command) -> Result<Output> {
    let output = git.output().context("cannot run git")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git failed: {}",
        Vec::from_iter(said.split_whitespace()).join(" ")
    );
    Ok(output)
}

/// A nameless file that holds `bytes`, so that no pipe can fill up.
pub fn file_of(bytes: &[u8]) -> Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

pub fn fields(printed: &[u8]) -> Vec<Vec<u8>> {
    printed.split(|byte| *byte == 0).filter(|field| !field.is_empty()).map(<[u8]>::to_vec).collect()
}

/// Paths as `-z --stdin` takes them.
pub fn list<'a>(paths: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.iter().copied().chain([0])).collect()
}

pub fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}
