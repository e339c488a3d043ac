//! One port for gRPC, gRPC-Web, JSON, health and reflection.

mod admission;
mod json;
mod listener;
mod service_key;

use std::convert::Infallible;

use axum::{Router, body::Body, extract::Request, middleware, response::Response};
use http::{HeaderMap, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use prost_reflect::DescriptorPool;
use tonic::{Status, server::NamedService, service::Routes};
use tonic_health::ServingStatus;
use tower::{Layer, Service};

use crate::{Error, Result, limits, telemetry};

pub use json::http_code;
pub use listener::{Listener, run};
pub use service_key::ServiceKey;

/// The bytes before each gRPC message: a compression flag and a length.
const FRAME_HEADER: usize = 5;

const WAITING: [&str; 5] = ["Wait", "WaitGate", "Heartbeat", "ListEvents", "ListControlEntries"];

/// The routes of one generated server, each call in a span.
pub fn routes<S>(server: S) -> Router
where
    S: Service<Request, Error = Infallible, Future: Send, Response: axum::response::IntoResponse>,
    S: NamedService + Clone + Send + Sync + 'static,
{
    telemetry::traced(Router::new().route_service(&format!("/{}/{{method}}", S::NAME), server))
}

/// The descriptors of the whole API.
pub fn descriptors() -> Result<DescriptorPool> {
    let mut pool = DescriptorPool::new();
    for set in [byleave_proto::DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET] {
        pool.decode_file_descriptor_set(set).map_err(Error::internal)?;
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
        .add_service(reflection().build_v1().map_err(Error::internal)?)
        .add_service(reflection().build_v1alpha().map_err(Error::internal)?)
        .into_axum_router()
        .merge(services);
    Ok(Router::new()
        .fallback_service(tonic_web::GrpcWebLayer::new().layer(grpc))
        .layer(middleware::from_fn_with_state(descriptors()?, json::transcode)))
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

/// The name of the RPC in a path.
pub(crate) fn method(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Whether an RPC may be held open until something happens.
pub(crate) fn waits(method: &str) -> bool {
    WAITING.contains(&method)
}

fn is_grpc(headers: &HeaderMap) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

fn limit_size(request: Request) -> Request {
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

#[cfg(test)]
mod tests {
    use crate::transport::replicas::{NOT_REPEATABLE, SLOW};

    #[test]
    fn each_rpc_that_is_treated_specially_exists() {
        let pool = super::descriptors().unwrap();
        for name in [&super::WAITING[..], &NOT_REPEATABLE, &SLOW].concat() {
            let has = |service: prost_reflect::ServiceDescriptor| {
                service.methods().any(|rpc| rpc.name() == name)
            };
            assert!(pool.services().any(has), "{name}");
        }
    }
}
