//! One port for gRPC, gRPC-Web, JSON, health and reflection.

mod json;
mod service_key;

use std::{convert::Infallible, time::Duration};

use axum::{Router, body::Body, extract::Request, middleware, response::Response};
use http::{HeaderMap, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use prost_reflect::DescriptorPool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{
    Status,
    server::NamedService,
    service::Routes,
    transport::{Server, server::TcpIncoming},
};
use tonic_health::ServingStatus;
use tower::{Layer, Service};

use crate::{Error, Result, limits, telemetry};

pub use json::http_code;
pub use service_key::ServiceKey;

/// How long calls in flight get to finish. Waiters never do; they reconnect.
const DRAIN: Duration = Duration::from_millis(500);

/// The bytes before each gRPC message: a compression flag and a length.
const FRAME_HEADER: usize = 5;

/// The routes of one generated server, each call in a span.
pub fn routes<S>(server: S) -> Router
where
    S: Service<Request, Error = Infallible, Future: Send, Response: axum::response::IntoResponse>,
    S: NamedService + Clone + Send + Sync + 'static,
{
    Router::new()
        .route_service(&format!("/{}/{{method}}", S::NAME), server)
        .layer(middleware::from_fn(telemetry::trace))
}

/// The descriptors of the whole API.
pub fn descriptors() -> Result<DescriptorPool> {
    let mut pool = DescriptorPool::new();
    for set in [byleave_proto::DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET] {
        pool.decode_file_descriptor_set(set).map_err(internal)?;
    }
    Ok(pool)
}

/// Adds health, reflection and the other two protocols to the routes of the named services.
/// The result checks no credentials: wrap it in a layer that does.
pub async fn port(services: Router, names: &[&'static str]) -> Result<Router> {
    let (reporter, health) = tonic_health::server::health_reporter();
    for name in names {
        reporter.set_service_status(name, ServingStatus::Serving).await;
    }
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(byleave_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        let listed = names.iter().chain(&["grpc.health.v1.Health"]);
        listed.fold(builder, |builder, name| builder.with_service_name(*name))
    };
    let grpc = Routes::new(health)
        .add_service(reflection().build_v1().map_err(internal)?)
        .add_service(reflection().build_v1alpha().map_err(internal)?)
        .into_axum_router()
        .merge(services);
    Ok(Router::new()
        .fallback_service(tonic_web::GrpcWebLayer::new().layer(grpc))
        .layer(middleware::from_fn_with_state(descriptors()?, json::transcode))
        .layer(middleware::map_request(limit_size)))
}

/// Whether a path needs no credentials.
pub fn is_public(path: &str) -> bool {
    ["/grpc.health.v1.", "/grpc.reflection."].iter().any(|prefix| path.starts_with(prefix))
}

/// The token in `authorization: Bearer`.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Refuses a request with these headers, in the protocol that it came in.
pub fn refuse(headers: &HeaderMap, status: Status) -> Response {
    match headers.get(header::CONTENT_TYPE).filter(|_| is_grpc(headers)) {
        Some(content_type) => {
            let mut response = status.into_http::<Body>();
            response.headers_mut().insert(header::CONTENT_TYPE, content_type.clone());
            response
        }
        None => json::failure(&status),
    }
}

/// Serves `app` until `shutdown` is cancelled.
pub async fn run(listener: TcpListener, app: Router, shutdown: CancellationToken) -> Result<()> {
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(Duration::from_secs(20)))
        .max_concurrent_streams(Some(20_000))
        .serve_with_incoming_shutdown(
            app,
            TcpIncoming::from(listener).with_nodelay(Some(true)),
            shutdown.cancelled(),
        );
    let drained = async {
        shutdown.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        result = server => result.map_err(internal),
        () = drained => Ok(()),
    }
}

fn is_grpc(headers: &HeaderMap) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

async fn limit_size(request: Request) -> Request {
    // A call from another service carries a request that was measured at the gateway.
    let carried = request.extensions().get::<service_key::FromService>().is_some();
    let limit = if carried { limits::CARRIED_BYTES } else { limits::MESSAGE_BYTES };
    request.map(|body| {
        Body::new(Limited::new(body, limit + FRAME_HEADER).map_err(move |error| {
            if error.is::<LengthLimitError>() {
                Error::Limit { name: "the bytes in a message", limit }.into()
            } else {
                Status::from_error(error)
            }
        }))
    })
}

fn internal(error: impl std::error::Error) -> Error {
    Error::Internal(error.to_string())
}
