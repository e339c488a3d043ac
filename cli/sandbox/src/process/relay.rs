//! Passes a command's output on, and keeps its end, in which a note looks for the sandbox's doing.

use std::{
    io::{self, IsTerminal},
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

use super::channel::readable;

const KEPT_BYTES: usize = 16 << 10;
const CHUNK_BYTES: usize = 64 << 10;

/// The relays of one command. A terminal has none, since a command must see that it is one.
#[derive(Default)]
pub struct Output {
    relays: Vec<(Arc<Mutex<Relay>>, JoinHandle<()>)>,
    pub has_terminal: bool,
}

struct Relay {
    /// The pipe and where it goes, until either closes.
    ends: Option<(Arc<OwnedFd>, OwnedFd)>,
    kept: Vec<u8>,
}

impl Output {
    /// Starts to relay, and gives the command's stdout and stderr.
    pub fn start(stdout: OwnedFd, stderr: OwnedFd) -> io::Result<(Self, [OwnedFd; 2])> {
        let identity = |file| rustix::fs::fstat(file).map(|it| (it.st_dev, it.st_ino));
        // One pipe for both keeps their order.
        let is_same = identity(&stdout)? == identity(&stderr)?;
        let mut output = Self::default();
        let stdout = output.relay(stdout)?;
        let stderr = if is_same { stdout.try_clone()? } else { output.relay(stderr)? };
        Ok((output, [stdout, stderr]))
    }

    /// Passes on all that has been written so far, and gives the end of it.
    pub fn flush(&self) -> String {
        let mut text = String::new();
        for (relay, _) in &self.relays {
            let mut relay = lock(relay);
            let waiting =
                relay.ends.as_ref().and_then(|(pipe, _)| rustix::io::ioctl_fionread(pipe).ok());
            (0..waiting.unwrap_or(0).div_ceil(CHUNK_BYTES as u64)).for_each(|_| relay.pass_on());
            text.extend([&*String::from_utf8_lossy(&relay.kept), "\n"]);
        }
        text
    }

    /// Waits until all writers have gone and all is passed on.
    pub fn finish(self) {
        self.relays.into_iter().for_each(|(_, thread)| _ = thread.join());
    }

    fn relay(&mut self, destination: OwnedFd) -> io::Result<OwnedFd> {
        if destination.is_terminal() {
            self.has_terminal = true;
            return Ok(destination);
        }
        let (reader, writer) = io::pipe()?;
        let pipe = Arc::new(OwnedFd::from(reader));
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let relay = Relay { ends: Some((pipe.clone(), destination)), kept: Vec::new() };
        let relay = Arc::new(Mutex::new(relay));
        let shared = relay.clone();
        let thread = thread::Builder::new().spawn(move || {
            while lock(&shared).ends.is_some() {
                readable([Some(pipe.as_fd())], None);
                lock(&shared).pass_on();
            }
        })?;
        self.relays.push((relay, thread));
        Ok(writer.into())
    }
}

impl Relay {
    fn pass_on(&mut self) {
        let Some((pipe, destination)) = &self.ends else { return };
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        match rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut chunk)) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(1..) if write_all(destination, &chunk).is_ok() => {
                self.kept.append(&mut chunk);
                self.kept.drain(..self.kept.len().saturating_sub(KEPT_BYTES));
            }
            _ => self.ends = None,
        }
    }
}

/// A host may have made its end non-blocking.
fn write_all(file: &OwnedFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(written) => bytes = bytes.get(written..).unwrap_or_default(),
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], None)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn lock(relay: &Mutex<Relay>) -> MutexGuard<'_, Relay> {
    relay.lock().unwrap_or_else(PoisonError::into_inner)
}
