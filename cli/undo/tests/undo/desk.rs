//! A state directory, a work tree, and a run that works there.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::{ffi::OsStringExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use byleave_proto::v1::{Place, RunRules};
use byleave_state::{Home, Settings};
use byleave_undo::{Conversation, Error, LaterEdits, RunSnapshots, Turn, Undone};
use tempfile::TempDir;

pub const ASK: LaterEdits = LaterEdits::OverwriteOnly(Vec::new());

pub struct Desk {
    pub base: PathBuf,
    pub dir: PathBuf,
    pub home: Home,
    pub run_id: String,
    pub policy: String,
    _scratch: TempDir,
}

pub fn later() -> Instant {
    Instant::now() + Duration::from_secs(60)
}

impl Desk {
    /// An empty directory with no git.
    pub fn bare() -> Self {
        let scratch = TempDir::new().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let (dir, home) = (base.join("shop"), Home::open(&base.join("state")).unwrap());
        fs::create_dir(&dir).unwrap();
        let policy = r#"{"permission": {"*": "allow", "path": {"*.env": "deny"}}}"#.into();
        Self { base, dir, home, run_id: "run-1".into(), policy, _scratch: scratch }
    }

    /// A checkout with `README.md` and `src/cart.rs`.
    pub fn new() -> Self {
        let desk = Self::bare();
        desk.sh("git init -q; mkdir src; echo Kites >README.md; echo cart >src/cart.rs");
        desk.sh("git add .; git commit -qm Start");
        desk
    }

    /// Runs a script in the work tree, and returns what it prints.
    pub fn sh(&self, script: &str) -> String {
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&self.dir).env_clear();
        bash.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.base);
        for role in ["AUTHOR", "COMMITTER"] {
            bash.env(format!("GIT_{role}_NAME"), "Test");
            bash.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let output = bash.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn conversation(&self) -> Conversation {
        Conversation::new(&self.home, &self.run_id)
    }

    pub fn rules(&self) -> RunRules {
        let (machine, run_dir) = (self.home.machine(Vec::new()).ok(), self.dir.to_str().unwrap());
        RunRules {
            run_id: self.run_id.clone(),
            place: Some(Place { machine, run_dir: run_dir.into(), ..Place::default() }),
            layers: vec![self.policy.clone()],
            ..RunRules::default()
        }
    }

    /// One tool call of the agent's.
    pub fn call(&self, script: &str) {
        self.conversation().before_call(&self.rules(), later()).unwrap();
        // As a host does, it takes longer than a tick of the file system's clock.
        sleep(Duration::from_millis(12));
        self.sh(script);
    }

    pub fn end(&self) {
        self.conversation().turn_ended(&Settings::default(), later()).unwrap();
    }

    /// A whole turn of one call.
    pub fn turn(&self, script: &str) {
        self.conversation().turn_began(later()).unwrap();
        self.call(script);
        self.end();
    }

    pub fn snapshots(&self) -> RunSnapshots {
        RunSnapshots::find(&self.home, &self.run_id).unwrap()
    }

    pub fn turns(&self) -> Vec<Turn> {
        self.snapshots().turns().unwrap()
    }

    /// Each turn's files, as in `added a, deleted b`.
    pub fn changes(&self) -> Vec<String> {
        let files = |turn: &Turn| {
            let files = turn.files().unwrap().map(Result::unwrap);
            Vec::from_iter(files.map(|file| format!("{} {}", file.change, file.path))).join(", ")
        };
        self.turns().iter().map(files).collect()
    }

    pub fn undo(&self) -> Undone {
        self.snapshots().undo(None, &ASK).unwrap()
    }

    /// The files that an undo would have to ask about.
    pub fn later_edits(&self, from: Option<usize>) -> Vec<String> {
        let before = self.files();
        let Err(Error::LaterEdits(files)) = self.snapshots().undo(from, &ASK) else {
            panic!("the undo did not stop to ask")
        };
        assert_eq!(self.files(), before);
        files
            .iter()
            .map(|path| path.strip_prefix(&self.dir).unwrap().display().to_string())
            .collect()
    }

    /// The mode and bytes of all in the work tree but git's own files.
    pub fn files(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let mut files = BTreeMap::new();
        collect(&self.dir, &mut files);
        files
    }

    /// Every byte of every object that byleave's repositories hold.
    pub fn all_saved(&self) -> String {
        self.sh(&format!(
            "for dir in {}/snapshots/trees/*/git; do GIT_DIR=$dir git cat-file --batch-all-objects --batch; done",
            self.home.dir().display()
        ))
    }
}

fn collect(dir: &Path, files: &mut BTreeMap<PathBuf, (u32, Vec<u8>)>) {
    for entry in
        fs::read_dir(dir).unwrap().map(Result::unwrap).filter(|it| it.file_name() != ".git")
    {
        let (path, found) = (entry.path(), entry.metadata().unwrap());
        let bytes = match found.file_type() {
            kind if kind.is_symlink() => fs::read_link(&path).unwrap().into_os_string().into_vec(),
            kind if kind.is_file() => fs::read(&path).unwrap(),
            _ => Vec::new(),
        };
        if found.is_dir() {
            collect(&path, files);
        }
        files.insert(path, (found.permissions().mode(), bytes));
    }
}
