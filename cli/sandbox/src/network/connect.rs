//! Finds the way to a host and port: in this sandbox, in another of the run's, or outside.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use byleave_policy::{Endpoint, LISTEN};
use hyper_util::client::proxy::matcher::Intercept;
use tokio::{
    net::TcpStream,
    sync::{Mutex, OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::timeout,
};
use tokio_util::either::Either;

use super::{
    addresses::{self, Resolved},
    answers::Answers,
    helper::Helper,
    listening,
    siblings::Siblings,
    upstream::{self, Use},
};

/// The proxy, as the sandbox sees it. The port is below those that the kernel hands out.
pub(super) const PROXY_ADDRESS: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 31280);

/// Each takes two of the 1,024 descriptors that a process usually has. More wait their turn.
const MAX_CONNECTIONS: u32 = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Behind a proxy of the person's own, this machine's DNS may never answer.
const LOOKUP_TIMEOUT_BEHIND_PROXY: Duration = Duration::from_secs(2);

/// A connection to a server, direct or through another sandbox's supervisor.
pub(super) type Stream = Either<TcpStream, tokio::net::UnixStream>;

/// An open connection, and what is at its other end.
pub(super) enum Link {
    /// A server on loopback.
    Local(Stream),
    /// Any other server.
    Remote(TcpStream),
    /// The person's own proxy, which takes a plain request with its whole URL.
    Proxy(TcpStream, Intercept),
}

impl Link {
    pub fn into_stream(self) -> Stream {
        match self {
            Self::Local(stream) => stream,
            Self::Remote(stream) | Self::Proxy(stream, _) => Either::Left(stream),
        }
    }
}

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the sandbox refused a connection to {0}: {1}")]
    Refused(Endpoint, String),
    #[error("the sandbox could not connect to {0}: {1}")]
    Unreachable(Endpoint, String),
    #[error("nothing listens on that port")]
    NothingListens,
}

/// The bound on one command's open connections.
#[derive(Clone)]
pub(super) struct Connections(Arc<Semaphore>);

impl Default for Connections {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_CONNECTIONS as usize)))
    }
}

impl Connections {
    /// Waits for room for one more.
    pub async fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.0.clone().acquire_owned().await.ok()
    }

    /// Waits until none is open.
    pub async fn closed(&self) {
        // One may be waiting to be accepted.
        tokio::task::yield_now().await;
        let _ = self.0.acquire_many(MAX_CONNECTIONS).await;
    }
}

/// All that one command's connections share.
pub(super) struct Connector {
    pub helper: Helper,
    pub answers: Rc<Answers>,
    pub connections: Connections,
    /// `None` where the state directory cannot be written.
    pub siblings: Option<Siblings>,
    /// The ports inside on which we listen for a server elsewhere, with the tasks that do.
    pub forwarded: Mutex<BTreeMap<u16, JoinSet<()>>>,
}

impl Connector {
    pub fn new(helper: Helper, answers: &Rc<Answers>, connections: &Connections) -> Rc<Self> {
        let setup = &answers.setup;
        Rc::new(Self {
            helper,
            answers: answers.clone(),
            connections: connections.clone(),
            siblings: Siblings::join(setup.client.home(), &setup.rules.run_id).ok(),
            forwarded: Mutex::default(),
        })
    }

    /// Connects for the command, once that is allowed. The agent is told of a failure.
    pub async fn connect(&self, endpoint: &Endpoint, purpose: Use) -> Result<Link, Failure> {
        let link = match endpoint.is_loopback() {
            true => self.loopback(endpoint).await,
            false => self.remote(endpoint, purpose).await,
        };
        link.inspect_err(|failure| match failure {
            Failure::NothingListens => {}
            _ => self.answers.tell(failure.to_string()),
        })
    }

    /// Connects to the command's own server on `port`.
    pub async fn inside(&self, addresses: &[IpAddr], port: u16) -> Option<TcpStream> {
        if port == PROXY_ADDRESS.port() || self.forwarded.lock().await.contains_key(&port) {
            return None;
        }
        for address in addresses {
            if let Ok(stream) = self.helper.connect(SocketAddr::new(*address, port)).await {
                return Some(without_delay(stream));
            }
        }
        None
    }

    /// The ports of the command's own servers.
    pub async fn own_ports(&self) -> BTreeSet<u16> {
        let forwarded = self.forwarded.lock().await;
        let mut ports = self.helper.listening().await.unwrap_or_default();
        ports.retain(|port| *port != PROXY_ADDRESS.port() && !forwarded.contains_key(port));
        ports
    }

    async fn loopback(&self, endpoint: &Endpoint) -> Result<Link, Failure> {
        let addresses = endpoint.address().map_or(addresses::LOOPBACK.to_vec(), |it| vec![it]);
        if let Some(stream) = self.within_run(&addresses, endpoint.port()).await {
            return Ok(Link::Local(stream));
        }
        // A test that polls for its own server must not raise a card.
        if listening::ports().is_ok_and(|ports| !ports.contains(&endpoint.port())) {
            return Err(Failure::NothingListens);
        }
        self.permit(endpoint, None, &addresses).await?;
        let stream = direct(&addresses, endpoint.port()).await;
        stream.map(|it| Link::Local(Either::Left(it))).map_err(|_| Failure::NothingListens)
    }

    async fn remote(&self, endpoint: &Endpoint, purpose: Use) -> Result<Link, Failure> {
        let unreachable =
            |why: &dyn Display| Failure::Unreachable(endpoint.clone(), why.to_string());
        if endpoint.host() == LISTEN {
            return Err(unreachable(&"that name stands for the sandbox's own ports"));
        }
        // The name is decided before it is looked up, since a lookup carries it out.
        self.permit(endpoint, None, endpoint.address().as_slice()).await?;
        let proxy = upstream::proxy_for(endpoint, purpose);
        let found = match proxy {
            Some(_) => timeout(LOOKUP_TIMEOUT_BEHIND_PROXY, addresses::of(endpoint))
                .await
                .map_or(Vec::new(), Result::unwrap_or_default),
            None => addresses::of(endpoint).await.map_err(|error| unreachable(&error))?,
        };
        let chosen = match addresses::classify(&found, addresses::is_local) {
            Some(Resolved::Public(public)) => public,
            Some(Resolved::Private(address)) if endpoint.is_private() => vec![address],
            Some(Resolved::Private(address)) => {
                if address.is_loopback()
                    && let Some(stream) = self.within_run(&[address], endpoint.port()).await
                {
                    return Ok(Link::Local(stream));
                }
                self.permit(endpoint, Some(address), &[address]).await?;
                vec![address]
            }
            None => Vec::new(),
        };
        let link = match proxy.filter(|_| !chosen.iter().any(IpAddr::is_loopback)) {
            Some(proxy) => {
                let connecting =
                    timeout(CONNECT_TIMEOUT, upstream::connect(&proxy, endpoint, purpose));
                let stream = connecting.await.unwrap_or_else(|late| Err(late.into()));
                stream.map(without_delay).map(|stream| match purpose {
                    Use::Tunnel => Link::Remote(stream),
                    Use::Request => Link::Proxy(stream, proxy),
                })
            }
            None => direct(&chosen, endpoint.port()).await.map(Link::Remote),
        };
        link.map_err(|error| unreachable(&error))
    }

    /// The run's own servers need no rule.
    async fn within_run(&self, addresses: &[IpAddr], port: u16) -> Option<Stream> {
        match self.inside(addresses, port).await {
            Some(stream) => Some(Either::Left(stream)),
            None => self.siblings.as_ref()?.connect(port).await.map(Either::Right),
        }
    }

    async fn permit(
        &self,
        endpoint: &Endpoint,
        private: Option<IpAddr>,
        addresses: &[IpAddr],
    ) -> Result<(), Failure> {
        let refused = |why| Failure::Refused(endpoint.clone(), why);
        let client = &self.answers.setup.client;
        let check_server =
            async || match addresses::is_own_server(client, endpoint, addresses).await {
                true => Err(refused("it is byleave's own server, which no rule opens.".to_owned())),
                false => Ok(()),
            };
        check_server().await?;
        self.answers.decide(endpoint, private).await.map_err(refused)?;
        // The server may have moved there while a card was open.
        check_server().await
    }
}

async fn direct(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("it has no address");
    for address in addresses {
        failure = match timeout(CONNECT_TIMEOUT, TcpStream::connect((*address, port))).await {
            Ok(Ok(stream)) => return Ok(without_delay(stream)),
            Ok(Err(error)) => error,
            Err(late) => late.into(),
        };
    }
    Err(failure)
}

/// Both ends do their own batching, and a relay that adds to it stalls small exchanges.
pub(super) fn without_delay(stream: TcpStream) -> TcpStream {
    let _ = stream.set_nodelay(true);
    stream
}
