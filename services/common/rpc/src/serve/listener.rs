//! Accepting connections, with or without TLS, and ending without losing a call.

use std::{path::Path, sync::Arc, time::Duration};

use tokio::{
    net::{TcpListener, UnixListener},
    sync::Semaphore,
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tokio_util::sync::CancellationToken;

use super::{admission::Admission, certificate::Certificate, connections::Connections};
use crate::Handler;
use byleave_domain::{Error, Result};

const HANDSHAKE: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 1024;

/// A port, and how it is served.
pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    most_calls: usize,
    sheds_rpcs: bool,
}

impl Listener {
    /// Past `most_calls` at work at once, it sheds. Waiters do not count.
    pub fn new(socket: TcpListener, most_calls: usize) -> Self {
        Self { socket, tls: None, most_calls, sheds_rpcs: true }
    }

    /// Leaves it to the app to shed RPCs, as a gateway does once it knows whose they are.
    pub fn without_shedding_rpcs(self) -> Self {
        Self { sheds_rpcs: false, ..self }
    }

    /// Serves TLS with a certificate chain and its key, both in PEM.
    pub fn with_tls(self, chain: &Path, key: &Path) -> Result<Self> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the clients use it too"
        )]
        let provider = tokio_rustls::rustls::crypto::ring::default_provider();
        let provider = Arc::new(provider);
        let certificate = Arc::new(Certificate::load(chain, key, provider.clone())?);
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Error::internal)?;
        let mut config = config.with_no_client_auth().with_cert_resolver(certificate);
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self { tls: Some(Arc::new(config).into()), ..self })
    }
}

/// Serves `app` until `shutdown` is cancelled and the calls at work have finished.
pub async fn run(listener: Listener, app: Handler, shutdown: CancellationToken) {
    let most_rpcs = if listener.sheds_rpcs { listener.most_calls } else { usize::MAX };
    let admission = Arc::new(Admission::new(app, most_rpcs, listener.most_calls, shutdown.clone()));
    let app = admission.clone().handler();
    let connections = Connections::new(app, shutdown);
    let handshakes = Arc::new(Semaphore::new(HANDSHAKES_AT_ONCE));
    while let Some((stream, _)) = connections.next(|| listener.socket.accept()).await {
        let _ = stream.set_nodelay(true);
        let Some(tls) = listener.tls.clone() else {
            connections.serve(stream);
            continue;
        };
        // A client that fails or stalls in its handshake holds up no other.
        let (turn, connections) = (handshakes.clone().acquire_owned().await, connections.clone());
        tokio::spawn(async move {
            if let Ok(Ok(stream)) = timeout(HANDSHAKE, tls.accept(stream)).await {
                connections.serve(stream);
            }
            drop(turn);
        });
    }
    // Or new clients would be let in, and never answered.
    drop(listener);
    tokio::select! {
        () = connections.closed() => {}
        () = admission.drained() => {}
    }
}

/// Serves `app` on a Unix socket, until `shutdown` is cancelled and its connections have closed.
pub async fn run_on_unix_socket(socket: UnixListener, app: Handler, shutdown: CancellationToken) {
    let connections = Connections::new(app, shutdown);
    while let Some((stream, _)) = connections.next(|| socket.accept()).await {
        connections.serve(stream);
    }
    drop(socket);
    connections.closed().await;
}
