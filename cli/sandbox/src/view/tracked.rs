//! Asks git which denied files it tracks.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    io::Write,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use prost::Message;

use super::git;
use crate::{programs, store::Store};

/// A file in git's index.
#[derive(Clone, Message)]
pub struct Tracked {
    /// From the top of its work tree.
    #[prost(bytes = "vec", tag = "1")]
    name: Vec<u8>,
    /// Whether git has what it holds. A command can put any name in the index, but not the
    /// contents of a file that it cannot read.
    #[prost(bool, tag = "2")]
    pub is_stored: bool,
    /// Whether the repository gives it a filter, as git-crypt and LFS do.
    #[prost(bool, tag = "3")]
    pub has_filter: bool,
}

#[derive(Message)]
struct Answer {
    #[prost(string, tag = "1")]
    question: String,
    #[prost(message, repeated, tag = "2")]
    files: Vec<Tracked>,
}

/// The tracked files among `paths` and below them, in the work tree at `root`.
pub fn among(root: &Path, paths: &[&Path], store: &Store) -> BTreeMap<PathBuf, Tracked> {
    let index = git::directory_of(root).unwrap_or_default().join("index");
    let version =
        |path: &Path| path.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
    let versions = Vec::from_iter(paths.iter().map(|path| (path, version(path))));
    let question =
        format!("{:?} {:?} {versions:?}", version(&index), version(&root.join(".gitattributes")));
    let key = [b"tracked", root.as_os_str().as_bytes()].concat();
    let known = store.recall(&key).and_then(|bytes| Answer::decode(bytes.as_slice()).ok());
    let answer = known.filter(|known| known.question == question).or_else(|| {
        let answer = Answer { files: ask_git(root, paths)?, question };
        store.remember(&key, &answer.encode_to_vec());
        Some(answer)
    });
    let files = answer.into_iter().flat_map(|answer| answer.files);
    files.map(|file| (root.join(OsStr::from_bytes(&file.name)), file)).collect()
}

fn ask_git(root: &Path, paths: &[&Path]) -> Option<Vec<Tracked>> {
    let staged = run(git_in(root)?.args(["ls-files", "--stage", "-z", "--"]).args(paths), &[])?;
    let mut files = BTreeMap::new();
    for line in fields(&staged) {
        let mut halves = line.splitn(2, |byte| *byte == b'\t');
        let (about, name) = (halves.next()?, halves.next()?);
        // An index may name a pipe, a link, or a file that is not there.
        let path = root.join(OsStr::from_bytes(name));
        if path.is_file() && path.canonicalize().is_ok_and(|it| it == path) {
            files.insert(name, about.split(|byte| *byte == b' ').nth(1)?);
        }
    }
    if files.is_empty() {
        return Some(Vec::new());
    }
    // Those below a hidden directory stay hidden, whatever they hold.
    let named = files.keys().map(|name| OsStr::from_bytes(name));
    let named = Vec::from_iter(named.filter(|name| paths.contains(&root.join(name).as_path())));
    let hashes = run(git_in(root)?.args(["hash-object", "--no-filters", "--"]).args(&named), &[]);
    let hashes = hashes.unwrap_or_default();
    let hashes = BTreeMap::from_iter(
        named.iter().map(|it| it.as_bytes()).zip(hashes.split(|byte| *byte == b'\n')),
    );

    let names = files.keys().flat_map(|name| name.iter().chain(b"\0")).copied().collect::<Vec<_>>();
    let filters = run(git_in(root)?.args(["check-attr", "-z", "--stdin", "filter"]), &names)?;
    let filters = Vec::from_iter(fields(&filters));
    let filtered =
        filters.chunks(3).filter(|said| said.last().is_some_and(|it| *it != b"unspecified"));
    let filtered = BTreeSet::from_iter(filtered.filter_map(|said| said.first()));
    let tracked = files.iter().map(|(name, id)| Tracked {
        name: name.to_vec(),
        is_stored: hashes.get(name) == Some(id),
        has_filter: filtered.contains(name),
    });
    Some(tracked.collect())
}

/// It runs outside the sandbox, so it is the system's git, and starts no other program.
fn git_in(root: &Path) -> Option<Command> {
    let mut git = Command::new(programs::installed("git")?);
    git.env_clear().env("GIT_NO_LAZY_FETCH", "1").current_dir(root);
    git.args([
        "-c",
        "core.fsmonitor=false",
        "-c",
        "core.hooksPath=/dev/null",
        "--literal-pathspecs",
    ]);
    Some(git)
}

fn run(git: &mut Command, input: &[u8]) -> Option<Vec<u8>> {
    let mut git =
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut stdin = git.stdin.take()?;
    let ran = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        git.wait_with_output()
    });
    ran.ok().filter(|ran| ran.status.success()).map(|ran| ran.stdout)
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}
