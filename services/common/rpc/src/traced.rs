//! Puts each request in a span.

use byleave_telemetry as telemetry;
use tonic::{Code, Status};
use tracing::Instrument;

use crate::handler::{Handler, Request, Response};

/// `service`, with each request in a span that continues its sender's trace.
pub fn traced(service: Handler) -> Handler {
    match telemetry::is_traced() {
        true => Handler::new(move |request| trace(service.clone(), request)),
        false => service,
    }
}

async fn trace(service: Handler, request: Request) -> Response {
    let rpc = request.uri().path().trim_start_matches('/').to_owned();
    let span = telemetry::request_span(&rpc, request.headers());
    let reply = span.in_scope(|| service.answer(request)).instrument(span.clone()).await;
    let code = Status::from_header_map(reply.headers()).map_or(Code::Ok, |status| status.code());
    telemetry::record_outcome(&span, &rpc, code);
    reply
}
