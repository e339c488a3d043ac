//! Logs on standard error, and traces that follow a request from service to service.

use std::{env, io::IsTerminal};

use axum::{extract::Request, middleware::Next, response::Response};
use http::HeaderMap;
use opentelemetry::{global, trace::TracerProvider};
use opentelemetry_http::{HeaderExtractor, HeaderInjector};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{EnvFilter, Layer, filter::Targets, prelude::*};

/// Sends the remaining spans when dropped.
#[must_use = "spans stop being exported when this is dropped"]
pub struct Guard(Option<SdkTracerProvider>);

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|provider| provider.shutdown()) {
            tracing::warn!(%error, "some spans were not exported");
        }
    }
}

/// Starts logging as `BYLEAVE_LOG` says, and exports spans if an OTLP endpoint is set.
/// Call it inside a Tokio runtime.
pub fn init() -> Guard {
    let logs = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_filter(
            EnvFilter::try_from_env("BYLEAVE_LOG").unwrap_or_else(|_| "warn,byleave=info".into()),
        );
    let exporter = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        .iter()
        .any(|name| env::var_os(name).is_some())
        .then(|| opentelemetry_otlp::SpanExporter::builder().with_tonic().build());
    let (provider, failure) = match exporter.transpose() {
        Ok(exporter) => (exporter.map(provider), None),
        Err(error) => (None, Some(error)),
    };
    let spans = provider.as_ref().map(|provider| {
        global::set_text_map_propagator(TraceContextPropagator::new());
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("byleave"))
            .with_filter(Targets::new().with_target("byleave", tracing::Level::INFO))
    });
    // A second call, as in tests, keeps the first subscriber.
    let _ = tracing_subscriber::registry().with(logs).with(spans).try_init();
    if let Some(error) = failure {
        tracing::warn!(%error, "traces are not exported; check the OTEL_* variables");
    }
    Guard(provider)
}

fn provider(exporter: opentelemetry_otlp::SpanExporter) -> SdkTracerProvider {
    let name = env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "byleave".to_owned());
    SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name(name).build())
        .with_batch_exporter(exporter)
        .build()
}

/// Middleware that runs a request in a span, continuing the sender's trace.
pub(crate) async fn trace(request: Request, next: Next) -> Response {
    let method = request.uri().path().trim_start_matches('/');
    let span = tracing::info_span!("rpc", otel.name = method, otel.kind = "server");
    if request.headers().contains_key("traceparent") {
        let sender = global::get_text_map_propagator(|propagator| {
            propagator.extract(&HeaderExtractor(request.headers()))
        });
        // This fails only when spans are not exported, and then no parent is needed.
        let _ = span.set_parent(sender);
    }
    next.run(request).instrument(span).await
}

/// Puts the current trace into the headers of an outgoing call.
pub(crate) fn inject(headers: &mut HeaderMap) {
    global::get_text_map_propagator(|propagator| {
        propagator.inject_context(&Span::current().context(), &mut HeaderInjector(headers));
    });
}
