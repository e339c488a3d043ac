//! The host's process, which lasts for one turn.

use std::{
    collections::VecDeque,
    env,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Error, Result, anyhow};
use byleave_hosts::{Host, Launch, StreamEvent};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split},
    process::{Child, ChildStderr, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use super::{Plan, progress, session::Session, token::HostToken};
use crate::commands::hook::EXPIRY_MARGIN_SECONDS;

/// How long a host has to exit after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

/// How much longer than its hook the host waits.
const HOST_MARGIN_SECONDS: u64 = 30;

/// What would let an agent act as more than an agent.
const WITHHELD: [&str; 3] = ["BYLEAVE_TOKEN", "BYLEAVE_SERVICE_KEY", "BYLEAVE_DATABASE"];

/// One message for the agent, and where it is to work on it.
pub struct Turn<'a> {
    pub plan: &'a Plan,
    pub session: &'a Session,
    pub token: &'a HostToken,
    pub dir: &'a Path,
    /// The conversation to go on with. Empty starts one.
    pub resume: &'a str,
    pub message: &'a str,
}

pub struct HostProcess {
    host: &'static dyn Host,
    binary: String,
    child: Child,
    stdout: Split<BufReader<ChildStdout>>,
    /// Ends with the last line of standard error.
    stderr: JoinHandle<String>,
    unread: VecDeque<StreamEvent>,
}

impl HostProcess {
    pub fn start(turn: &Turn<'_>) -> Result<Self> {
        let Turn { plan, session, token, dir, resume, message } = *turn;
        let binary = match plan.adapter.binary.as_str() {
            "" => plan.host.binary(),
            binary => binary,
        };
        let hook_timeout = plan.ask_timeout_seconds.saturating_add(EXPIRY_MARGIN_SECONDS);
        let args = plan.host.launch_args(&Launch {
            resume,
            model: &plan.adapter.model,
            context: &session.context,
            hook_program: env::current_exe()?
                .to_str()
                .context("byleave's own path is not UTF-8")?,
            hook_args: &["hook", plan.host.name(), "--timeout", &hook_timeout.to_string()]
                .map(String::from),
            hook_timeout_seconds: u64::from(hook_timeout) + HOST_MARGIN_SECONDS,
        });
        // A relative path means what it meant where the person typed it.
        let program =
            if binary.contains('/') { std::path::absolute(binary)? } else { PathBuf::from(binary) };
        let mut command = Command::new(program);
        for name in WITHHELD {
            command.env_remove(name);
        }
        command
            .args(args)
            .current_dir(dir)
            .env("PWD", dir)
            .env("BYLEAVE_HOME", session.client.home().dir())
            .env("BYLEAVE_SESSION_ID", &session.id)
            .envs(token.secret.iter().map(|secret| ("BYLEAVE_TOKEN", secret)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Ctrl-C reaches the runner alone, which then ends things in order.
            .process_group(0)
            .kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| match dir.is_dir() {
            true => anyhow!(
                "cannot start {binary}: {error}; install it, or name another with --cli-binary"
            ),
            false => anyhow!("{} is not a directory; restore it", dir.display()),
        })?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
        let (mut stdin, input) =
            (child.stdin.take().context("no pipes")?, plan.host.user_message(message));
        // A host that dies before it reads this says why on its other streams.
        tokio::spawn(async move { stdin.write_all((input + "\n").as_bytes()).await });
        Ok(Self {
            host: plan.host,
            binary: binary.to_owned(),
            stdout: BufReader::new(stdout).split(b'\n'),
            stderr: tokio::spawn(relay_errors(stderr)),
            unread: VecDeque::new(),
            child,
        })
    }

    /// The next thing that the host reports, until it exits.
    pub async fn next(&mut self) -> Result<Option<StreamEvent>> {
        loop {
            if let Some(event) = self.unread.pop_front() {
                return Ok(Some(event));
            }
            // A process that the host left behind can keep the pipe open, so its exit counts too.
            let line = tokio::select! {
                biased;
                line = self.stdout.next_segment() => line?,
                _ = self.child.wait() => {
                    timeout(Duration::from_secs(1), self.stdout.next_segment()).await.unwrap_or(Ok(None))?
                }
            };
            match line {
                Some(line) => {
                    self.unread.extend(self.host.parse_stream(&String::from_utf8_lossy(&line)))
                }
                // The next turn must find the conversation written.
                None => return Ok(self.child.wait().await.map(|_| None)?),
            }
        }
    }

    /// Describes an exit that came before the end of the turn.
    pub async fn death(&mut self) -> Error {
        let status = match self.child.wait().await {
            Ok(status) => status,
            Err(error) => return error.into(),
        };
        let said = match timeout(Duration::from_secs(1), &mut self.stderr).await {
            Ok(Ok(line)) if !line.is_empty() => line,
            _ => "check that it runs by itself".into(),
        };
        anyhow!("{} ended before its work was done ({status}): {said}", self.binary)
    }

    /// Ends the host now, with its hooks and tools.
    pub async fn terminate(mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            // There is an id only until the child is reaped, so it cannot be another process's.
            let group = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
            let Some(group) = group else { return };
            let _ = kill_process_group(group, signal);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
    }
}

async fn relay_errors(stderr: ChildStderr) -> String {
    let (mut lines, mut last) = (BufReader::new(stderr).split(b'\n'), String::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        if !line.trim().is_empty() {
            progress::host_error(&line);
            last = line.trim().to_owned();
        }
    }
    last
}
