//! Sockets in the sandbox's network, for the supervisor to use.
//!
//! A socket stays in the network namespace that it was made in. So a thread inside makes sockets
//! and passes them out over a socket pair, and the supervisor binds and connects them. The command
//! can tamper with that thread, so nothing that it sends is trusted.

use std::{
    collections::BTreeSet,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::SocketAddr,
    os::fd::{AsFd, OwnedFd},
    thread,
};

use rustix::{
    io::retry_on_intr,
    net::{
        self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags,
        SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
    },
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Mutex,
};

use super::listening;

const IPV4_SOCKET: u8 = b'4';
const IPV6_SOCKET: u8 = b'6';
const LISTENING_PORTS: u8 = b'L';
/// The command may start. It has no reply.
const RELEASE: u8 = b'R';

const BACKLOG: u32 = 1024;

/// The supervisor's end of a channel, and the helper's.
pub(super) fn channel() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

/// Inside the sandbox: returns once the proxy listens, and leaves a thread that serves the
/// supervisor. On an error the command must not start.
pub fn start_helper(channel: OwnedFd) -> io::Result<()> {
    while serve_request(&channel)? != RELEASE {}
    thread::Builder::new().spawn(move || while serve_request(&channel).is_ok() {}).map(drop)
}

fn serve_request(channel: &OwnedFd) -> io::Result<u8> {
    let mut request = [0; 2];
    let (length, _) = retry_on_intr(|| net::recv(channel, &mut request, RecvFlags::empty()))?;
    let [kind, serial] = request;
    let socket_of =
        |family| net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None);
    let mut reply = vec![serial];
    let socket = match kind {
        _ if length == 0 => return Err(closed()),
        IPV4_SOCKET => socket_of(AddressFamily::INET).ok(),
        IPV6_SOCKET => socket_of(AddressFamily::INET6).ok(),
        LISTENING_PORTS => {
            reply.extend(listening::encode(&listening::ports().unwrap_or_default()));
            None
        }
        _ => return Ok(kind),
    };
    let passed = Vec::from_iter(socket.iter().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !passed.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(&passed));
    }
    let reply = [IoSlice::new(&reply)];
    retry_on_intr(|| net::sendmsg(channel, &reply, &mut control, SendFlags::NOSIGNAL))?;
    Ok(kind)
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, "the channel to the sandbox's network is closed")
}

/// The supervisor's handle on the helper.
pub(super) struct Helper {
    channel: AsyncFd<OwnedFd>,
    /// The number of the last request, which tells its reply from that of an abandoned one.
    serial: Mutex<u8>,
}

impl Helper {
    #[expect(deprecated, reason = "its replacement is unsafe, and an `OwnedFd` meets its contract")]
    pub fn new(channel: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&channel, true)?;
        Ok(Self { channel: AsyncFd::new(channel)?, serial: Mutex::default() })
    }

    /// Lets the command start.
    pub async fn release(&self) -> io::Result<()> {
        self.send([RELEASE, 0]).await
    }

    /// Listens inside the sandbox.
    pub async fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket_for(address).await?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    /// Connects to a server inside the sandbox.
    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.socket_for(address).await?.connect(address).await
    }

    /// The ports on which something listens inside the sandbox.
    pub async fn listening(&self) -> io::Result<BTreeSet<u16>> {
        Ok(listening::decode(&self.request(LISTENING_PORTS).await?.0))
    }

    async fn socket_for(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let kind = if address.is_ipv4() { IPV4_SOCKET } else { IPV6_SOCKET };
        let socket = self.request(kind).await?.1;
        let socket = socket.ok_or_else(|| io::Error::other("the sandbox cannot make a socket"))?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(TcpSocket::from_std_stream(socket.into()))
    }

    async fn send(&self, request: [u8; 2]) -> io::Result<()> {
        let send = |channel: &OwnedFd| Ok(net::send(channel, &request, SendFlags::NOSIGNAL)?);
        self.channel.async_io(Interest::WRITABLE, send).await.map(drop)
    }

    async fn request(&self, kind: u8) -> io::Result<(Vec<u8>, Option<OwnedFd>)> {
        let mut serial = self.serial.lock().await;
        *serial = serial.wrapping_add(1);
        self.send([kind, *serial]).await?;
        loop {
            let (reply, socket) = self.channel.async_io(Interest::READABLE, receive).await?;
            let (replied_to, body) = reply.split_first().ok_or_else(closed)?;
            if *replied_to == *serial {
                return Ok((body.to_vec(), socket));
            }
        }
    }
}

fn receive(channel: &OwnedFd) -> io::Result<(Vec<u8>, Option<OwnedFd>)> {
    let mut reply = vec![0; 1 + listening::MAX_ENCODED_BYTES];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let buffers = &mut [IoSliceMut::new(&mut reply)];
    let received = net::recvmsg(channel, buffers, &mut control, RecvFlags::CMSG_CLOEXEC)?;
    reply.truncate(received.bytes);
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut passed) => passed.next(),
        _ => None,
    });
    Ok((reply, socket))
}
