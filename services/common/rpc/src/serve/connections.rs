//! Speaks HTTP/1 or HTTP/2 on each connection. tonic's own server takes more memory for each, and
//! a waiting hook has one to itself.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use hyper::{body::Incoming, service::Service};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::body::Body;

use crate::{
    Handler,
    handler::{Call, Response},
};

/// A client has as long again to answer a ping.
const PING_PERIOD: Duration = Duration::from_secs(20);
const STREAMS_AT_ONCE: u32 = 20_000;
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// The open connections of one socket.
#[derive(Clone)]
pub(super) struct Connections {
    app: Handler,
    http: Arc<Builder<TokioExecutor>>,
    open: TaskTracker,
    shutdown: CancellationToken,
}

impl Connections {
    pub fn new(app: Handler, shutdown: CancellationToken) -> Self {
        let mut http = Builder::new(TokioExecutor::new());
        // Without a timer, a client could take for ever over its headers.
        http.http1().timer(TokioTimer::new());
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_PERIOD)
            .keep_alive_timeout(PING_PERIOD)
            .max_concurrent_streams(STREAMS_AT_ONCE);
        Self { app, http: Arc::new(http), open: TaskTracker::new(), shutdown }
    }

    /// The next client, or `None` at the shutdown.
    pub async fn next<T, F: Future<Output = io::Result<T>>>(
        &self,
        accept: impl Fn() -> F,
    ) -> Option<T> {
        loop {
            match self.shutdown.run_until_cancelled(accept()).await? {
                Ok(client) => return Some(client),
                // As when the process has no file descriptor left.
                Err(error) => tracing::debug!(%error, "a connection was not accepted"),
            }
            sleep(ACCEPT_PAUSE).await;
        }
    }

    /// Serves a connection on a task of its own. At the shutdown it finishes the calls that it has.
    pub fn serve(&self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let (service, shutdown) = (App(self.app.clone()), self.shutdown.clone());
        let mut connection =
            Box::pin(self.http.serve_connection(TokioIo::new(stream), service).into_owned());
        self.open.spawn(async move {
            if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }

    /// Returns once every connection has closed.
    pub async fn closed(&self) {
        self.open.close();
        self.open.wait().await;
    }
}

/// A handler, as hyper calls it.
struct App(Handler);

impl Service<http::Request<Incoming>> for App {
    type Response = Response;
    type Error = Infallible;
    type Future = Call;

    fn call(&self, request: http::Request<Incoming>) -> Call {
        self.0.start(request.map(Body::new))
    }
}
