//! Logs on standard error, traces that follow a request from service to service, and metrics.
//!
//! What is not set up costs a request nothing.

use std::{
    env, fs,
    io::IsTerminal,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use axum::{Router, routing::get};
use http::{HeaderMap, StatusCode};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::{
    propagation::TextMapPropagator,
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_http::{HeaderExtractor, HeaderInjector};
use opentelemetry_otlp::WithTonicConfig;
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tokio::net::TcpListener;
use tonic::transport::{Certificate, ClientTlsConfig};
use tracing::{Span, field};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{EnvFilter, Layer, filter::Targets, prelude::*};

use byleave_domain::{Error, Result};

static TRACED: AtomicBool = AtomicBool::new(false);
static MEASURED: AtomicBool = AtomicBool::new(false);

const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];

const LATENCY_BUCKETS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];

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

/// Starts logging as `BYLEAVE_LOG` and `BYLEAVE_LOG_FORMAT` say, and tracing as the `OTEL_*`
/// variables do. Call it inside a Tokio runtime, before any routes are made.
pub fn init() -> Guard {
    let is =
        |name: &str, value: &str| env::var(name).is_ok_and(|set| set.eq_ignore_ascii_case(value));
    let (json, logs) = (
        is("BYLEAVE_LOG_FORMAT", "json"),
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr),
    );
    let logs = match json {
        true => logs.json().flatten_event(true).with_span_list(false).boxed(),
        false => logs.with_ansi(std::io::stderr().is_terminal()).boxed(),
    };
    let logs = logs.with_filter(
        EnvFilter::try_from_env("BYLEAVE_LOG").unwrap_or_else(|_| "warn,byleave=info".into()),
    );
    let exports = ENDPOINTS.iter().any(|name| env::var_os(name).is_some())
        && !is("OTEL_SDK_DISABLED", "true")
        && !is("OTEL_TRACES_EXPORTER", "none");
    let (exporter, failure) = match exports.then(exporter).transpose() {
        Ok(exporter) => (exporter, None),
        Err(error) => (None, Some(error)),
    };
    // JSON logs carry trace ids even when no span leaves.
    let provider = (exporter.is_some() || json).then(|| provider(exporter));
    TRACED.store(provider.is_some(), Relaxed);
    let spans = provider.as_ref().map(|provider| {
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

fn exporter() -> Result<opentelemetry_otlp::SpanExporter> {
    let names = ["OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE", "OTEL_EXPORTER_OTLP_CERTIFICATE"];
    let authority = names.iter().find_map(env::var_os).map(PathBuf::from);
    let is_https = ENDPOINTS.iter().find_map(|name| env::var(name).ok());
    let mut builder = opentelemetry_otlp::SpanExporter::builder().with_tonic();
    if is_https.is_some_and(|url| url.starts_with("https:")) {
        builder = builder.with_tls_config(match authority {
            Some(file) => ClientTlsConfig::new()
                .ca_certificate(Certificate::from_pem(fs::read(file).map_err(Error::internal)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        });
    }
    builder.build().map_err(Error::internal)
}

fn provider(exporter: Option<opentelemetry_otlp::SpanExporter>) -> SdkTracerProvider {
    let name = env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "byleave".to_owned());
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name(name).build());
    exporter
        .into_iter()
        .fold(provider, |provider, exporter| provider.with_batch_exporter(exporter))
        .build()
}

/// Whether requests get spans.
pub fn is_traced() -> bool {
    TRACED.load(Relaxed)
}

/// The span of a request for `rpc`, which continues its sender's trace.
pub fn request_span(rpc: &str, headers: &HeaderMap) -> Span {
    let span =
        tracing::info_span!("rpc", otel.name = rpc, otel.kind = "server", trace_id = field::Empty);
    // This fails only for a span that is not recorded, which needs no parent.
    let _ = span.set_parent(TraceContextPropagator::new().extract(&HeaderExtractor(headers)));
    span.record("trace_id", field::display(span.context().span().span_context().trace_id()));
    span
}

/// Records how a request ended. A status's message can echo the request, so only its code is kept.
pub fn record_outcome(span: &Span, rpc: &str, code: tonic::Code) {
    span.set_attribute("rpc.grpc.status_code", code as i64);
    span.in_scope(|| tracing::debug!(rpc, ?code, "served"));
}

/// Puts the current trace into the headers of an outgoing call.
pub fn inject(headers: &mut HeaderMap) {
    if TRACED.load(Relaxed) {
        TraceContextPropagator::new()
            .inject_context(&Span::current().context(), &mut HeaderInjector(headers));
    }
}

/// Whether anyone can read metrics.
pub fn is_measured() -> bool {
    MEASURED.load(Relaxed)
}

/// Starts measuring, and serves `/metrics` and `/ready` on a port of their own, since a scraper or
/// a probe has no token.
pub fn serve_metrics(
    listener: TcpListener,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
) -> Result<()> {
    let recorder = PrometheusBuilder::new()
        .set_buckets(&LATENCY_BUCKETS)
        .and_then(PrometheusBuilder::install_recorder);
    let recorder = recorder.map_err(Error::internal)?;
    MEASURED.store(true, Relaxed);
    let (page, is_ready_now) = (recorder.clone(), is_ready.clone());
    let scrape = async move || {
        metrics::gauge!("byleave_ready").set(u8::from(is_ready_now()));
        page.render()
    };
    let ready = async move || match is_ready() {
        true => StatusCode::OK,
        false => StatusCode::SERVICE_UNAVAILABLE,
    };
    let routes = Router::new().route("/metrics", get(scrape)).route("/ready", get(ready));
    tokio::spawn(axum::serve(listener, routes).into_future());
    tokio::spawn(async move {
        // Samples pile up until this or a scrape folds them.
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            recorder.run_upkeep();
        }
    });
    Ok(())
}
