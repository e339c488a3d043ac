//! The host's process, which lasts for one turn.

use std::{collections::VecDeque, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail};
use byleave_hosts::{Host, Reader, StreamEvent, TurnResult};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split},
    process::{Child, ChildStderr, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use super::progress;
use byleave_state::adapters::Launcher;

/// How long a host has to exit after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

pub struct HostProcess {
    host: &'static dyn Host,
    binary: String,
    child: Child,
    stdout: Split<BufReader<ChildStdout>>,
    /// Ends with the last line of standard error.
    stderr: JoinHandle<String>,
    unread: VecDeque<StreamEvent>,
    reader: Reader,
}

impl HostProcess {
    pub fn start(launcher: &Launcher, mut command: Command, input: String) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C reaches the runner alone, which then ends things in order.
        let spawned = command.process_group(0).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {}", launcher.program))?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
        let mut stdin = child.stdin.take().context("no pipes")?;
        // A host that dies before it reads this says why on its other streams.
        tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        Ok(Self {
            host: launcher.host,
            binary: launcher.program.clone(),
            reader: Reader::default(),
            stdout: BufReader::new(stdout).split(b'\n'),
            stderr: tokio::spawn(relay_errors(launcher.host, stderr)),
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
                Some(line) => self.unread.extend(self.reader.line(self.host, &line)),
                // The next turn must find the conversation written.
                None => return Ok(self.child.wait().await.map(|_| None)?),
            }
        }
    }

    /// The turn's result, once the host has exited.
    pub async fn result(&mut self) -> Result<TurnResult> {
        if let Some(turn) = std::mem::take(&mut self.reader).finish() {
            return Ok(turn);
        }
        let status = self.child.wait().await?;
        let said = match timeout(Duration::from_secs(1), &mut self.stderr).await {
            Ok(Ok(line)) if !line.is_empty() => line,
            _ => "check that it runs by itself".into(),
        };
        bail!("{} ended before its work was done ({status}): {said}", self.binary)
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

async fn relay_errors(host: &'static dyn Host, stderr: ChildStderr) -> String {
    let (mut lines, mut last) = (BufReader::new(stderr).split(b'\n'), String::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        if !line.trim().is_empty() && !host.is_noise(line.trim()) {
            progress::host_error(&line);
            last = line.trim().to_owned();
        }
    }
    last
}
