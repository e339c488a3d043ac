//! Accepting connections, with or without TLS, and ending without losing a call.

use std::{path::Path, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, future::ready};
use tokio::{net::TcpListener, time::timeout};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use tokio_util::sync::CancellationToken;
use tonic::transport::{Server, server::TcpIncoming};

use super::admission::Admission;
use crate::{Error, Handler, Result, transport::coalescing::Coalescing};

const HANDSHAKE: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 1024;

/// A port, and how it is served.
pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    most_calls: usize,
}

impl Listener {
    /// Past `most_calls` at work at once, it sheds. Waiters do not count.
    pub fn new(socket: TcpListener, most_calls: usize) -> Self {
        Self { socket, tls: None, most_calls }
    }

    /// Serves TLS with a certificate chain and its key, both in PEM.
    pub fn with_tls(self, chain: &Path, key: &Path) -> Result<Self> {
        let wrong = |path: &Path, error: &dyn std::error::Error| {
            Error::Invalid(format!("cannot use {} for TLS: {error}", path.display()))
        };
        let certificates = CertificateDer::pem_file_iter(chain)
            .and_then(Iterator::collect)
            .map_err(|error| wrong(chain, &error))?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| wrong(key, &error))?;
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the clients use it too"
        )]
        let provider = tokio_rustls::rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(Error::internal)?;
        let config = config.with_no_client_auth().with_single_cert(certificates, secret);
        let mut config = config.map_err(|error| wrong(chain, &error))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self { tls: Some(Arc::new(config).into()), ..self })
    }
}

/// Serves `app` until `shutdown` is cancelled and the calls at work have finished.
pub async fn run(listener: Listener, app: Handler, shutdown: CancellationToken) -> Result<()> {
    let admission = Arc::new(Admission::new(app, listener.most_calls, shutdown.clone())?);
    let app = admission.clone().handler();
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(Duration::from_secs(20)))
        .max_concurrent_streams(Some(20_000));
    let connections = TcpIncoming::from(listener.socket).with_nodelay(Some(true));
    let serving = async {
        let Some(tls) = listener.tls else {
            return server
                .serve_with_incoming_shutdown(
                    app,
                    connections.map_ok(Coalescing),
                    shutdown.cancelled(),
                )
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
