//! Child processes whose output is kept, and which end with the test.

use std::{
    path::Path,
    pin::Pin,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex},
};

use serde_json::Value;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, Signal, System, UpdateKind};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    process::{Child, Command},
    task::JoinHandle,
};

use crate::wait::{patiently, poll};

/// Ways to run a command.
pub trait Execute {
    /// Starts it with `input` on its standard input.
    fn start_with(&mut self, input: impl Into<Vec<u8>>) -> Process;

    /// Starts it with a pseudo-terminal as its controlling terminal and all three streams.
    fn start_at_terminal(&mut self) -> Process;

    /// Starts it with no input.
    fn start(&mut self) -> Process {
        self.start_with("")
    }

    /// Runs it to its end.
    fn run(&mut self) -> impl Future<Output = Finished> {
        self.start().finish()
    }
}

impl Execute for Command {
    fn start_with(&mut self, input: impl Into<Vec<u8>>) -> Process {
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.into());
        tokio::spawn(async move { stdin.write_all(&input).await });
        let stdout = Capture::of(child.stdout.take().unwrap());
        let stderr = Capture::of(child.stderr.take().unwrap());
        Process { name: describe(self), child, keyboard: None, stdout, stderr }
    }

    fn start_at_terminal(&mut self) -> Process {
        let (terminal, line) = pty_process::open().unwrap();
        terminal.resize(pty_process::Size::new(40, 200)).unwrap();
        let command = self.as_std();
        let child = pty_process::Command::new(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().unwrap())
            .env_clear()
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .env("TERM", "xterm-256color")
            .spawn(line)
            .unwrap();
        let (screen, keyboard) = terminal.into_split();
        Process {
            name: describe(self),
            child,
            keyboard: Some(Box::pin(keyboard)),
            stdout: Capture::of(screen),
            stderr: Capture::of(tokio::io::empty()),
        }
    }
}

/// A running program. Dropping it kills it and its descendants.
pub struct Process {
    name: String,
    child: Child,
    keyboard: Option<Pin<Box<dyn AsyncWrite + Send + Sync>>>,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    /// Waits until `text` is on standard output, and returns all that is there.
    pub async fn expect(&mut self, text: &str) -> String {
        let printed = poll(async || {
            let ended = self.stdout.reader.is_finished();
            Some(self.stdout.text()).filter(|output| ended || output.contains(text))
        });
        let printed = patiently(printed).await.filter(|output| output.contains(text));
        printed.unwrap_or_else(|| panic!("{} never printed {text:?}", self.name))
    }

    /// What its terminal shows now.
    pub fn screen(&self) -> String {
        let mut terminal = vt100::Parser::new(40, 200, 0);
        terminal.process(&self.stdout.bytes.lock().unwrap());
        terminal.screen().contents()
    }

    /// Waits until its terminal shows `text`, and returns the whole screen.
    pub async fn shows(&self, text: &str) -> String {
        let shown =
            patiently(poll(async || Some(self.screen()).filter(|screen| screen.contains(text))))
                .await;
        shown.unwrap_or_else(|| panic!("{} never showed {text:?}:\n{}", self.name, self.screen()))
    }

    /// Types at its terminal.
    pub async fn press(&mut self, keys: &str) {
        let keyboard = self.keyboard.as_mut().expect("the process has no terminal");
        keyboard.write_all(keys.as_bytes()).await.unwrap();
    }

    /// Whether it has yet to exit.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends SIGKILL to this process alone, and waits until it is gone.
    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// Sends SIGSTOP: its sockets stay open, and nothing answers on them.
    pub fn freeze(&self) {
        self.signal(Signal::Stop);
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::Continue);
    }

    /// Sends a signal to this process alone.
    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_u32(self.id());
        let system = bare(ProcessesToUpdate::Some(&[pid]));
        assert_eq!(system.process(pid).unwrap().kill_with(signal), Some(true));
    }

    /// Sends a signal to its children, of which any may have just ended.
    pub fn signal_children(&self, signal: Signal) {
        let (system, parent) = (bare(ProcessesToUpdate::All), Some(Pid::from_u32(self.id())));
        for child in system.processes().values().filter(|child| child.parent() == parent) {
            child.kill_with(signal);
        }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// Its standard error so far.
    pub fn errors(&self) -> String {
        self.stderr.text()
    }

    /// Waits until it has exited and its output has closed, as a host waits for its hook.
    pub async fn finish(mut self) -> Finished {
        let ending = async {
            (&mut self.stdout.reader).await.unwrap();
            (&mut self.stderr.reader).await.unwrap();
            self.child.wait().await.unwrap()
        };
        let status = patiently(ending).await;
        let status = status.unwrap_or_else(|| panic!("{} never finished", self.name));
        let name = self.name.clone();
        Finished { name, status, stdout: self.stdout.text(), stderr: self.stderr.text() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {}\n{}{}", self.name, self.stdout.text(), self.stderr.text());
        }
        if let Some(pid) = self.child.id() {
            kill_tree(&processes(), Pid::from_u32(pid));
        }
    }
}

/// A program that has exited.
#[derive(Debug)]
pub struct Finished {
    name: String,
    /// How it exited.
    pub status: ExitStatus,
    /// Its standard output, or all that its terminal showed.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// The standard output of a program that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        let Self { name, status, stdout, stderr } = self;
        assert!(status.success(), "{name} ended with {status}\n{stdout}{stderr}");
        stdout
    }

    /// The same, as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.success();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in {text:?}"))
    }

    /// The one line with which a program must have failed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(self.status.code().is_some_and(|code| code != 0), "no failure: {self:?}");
        assert_eq!(self.stderr.lines().count(), 1, "a failure is one line: {self:?}");
        self.stderr
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let sink = bytes.clone();
        let reader = tokio::spawn(async move {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = stream.read(&mut chunk).await {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

fn describe(command: &Command) -> String {
    let command = command.as_std();
    let program = Path::new(command.get_program()).file_name().unwrap();
    format!("{} {:?}", program.display(), Vec::from_iter(command.get_args()))
}

/// Ids and parents alone, which are quick to read.
fn bare(which: ProcessesToUpdate) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    system
}

fn processes() -> System {
    let mut system = System::new();
    let exe = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_exe(UpdateKind::Always)
        .with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, exe);
    system
}

fn kill_tree(system: &System, root: Pid) {
    if let Some(process) = system.process(root) {
        process.kill();
    }
    let children = system.processes().values().filter(|child| child.parent() == Some(root));
    children.for_each(|child| kill_tree(system, child.pid()));
}

fn running(system: &System, program: &Path) -> Vec<Pid> {
    let all = system.processes().values();
    all.filter(|process| process.exe() == Some(program)).map(sysinfo::Process::pid).collect()
}

/// How many processes run the file at exactly this path.
pub(crate) fn count(program: &Path) -> usize {
    running(&processes(), program).len()
}

/// Kills the processes that run the file at exactly this path.
pub(crate) fn kill_all(program: &Path) {
    let system = processes();
    running(&system, program).into_iter().for_each(|pid| kill_tree(&system, pid));
}

/// Those of them with `word` among their first two arguments.
pub(crate) fn with_argument(program: &Path, word: &str) -> Vec<u32> {
    let system = processes();
    let all = running(&system, program).into_iter().filter_map(|pid| system.process(pid));
    all.filter(|process| process.cmd().iter().skip(1).take(2).any(|it| it == word))
        .map(|process| process.pid().as_u32())
        .collect()
}

/// Sends a signal to each of those.
pub(crate) fn signal_command(program: &Path, word: &str, signal: Signal) {
    let pids = Vec::from_iter(with_argument(program, word).into_iter().map(Pid::from_u32));
    for process in bare(ProcessesToUpdate::Some(&pids)).processes().values() {
        process.kill_with(signal);
    }
}
