//! Logs on standard error, and spans over OTLP. Neither carries a session's content.

use std::collections::HashMap;
use std::env;
use std::io::IsTerminal;
use std::sync::OnceLock;

use anyhow::{Context as _, Result};
use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tracing_subscriber::EnvFilter;

static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// `CALLWARDEN_LOG` takes the place of `level`.
pub fn start_logging(level: &str) {
    let filter =
        EnvFilter::try_from_env("CALLWARDEN_LOG").unwrap_or_else(|_| format!("warn,callwarden={level}").into());
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    logger.with_ansi(std::io::stderr().is_terminal()).init();
}

/// Sends the remaining spans when dropped.
pub struct Tracing(Option<SdkTracerProvider>);

impl Drop for Tracing {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_ref().map(SdkTracerProvider::shutdown) {
            tracing::warn!("the last spans were not exported: {error}");
        }
    }
}

/// Starts exporting if the standard variables name an endpoint. Needs a Tokio runtime.
pub fn start_tracing(service: &'static str) -> Result<Tracing> {
    let variable =
        |name: &str| env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty());
    let otlp = |name: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value == "true")
        || variable("OTEL_TRACES_EXPORTER").is_some_and(|names| !names.contains("otlp"));
    let Some(endpoint) = otlp("ENDPOINT").filter(|_| !is_off) else { return Ok(Tracing(None)) };

    crate::use_ring_for_tls();
    let exporter = if otlp("PROTOCOL").is_some_and(|protocol| protocol == "grpc") && endpoint.starts_with("https") {
        SpanExporter::builder()
            .with_tonic()
            .with_tls_config(tonic::transport::ClientTlsConfig::new().with_native_roots())
            .build()
    } else if otlp("PROTOCOL").is_none() {
        // The specification's default. The library's own depends on its features.
        opentelemetry_otlp::WithExportConfig::with_protocol(
            SpanExporter::builder().with_http(),
            opentelemetry_otlp::Protocol::HttpBinary,
        )
        .build()
    } else {
        SpanExporter::builder().build()
    };
    let mut resource = Resource::builder();
    if variable("OTEL_SERVICE_NAME").is_none()
        && !variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name"))
    {
        resource = resource.with_service_name(service);
    }
    let exporter = exporter.context("bad OTEL_EXPORTER_OTLP_* variables")?;
    let provider = SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build();
    TRACER.get_or_init(|| provider.tracer("callwarden"));
    Ok(Tracing(Some(provider)))
}

/// `None` while export is off.
pub fn tracer() -> Option<&'static SdkTracer> {
    TRACER.get()
}

/// An invalid `traceparent` gives an empty context, and so a new trace.
pub fn context_of(traceparent: &str, tracestate: &str) -> Context {
    let carrier = [("traceparent", traceparent), ("tracestate", tracestate)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    TraceContextPropagator::new().extract_with_context(&Context::new(), &HashMap::from(carrier))
}

pub fn traceparent_of(span: &SpanContext) -> String {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Context::new().with_remote_span_context(span.clone()), &mut carrier);
    carrier.remove("traceparent").unwrap_or_default()
}
