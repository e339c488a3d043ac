//! Accepting connections, with or without TLS, and ending without losing a call.

use std::{path::Path, sync::Arc, time::Duration};

use futures::{StreamExt, future::ready, stream};
use tokio::{
    net::{TcpListener, UnixListener},
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tokio_util::sync::CancellationToken;
use tonic::transport::{Server, server::TcpIncoming};

use super::{admission::Admission, certificate::Certificate};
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
pub async fn run(listener: Listener, app: Handler, shutdown: CancellationToken) -> Result<()> {
    let most_rpcs = if listener.sheds_rpcs { listener.most_calls } else { usize::MAX };
    let admission = Arc::new(Admission::new(app, most_rpcs, listener.most_calls, shutdown.clone()));
    let app = admission.clone().handler();
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(Duration::from_secs(20)))
        .max_concurrent_streams(Some(20_000));
    let connections = TcpIncoming::from(listener.socket).with_nodelay(Some(true));
    let serving = async {
        let Some(tls) = listener.tls else {
            return server
                .serve_with_incoming_shutdown(app, connections, shutdown.cancelled())
                .await;
        };
        // A client that fails or stalls in its handshake holds up no other.
        let shaken = connections.map(|connection| {
            let tls = tls.clone();
            async move {
                timeout(HANDSHAKE, tls.accept(connection.ok()?))
                    .await
                    .ok()?
                    .ok()
                    .map(Ok::<_, std::io::Error>)
            }
        });
        let shaken = shaken.buffer_unordered(HANDSHAKES_AT_ONCE).filter_map(ready);
        server.serve_with_incoming_shutdown(app, shaken, shutdown.cancelled()).await
    };
    tokio::select! {
        result = serving => result.map_err(Error::internal),
        () = admission.drained() => Ok(()),
    }
}

/// The same for gRPC alone, on a socket that only its owner can reach.
pub async fn run_on_unix_socket(
    socket: UnixListener,
    app: Handler,
    shutdown: CancellationToken,
) -> Result<()> {
    let connections = stream::poll_fn(|context| {
        socket.poll_accept(context).map_ok(|(connection, _)| connection).map(Some)
    });
    let serving =
        Server::builder().serve_with_incoming_shutdown(app, connections, shutdown.cancelled());
    serving.await.map_err(Error::internal)
}
