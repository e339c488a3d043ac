//! One port for gRPC, gRPC-Web, JSON, health and reflection.

mod admission;
mod certificate;
mod connections;
mod health;
mod json;
mod listener;
mod service_key;

use std::convert::Infallible;

use http::{HeaderMap, Version, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tonic::{Status, body::Body, service::Routes};
use tower::{Layer, Service};

use crate::{
    Handler,
    handler::{Call, Request, Response},
};
use byleave_domain::{Error, Result, limits};

pub use health::Health;
pub use json::http_code;
pub use listener::{Listener, run, run_on_unix_socket};
pub use service_key::ServiceKey;

/// The bytes before each gRPC message: a compression flag and a length.
pub const FRAME_HEADER: usize = 5;

/// One generated server, each call in a span.
pub fn service<S>(server: S) -> Handler
where
    S: Service<Request, Response = Response, Error = Infallible, Future = Call>,
    S: Clone + Send + Sync + 'static,
{
    // A generated server is always ready.
    crate::traced(Handler::routing(move |request| server.clone().call(request)))
}

/// Serves each of `services` under its name, with health and reflection, in all three protocols.
/// The result checks no credentials: wrap it in a layer that does.
pub async fn port(services: Vec<(&'static str, Handler)>, health: &Health) -> Result<Handler> {
    let names = Vec::from_iter(services.iter().map(|(name, _)| *name));
    let standard = standard_services(&names, health).await?;
    let grpc = Handler::routing(move |request| {
        let named = request.uri().path().split('/').nth(1);
        let service = services.iter().find(|(name, _)| Some(*name) == named);
        service.map_or(&standard, |(_, service)| service).start(request)
    });
    let web = Handler::of(tonic_web::GrpcWebLayer::new().layer(grpc.clone()));
    let json = json::transcoder(crate::methods::descriptors()?, grpc.clone());
    Ok(Handler::routing(move |request| {
        let protocol = match grpc_variant(request.headers()) {
            None => &json,
            Some(b"" | b"+proto") if request.version() == Version::HTTP_2 => &grpc,
            Some(_) => &web,
        };
        protocol.start(limit_size(request))
    }))
}

/// Health and reflection.
async fn standard_services(names: &[&'static str], health: &Health) -> Result<Handler> {
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(byleave_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        let listed = names.iter().chain(&["grpc.health.v1.Health"]);
        listed.fold(builder, |builder, name| builder.with_service_name(*name))
    };
    let routes = Routes::new(health.service(names).await)
        .add_service(reflection().build_v1().map_err(Error::internal)?)
        .add_service(reflection().build_v1alpha().map_err(Error::internal)?);
    Ok(Handler::of(routes.prepare()))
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
    match headers.get(header::CONTENT_TYPE).filter(|_| grpc_variant(headers).is_some()) {
        Some(content_type) => {
            let mut response = status.into_http::<Body>();
            response.headers_mut().insert(header::CONTENT_TYPE, content_type.clone());
            response
        }
        None => json::failure(&status),
    }
}

/// What follows `application/grpc` in the content type, such as `-web`.
pub fn grpc_variant(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(header::CONTENT_TYPE)?.as_bytes().strip_prefix(b"application/grpc")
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
