//! Loopback ports that cross the sandbox's wall, for programs that use no proxy.
//!
//! A port is taken only while a server on the other side listens on it, so a bind fails just where
//! it would without a sandbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{Ipv4Addr, SocketAddr},
    rc::Rc,
    time::Duration,
};

use byleave_policy::{Endpoint, LISTEN, LOCALHOST};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, UnixStream},
    task::JoinSet,
    time::sleep,
};
use tokio_util::either::Either;

use super::{
    accept,
    addresses::{self, LOOPBACK},
    connect::{Connector, Link, without_delay},
    listening, siblings,
    upstream::Use,
};

/// The kernel does not announce a new listener, so it is looked for this often.
const REFRESH: Duration = Duration::from_millis(200);

/// The side on which a forwarded port's server is.
#[derive(Clone, Copy)]
enum Server {
    Inside,
    Elsewhere,
}

/// Keeps the forwarded ports in step with the servers.
pub(super) struct Ports {
    connector: Rc<Connector>,
    /// The ports outside on which we listen for the command's own servers.
    published: BTreeMap<u16, JoinSet<()>>,
}

impl Ports {
    /// Forwards the servers that run already, so that the command finds them at once.
    pub async fn open(connector: &Rc<Connector>) -> Self {
        let ports = Self { connector: connector.clone(), published: BTreeMap::new() };
        ports.forward_inward().await;
        ports
    }

    /// Runs for ever.
    pub async fn keep_up(mut self) {
        let connector = self.connector.clone();
        let refreshing = async {
            loop {
                sleep(REFRESH).await;
                self.publish().await;
                self.forward_inward().await;
            }
        };
        tokio::join!(refreshing, serve_siblings(&connector));
    }

    /// Listens inside for the run's other servers, and for those outside that a rule allows.
    async fn forward_inward(&self) {
        let Connector { answers, helper, siblings, forwarded, .. } = &*self.connector;
        let mut wanted = match siblings {
            Some(siblings) => siblings.ports().await,
            None => BTreeSet::new(),
        };
        if answers.may_allow(LOCALHOST) {
            let mut outside = listening::ports().unwrap_or_default();
            outside.retain(|port| !self.published.contains_key(port));
            wanted.extend(self.allowed(LOCALHOST, outside).await);
        }
        let mut forwarded = forwarded.lock().await;
        close_others(&mut forwarded, &wanted).await;
        wanted.retain(|port| !forwarded.contains_key(port));
        if wanted.is_empty() {
            return;
        }
        let taken = helper.listening().await.unwrap_or_default();
        for &port in wanted.difference(&taken) {
            let mut listeners = Vec::new();
            for address in LOOPBACK {
                listeners.extend(helper.listen(SocketAddr::new(address, port)).await);
            }
            forwarded.extend(self.relay(listeners, port, Server::Elsewhere));
        }
    }

    /// Listens on this machine's loopback for the command's servers that a `listen` rule allows.
    async fn publish(&mut self) {
        if !self.connector.answers.may_allow(LISTEN) {
            return;
        }
        let wanted = self.allowed(LISTEN, self.connector.own_ports().await).await;
        close_others(&mut self.published, &wanted).await;
        for port in wanted {
            if self.published.contains_key(&port) {
                continue;
            }
            let [ipv4, ipv6] = LOOPBACK;
            match TcpListener::bind((ipv4, port)).await {
                Ok(listener) => {
                    let both = [listener].into_iter().chain(TcpListener::bind((ipv6, port)).await);
                    self.published.extend(self.relay(both.collect(), port, Server::Inside));
                }
                Err(error) => {
                    let notice =
                        format!("port {port} cannot be opened outside the sandbox: {error}");
                    self.connector.answers.tell(notice);
                }
            }
        }
    }

    /// Those of `ports` that the ticket allows for `host`. byleave's own is never among them.
    async fn allowed(&self, host: &str, ports: BTreeSet<u16>) -> BTreeSet<u16> {
        let (answers, mut allowed) = (&self.connector.answers, BTreeSet::new());
        for port in ports {
            let local = Endpoint::at(Ipv4Addr::LOCALHOST.into(), port);
            if Endpoint::new(host, port).is_some_and(|it| answers.allows(&it, None))
                && !addresses::is_own_server(&answers.setup.client, &local, &LOOPBACK).await
            {
                allowed.insert(port);
            }
        }
        allowed
    }

    fn relay(
        &self,
        listeners: Vec<TcpListener>,
        port: u16,
        server: Server,
    ) -> Option<(u16, JoinSet<()>)> {
        let mut tasks = JoinSet::new();
        for listener in listeners {
            let connector = self.connector.clone();
            tasks.spawn_local(async move {
                let serve = |client, permit| {
                    let connector = connector.clone();
                    async move {
                        let mut stream = match server {
                            Server::Inside => {
                                Either::Left(connector.inside(&LOOPBACK, port).await?)
                            }
                            Server::Elsewhere => {
                                let endpoint = Endpoint::new(LOCALHOST, port)?;
                                connector
                                    .connect(&endpoint, Use::Tunnel)
                                    .await
                                    .map(Link::into_stream)
                                    .ok()?
                            }
                        };
                        let _ = copy_bidirectional(&mut without_delay(client), &mut stream).await;
                        drop(permit);
                        Some(())
                    }
                };
                accept::each(async || listener.accept().await, &connector.connections, serve).await;
            });
        }
        (!tasks.is_empty()).then_some((port, tasks))
    }
}

/// Returns once the listeners on ports that are not `wanted` are closed.
async fn close_others(open: &mut BTreeMap<u16, JoinSet<()>>, wanted: &BTreeSet<u16>) {
    for (_, tasks) in open.iter_mut().filter(|(port, _)| !wanted.contains(port)) {
        tasks.shutdown().await;
    }
    open.retain(|port, _| wanted.contains(port));
}

async fn serve_siblings(connector: &Rc<Connector>) {
    let Some(siblings) = &connector.siblings else { return };
    let serve = |peer, permit| {
        let connector = connector.clone();
        async move {
            serve_sibling(&connector, peer).await;
            drop(permit);
        }
    };
    accept::each(async || siblings.listener.accept().await, &connector.connections, serve).await;
}

async fn serve_sibling(connector: &Connector, mut peer: UnixStream) -> Option<()> {
    match peer.read_u16().await.ok()? {
        siblings::LIST => {
            peer.write_all(&listening::encode(&connector.own_ports().await)).await.ok()
        }
        port => {
            let mut server = connector.inside(&LOOPBACK, port).await?;
            peer.write_u8(0).await.ok()?;
            copy_bidirectional(&mut peer, &mut server).await.ok().map(drop)
        }
    }
}
