//! The first layer of a port: it sheds load, sends waiters elsewhere at a shutdown, and records metrics.

use std::{sync::Arc, time::Duration};

use byleave_proto::v1::RpcKind;
use http::{HeaderMap, header::CONTENT_TYPE};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    Handler,
    handler::{Request, Response},
    methods,
};
use byleave_domain::Error;
use byleave_telemetry as telemetry;

/// How long the calls at work get to finish. Watches never do; they resume elsewhere.
const DRAIN: Duration = Duration::from_secs(20);

/// For the last replies to leave.
const FLUSH: Duration = Duration::from_millis(200);

pub(super) struct Admission {
    app: Handler,
    rpcs: Semaphore,
    /// Console pages are not authenticated yet at this layer, so they have a limit of their own.
    pages: Semaphore,
    /// The sizes of those two.
    places: [u32; 2],
    shutdown: CancellationToken,
}

impl Admission {
    pub fn new(
        app: Handler,
        most_rpcs: usize,
        most_pages: usize,
        shutdown: CancellationToken,
    ) -> Self {
        let places = [most_rpcs, most_pages]
            .map(|most| u32::try_from(most).unwrap_or(u32::MAX).min(1 << 20));
        let [rpcs, pages] = places.map(|places| Semaphore::new(places as usize));
        Self { app, rpcs, pages, places, shutdown }
    }

    pub async fn drained(&self) {
        self.shutdown.cancelled().await;
        let all = [&self.rpcs, &self.pages].into_iter().zip(self.places);
        let all = all.map(|(room, places)| room.acquire_many(places));
        let _ = timeout(DRAIN, futures::future::join_all(all)).await;
        sleep(FLUSH).await;
    }

    /// The app, behind this layer.
    pub fn handler(self: Arc<Self>) -> Handler {
        match telemetry::is_measured() {
            true => Handler::new(move |request| self.clone().measure(request)),
            false => Handler::new(move |request| self.clone().pass(request)),
        }
    }

    async fn pass(self: Arc<Self>, request: Request) -> Response {
        let leaving = |headers: &HeaderMap| {
            super::refuse(headers, Error::Unreachable("this server is shutting down".into()).into())
        };
        let path = request.uri().path();
        if self.shutdown.is_cancelled() {
            return leaving(request.headers());
        }
        let method = methods::find(path);
        if method.is_some_and(|method| method.kind == RpcKind::Wait) {
            let protocol = request
                .headers()
                .get(CONTENT_TYPE)
                .map(|kind| (CONTENT_TYPE, kind.clone()))
                .into_iter()
                .collect();
            let reply = self.shutdown.run_until_cancelled(self.app.answer(request)).await;
            return reply.unwrap_or_else(|| leaving(&protocol));
        }
        // A probe that fails under load would only move the load elsewhere.
        if super::is_public(path) {
            return self.app.answer(request).await;
        }
        match if method.is_some() { &self.rpcs } else { &self.pages }.try_acquire() {
            Ok(_place) => self.app.answer(request).await,
            Err(_) => super::refuse(request.headers(), Error::Overloaded.into()),
        }
    }

    async fn measure(self: Arc<Self>, request: Request) -> Response {
        // An unknown path must not become a metric's label.
        let known = Some(request.uri().path()).filter(|path| methods::find(path).is_some());
        let rpc = known.map_or("other", |path| path.trim_start_matches('/')).to_owned();
        let started = Instant::now();
        let reply = self.pass(request).await;
        let code = match Status::from_header_map(reply.headers()) {
            Some(status) => format!("{:?}", status.code()),
            None if reply.status().is_success() => "Ok".to_owned(),
            None => reply.status().as_str().to_owned(),
        };
        metrics::counter!("byleave_requests_total", "rpc" => rpc.clone(), "code" => code)
            .increment(1);
        metrics::histogram!("byleave_request_seconds", "rpc" => rpc).record(started.elapsed());
        reply
    }
}
