//! Messages and open files between two processes, over a socket pair.

use std::{
    io::{self, ErrorKind, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::{
    io::retry_on_intr,
    net::{
        self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags,
        SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
    },
};
use serde::{Serialize, de::DeserializeOwned};

const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// One end. It uses only `sendmsg` and `recvmsg`, since a host's own sandbox may refuse `send`.
pub struct Channel(OwnedFd);

impl Channel {
    /// This process's end, and the standard input for a child.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        Ok((Self(ours), theirs))
    }

    /// The child's end.
    pub fn from_stdin() -> io::Result<Self> {
        io::stdin().as_fd().try_clone_to_owned().map(Self)
    }

    pub fn send(&self, message: &impl Serialize, files: &[BorrowedFd]) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        let bytes = [&body.len().to_ne_bytes(), body.as_slice()].concat();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(files));
        }
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            let data = [IoSlice::new(rest)];
            let sent =
                retry_on_intr(|| net::sendmsg(self, &data, &mut control, SendFlags::NOSIGNAL))?;
            rest = rest.get(sent..).unwrap_or_default();
            control.clear();
        }
        Ok(())
    }

    /// Fails once the other end has closed.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (mut length, mut files) = ([0; size_of::<usize>()], Vec::new());
        self.fill(&mut length, &mut files)?;
        let length =
            Some(usize::from_ne_bytes(length)).filter(|length| *length <= MAX_MESSAGE_BYTES);
        let mut body = vec![0; length.ok_or(ErrorKind::InvalidData)?];
        self.fill(&mut body, &mut files)?;
        Ok((serde_json::from_slice(&body)?, files))
    }

    fn fill(&self, mut buffer: &mut [u8], files: &mut Vec<OwnedFd>) -> io::Result<()> {
        while !buffer.is_empty() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let data = &mut [IoSliceMut::new(buffer)];
            let received =
                retry_on_intr(|| net::recvmsg(self, data, &mut control, RecvFlags::CMSG_CLOEXEC))?
                    .bytes;
            if received == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(passed) = message {
                    files.extend(passed);
                }
            }
            buffer = buffer.get_mut(received..).unwrap_or_default();
        }
        Ok(())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Waits until one of `files` can be read or has closed, or for `timeout`, and says which can.
pub fn readable<const N: usize>(
    files: [Option<BorrowedFd>; N],
    timeout: Option<std::time::Duration>,
) -> [bool; N] {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let mut polled =
        Vec::from_iter(files.iter().flatten().map(|it| PollFd::new(it, PollFlags::IN)));
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let _ = poll(&mut polled, timeout.as_ref());
    let mut results = polled.iter().map(|polled| !polled.revents().is_empty());
    files.map(|file| file.is_some() && results.next() == Some(true))
}
