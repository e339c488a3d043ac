//! Serves every unary RPC as `POST /package.Service/Method` with canonical protobuf JSON.
//!
//! It works from the descriptors, so a new RPC needs no code here.

use axum::{Json, response::IntoResponse};
use http::{HeaderValue, Method, StatusCode, Version, header};
use http_body_util::{BodyExt, Full};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::json;
use tonic::{Code, Status, body::Body};

use super::FRAME_HEADER;
use crate::{
    Handler,
    handler::{Request, Response},
};
use byleave_domain::{Error, Result, error};

pub(super) fn transcoder(pool: DescriptorPool, grpc: Handler) -> Handler {
    Handler::new(move |request| {
        let (pool, grpc) = (pool.clone(), grpc.clone());
        async move {
            match call(&pool, request, &grpc).await {
                Ok(reply) => Json(reply).into_response().map(Body::new),
                Err(error) => failure(&error.into()),
            }
        }
    })
}

async fn call(pool: &DescriptorPool, request: Request, grpc: &Handler) -> Result<DynamicMessage> {
    let method = unary_method(pool, &request)?;
    let (mut parts, body) = request.into_parts();
    let text = body.collect().await?.to_bytes();
    let message = parse(&method, &text)
        .map_err(|error| Error::Invalid(format!("the body is not a valid request: {error}")))?;

    parts.version = Version::HTTP_2;
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.remove("grpc-accept-encoding");
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    let (head, body) = grpc.answer(Request::from_parts(parts, frame(&message)?)).await.into_parts();

    let body = body.collect().await?;
    let status = body.trailers().and_then(Status::from_header_map);
    match status.or_else(|| Status::from_header_map(&head.headers)) {
        Some(status) if status.code() != Code::Ok => Err(status.into()),
        _ => {
            let framed = body.to_bytes();
            let encoded = framed.get(FRAME_HEADER..);
            let encoded = encoded.ok_or_else(|| Error::Internal("the reply is empty".into()))?;
            Ok(DynamicMessage::decode(method.output(), encoded)?)
        }
    }
}

fn unary_method(pool: &DescriptorPool, request: &Request) -> Result<MethodDescriptor> {
    let path = request.uri().path();
    let method = path
        .trim_start_matches('/')
        .split_once('/')
        .and_then(|(service, name)| {
            pool.get_service_by_name(service)?.methods().find(|method| method.name() == name)
        })
        .ok_or_else(|| Error::not_found("RPC", path))?;
    if method.is_server_streaming() || method.is_client_streaming() {
        return Err(Error::Invalid(format!("{path} streams; call it over gRPC or gRPC-Web")));
    }
    let is_json = request.headers().get(header::CONTENT_TYPE).is_some_and(|value| {
        value.as_bytes().to_ascii_lowercase().starts_with(b"application/json")
    });
    if request.method() != Method::POST || !is_json {
        return Err(Error::Invalid("send a POST with `content-type: application/json`".into()));
    }
    Ok(method)
}

fn parse(method: &MethodDescriptor, text: &[u8]) -> serde_json::Result<DynamicMessage> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    if text.trim_ascii().is_empty() {
        return Ok(DynamicMessage::new(method.input()));
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    let message = DynamicMessage::deserialize(method.input(), &mut reader)?;
    reader.end().map(|()| message)
}

fn frame(message: &DynamicMessage) -> Result<Body> {
    let mut framed = vec![0];
    framed.extend(u32::try_from(message.encoded_len()).map_err(Error::internal)?.to_be_bytes());
    message.encode(&mut framed).map_err(Error::internal)?;
    Ok(Body::new(Full::<axum::body::Bytes>::from(framed)))
}

/// A status as a `google.rpc.Status` in JSON, under the usual HTTP code.
pub(super) fn failure(status: &Status) -> Response {
    let details = Vec::from_iter(error::reason(status).map(|reason| {
        json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": reason,
            "domain": error::DOMAIN,
        })
    }));
    let body =
        json!({"code": status.code() as i32, "message": status.message(), "details": details});
    (http_code(status.code()), Json(body)).into_response().map(Body::new)
}

/// The HTTP status that usually stands for a gRPC code.
pub fn http_code(code: Code) -> StatusCode {
    match code {
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => {
            StatusCode::BAD_REQUEST
        }
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
