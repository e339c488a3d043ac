//! The one shape of everything that answers a request: a service, a layer around one, a peer.
//!
//! A tower stack is cloned, box by box, for each request. A handler is shared.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use futures::{FutureExt, future::BoxFuture};
use tonic::body::Body;
use tower::{Service, ServiceExt};

/// What a handler takes.
pub type Request = http::Request<Body>;

/// What it gives. A failure too is a response.
pub type Response = http::Response<Body>;

/// A response in the making.
pub type Call = BoxFuture<'static, Result<Response, Infallible>>;

/// A cheaply cloned function from a request to its response.
#[derive(Clone)]
pub struct Handler(Arc<dyn Fn(Request) -> Call + Send + Sync>);

impl Handler {
    /// Answers with what `answer` comes to.
    pub fn new<F>(answer: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        Self::routing(move |request| Box::pin(answer(request).map(Ok)))
    }

    /// Passes each request on to the call that `choose` starts, and adds no step of its own.
    pub fn routing(choose: impl Fn(Request) -> Call + Send + Sync + 'static) -> Self {
        Self(Arc::new(choose))
    }

    /// Any tower service that cannot fail, such as a router.
    pub fn of<S, B>(service: S) -> Self
    where
        S: Service<Request, Response = http::Response<B>, Error = Infallible, Future: Send>,
        S: Clone + Send + Sync + 'static,
        B: axum::body::HttpBody<Data = axum::body::Bytes> + Send + 'static,
        B::Error: Into<axum::BoxError>,
    {
        Self::new(move |request| {
            service.clone().oneshot(request).map(|Ok(response)| response.map(Body::new))
        })
    }

    /// Starts on a request.
    pub fn start(&self, request: Request) -> Call {
        self.0(request)
    }

    /// The response to a request.
    pub fn answer(&self, request: Request) -> impl Future<Output = Response> + use<> {
        self.start(request).map(|Ok(response)| response)
    }
}

impl Service<Request> for Handler {
    type Response = Response;
    type Error = Infallible;
    type Future = Call;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Call {
        self.start(request)
    }
}
