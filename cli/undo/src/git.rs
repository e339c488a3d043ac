//! byleave's own git repository, which holds each snapshot as a tree. git gets bytes through a pipe,
//! an empty environment and no work tree, so no attribute, filter or setting applies.

use std::{
    env,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio},
    thread,
};

use crate::{
    error::{Error, Result},
    records,
    version::{Changes, Form, Version, quoted},
};

/// The tree with no files.
pub const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

const SYSTEM_PATH: &str = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin";

/// Packs only, since git syncs those to the disk, and every name that a file system allows.
const CONFIG: &str = "[core]\nbare = true\nsharedRepository = 0600\ncompression = 1\n\
                      protectNTFS = false\nprotectHFS = false\n[fastimport]\nunpackLimit = 0\n\
                      [gc]\nwriteCommitGraph = false\n[repack]\nwriteBitmaps = false\n";

/// The system's git or else the first on `PATH`, but none that an agent in `root` could have written.
pub fn program(root: &Path) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let dirs = env::split_paths(SYSTEM_PATH).chain(env::split_paths(&path));
    dirs.filter(|dir| dir.is_absolute() && !dir.starts_with(root))
        .map(|dir| dir.join("git"))
        .find(|git| git.is_file() && git.canonicalize().is_ok_and(|git| !git.starts_with(root)))
}

#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    dir: PathBuf,
}

impl Git {
    /// The repository at `dir`, made if need be, for the work tree at `root`.
    pub fn open(dir: PathBuf, root: &Path) -> Result<Self> {
        if !dir.join("HEAD").exists() {
            records::create_dir(&dir.join("objects/pack"))?;
            records::create_dir(&dir.join("refs"))?;
            records::write(&dir.join("config"), CONFIG.as_bytes())?;
            records::write(&dir.join("HEAD"), b"ref: refs/heads/unused\n")?;
        }
        Ok(Self { program: program(root).ok_or(Error::NoGit)?, dir })
    }

    /// Starts a tree as a copy of `base`.
    pub fn edit(&self, base: &str) -> Result<TreeWriter<'_>> {
        let mut child = self.start(&["fast-import", "--quiet", "--done", "--depth=0"])?;
        let input = child.stdin.take().ok_or_else(|| self.failed("it has no input"))?;
        let input = BufWriter::with_capacity(1 << 16, input);
        let mut writer = TreeWriter { git: self, input, child: Running(Some(child)), sent: Ok(()) };
        writer.send(&[b"commit refs/unused\ncommitter byleave <> 0 +0000\ndata 0\n"]);
        if base != EMPTY_TREE {
            writer.send(&[b"M 040000 ", base.as_bytes(), b" \"\"\n"]);
        }
        Ok(writer)
    }

    /// The files that differ between two trees.
    pub fn changes(&self, before: &str, after: &str) -> Result<Changes> {
        let listed = self.run(&["diff-tree", "-r", "-z", "--no-renames", before, after])?;
        let (mut fields, mut changes) = (listed.split(|byte| *byte == 0), Changes::new());
        while let Some((head, place)) = fields.next().zip(fields.next()) {
            let head = String::from_utf8_lossy(head);
            let mut blobs = head.split(' ').skip(2);
            let (form, path) = Form::of_place(place).ok_or_else(|| self.failed("a stray file"))?;
            let change = changes.entry(path.to_vec()).or_default();
            for side in [&mut change.before, &mut change.after] {
                if let Some(blob) = blobs.next().filter(|id| id.bytes().any(|digit| digit != b'0'))
                {
                    *side = Some(Version { form, blob: blob.to_owned() });
                }
            }
        }
        Ok(changes)
    }

    /// A reader of files' contents.
    pub fn blobs(&self) -> Result<Blobs<'_>> {
        let mut child = self.start(&["cat-file", "--batch"])?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (input, output) = pipes.ok_or_else(|| self.failed("it has no input"))?;
        Ok(Blobs { git: self, input, output: BufReader::new(output), _child: Running(Some(child)) })
    }

    /// How many packs it has. Each snapshot of a changed tree adds one.
    pub fn packs(&self) -> usize {
        records::list(&self.dir.join("objects/pack")).len() / 2
    }

    /// Deletes all that is not in one of `trees`. git holds `lock` until it has done so, which may
    /// be after this process has ended.
    pub fn keep_only<'a>(
        &self,
        trees: impl IntoIterator<Item = &'a String>,
        lock: File,
        wait: bool,
    ) -> Result<()> {
        let refs = trees.into_iter().map(|tree| format!("{tree} refs/kept/{tree}\n"));
        records::write(&self.dir.join("packed-refs"), String::from_iter(refs).as_bytes())?;
        // Only a git that was killed can have left these, since each holds `lock`.
        records::remove(&self.dir.join("packed-refs.lock"))?;
        records::remove(&self.dir.join("gc.pid"))?;
        let mut gc = self.command(&["gc", "--quiet", "--prune=now"]);
        gc.stdin(lock);
        if wait {
            return self.checked(gc.output()).map(drop);
        }
        // A host waits for every copy of its hook's pipes to close.
        close_fds::set_fds_cloexec(3, &[]);
        gc.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let mut child = gc.spawn().map_err(|error| self.failed(error))?;
        let reaper = thread::Builder::new().spawn(move || child.wait());
        reaper.map(drop).map_err(|error| self.failed(error))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut git = Command::new(&self.program);
        git.args(args).current_dir(&self.dir).env_clear().env("GIT_DIR", &self.dir);
        git.envs([("PATH", SYSTEM_PATH), ("GIT_CONFIG_NOSYSTEM", "1")]);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        git
    }

    fn start(&self, args: &[&str]) -> Result<Child> {
        self.command(args).spawn().map_err(|error| self.failed(error))
    }

    fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.checked(self.command(args).output())
    }

    fn checked(&self, output: io::Result<Output>) -> Result<Vec<u8>> {
        let output = output.map_err(|error| self.failed(error))?;
        match String::from_utf8_lossy(&output.stderr).lines().next() {
            _ if output.status.success() => Ok(output.stdout),
            Some(said) => Err(self.failed(said)),
            None => Err(self.failed(output.status)),
        }
    }

    fn failed(&self, said: impl ToString) -> Error {
        Error::Git { dir: self.dir.clone(), said: said.to_string() }
    }
}

/// A git that is ended, unless it was taken out to be waited for.
struct Running(Option<Child>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// A tree in the making. A failure shows at [`Self::finish`].
pub struct TreeWriter<'a> {
    git: &'a Git,
    input: BufWriter<ChildStdin>,
    child: Running,
    sent: io::Result<()>,
}

impl TreeWriter<'_> {
    pub fn add(&mut self, path: &[u8], form: Form, bytes: &[u8]) {
        let head = format!("M 100644 inline {}\ndata {}\n", quoted(&form.place(path)), bytes.len());
        self.send(&[head.as_bytes(), bytes, b"\n"]);
    }

    /// Adds a file whose content is already saved.
    pub fn add_saved(&mut self, path: &[u8], version: &Version) {
        let line = format!("M 100644 {} {}\n", version.blob, quoted(&version.form.place(path)));
        self.send(&[line.as_bytes()]);
    }

    pub fn remove(&mut self, path: &[u8], form: Form) {
        self.send(&[b"D ", quoted(&form.place(path)).as_bytes(), b"\n"]);
    }

    /// The tree's id, once it is on the disk.
    pub fn finish(mut self) -> Result<String> {
        // The commit is only the means to a tree, so no ref is left on it.
        self.send(&[b"ls \"\"\n\nreset refs/unused\n\ndone\n"]);
        let Self { git, mut input, mut child, sent } = self;
        let sent = sent.and_then(|()| input.flush());
        drop(input);
        let child = child.0.take().ok_or_else(|| git.failed("it has ended"))?;
        let printed = git.checked(child.wait_with_output())?;
        sent.map_err(|error| git.failed(error))?;
        let printed = String::from_utf8_lossy(&printed);
        match printed.strip_prefix("040000 tree ") {
            Some(tree) => Ok(tree.trim().to_owned()),
            None => Err(git.failed("it wrote no tree")),
        }
    }

    fn send(&mut self, parts: &[&[u8]]) {
        if self.sent.is_ok() {
            self.sent = parts.iter().try_for_each(|part| self.input.write_all(part));
        }
    }
}

pub struct Blobs<'a> {
    git: &'a Git,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    _child: Running,
}

impl Blobs<'_> {
    pub fn read(&mut self, version: &Version) -> Result<Vec<u8>> {
        let mut read = || {
            self.input.write_all(format!("{}\n", version.blob).as_bytes())?;
            let mut head = String::new();
            self.output.read_line(&mut head)?;
            let size = head.trim().rsplit(' ').next().and_then(|size| size.parse::<usize>().ok());
            let mut bytes = vec![0; size.ok_or_else(|| io::Error::other("a file is missing"))? + 1];
            self.output.read_exact(&mut bytes)?;
            bytes.pop();
            Ok(bytes)
        };
        read().map_err(|error: io::Error| self.git.failed(error))
    }
}
