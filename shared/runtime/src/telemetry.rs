//! Logs on standard error, and spans and metrics over OTLP. None carries a session's content.

use std::collections::HashMap;
use std::env;
use std::io::IsTerminal;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanBuilder, SpanContext, TraceContextExt, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tonic::transport::ClientTlsConfig;
use tracing_subscriber::EnvFilter;

static TRACER: OnceLock<SdkTracer> = OnceLock::new();
static HAS_METRICS: AtomicBool = AtomicBool::new(false);

/// `CALLWARDEN_LOG` takes the place of `level`.
pub fn start_logging(level: &str) {
    let filter =
        EnvFilter::try_from_env("CALLWARDEN_LOG").unwrap_or_else(|_| format!("warn,callwarden={level}").into());
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    // Its report of a failed write would panic, and a log on a full disk must not keep a denial from its caller.
    logger.log_internal_errors(false).with_ansi(std::io::stderr().is_terminal()).init();
}

/// Sends what remains when dropped.
pub struct Telemetry(Option<SdkTracerProvider>, Option<SdkMeterProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        let ends = [self.0.as_ref().map(SdkTracerProvider::shutdown), self.1.as_ref().map(SdkMeterProvider::shutdown)];
        for error in ends.into_iter().flatten().filter_map(Result::err) {
            tracing::warn!("the last telemetry was not exported: {error}");
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// Builds the OTLP exporter of a signal, if the standard variables name an endpoint for it. A macro, since the
/// builders of the two exporters share no trait.
macro_rules! exporter {
    ($exporter:ty, $signal:literal) => {{
        let otlp = |name: &str| {
            variable(&format!("OTEL_EXPORTER_OTLP_{}_{name}", $signal))
                .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value == "true")
            || variable(concat!("OTEL_", $signal, "_EXPORTER")).is_some_and(|names| !names.contains("otlp"));
        let build = |endpoint: String| match (<$exporter>::builder(), otlp("PROTOCOL").as_deref()) {
            (builder, Some("grpc")) if endpoint.starts_with("https") => {
                builder.with_tonic().with_tls_config(ClientTlsConfig::new().with_native_roots()).build()
            }
            // The specification's default. The library's own depends on its features.
            (builder, None) => builder.with_http().with_protocol(Protocol::HttpBinary).build(),
            (builder, _) => builder.build(),
        };
        otlp("ENDPOINT").filter(|_| !is_off).map(build).transpose().context("bad OTEL_EXPORTER_OTLP_* variables")
    }};
}

/// Exports from threads of its own, so that a dead collector delays nothing. Needs a Tokio runtime.
pub fn start(service: &'static str, has_prometheus: bool) -> Result<Telemetry> {
    crate::use_ring_for_tls();
    let mut resource = Resource::builder();
    let names = |key| variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains(key));
    if variable("OTEL_SERVICE_NAME").is_none() && !names("service.name") {
        resource = resource.with_service_name(service);
    }
    // Without it, the series of all guards would be one.
    if !names("service.instance.id") {
        resource = resource.with_attribute(KeyValue::new("service.instance.id", crate::hostname()));
    }
    let resource = resource.build();

    let spans = exporter!(SpanExporter, "TRACES")?.map(|exporter| {
        let provider =
            SdkTracerProvider::builder().with_resource(resource.clone()).with_batch_exporter(exporter).build();
        TRACER.get_or_init(|| provider.tracer("callwarden"));
        provider
    });
    let pushed = exporter!(MetricExporter, "METRICS")?;
    if pushed.is_none() && !has_prometheus {
        return Ok(Telemetry(spans, None));
    }
    let mut metrics = SdkMeterProvider::builder().with_resource(resource);
    if let Some(exporter) = pushed {
        metrics = metrics.with_periodic_exporter(exporter);
    }
    if has_prometheus {
        let reader = opentelemetry_prometheus::exporter().with_registry(prometheus::default_registry().clone());
        metrics = metrics.with_reader(reader.scope_info_enabled(false).build()?);
    }
    let metrics = metrics.build();
    opentelemetry::global::set_meter_provider(metrics.clone());
    HAS_METRICS.store(true, Ordering::Relaxed);
    Ok(Telemetry(spans, Some(metrics)))
}

/// Whether anything reads the metrics, and so whether they are worth gathering.
pub fn has_metrics() -> bool {
    HAS_METRICS.load(Ordering::Relaxed)
}

/// A span that is a child of `parent`, or starts a trace. It ends when dropped, and is nothing while export is off.
pub struct Span {
    span: Option<opentelemetry_sdk::trace::Span>,
    /// For its children. While export is off, it is the parent's own.
    pub traceparent: String,
}

impl Span {
    pub fn start(parent: &str, describe: impl FnOnce() -> SpanBuilder) -> Self {
        let span = tracer().map(|tracer| describe().start_with_context(tracer, &context_of(parent, "")));
        Self {
            traceparent: span.as_ref().map_or_else(|| parent.to_owned(), |span| traceparent_of(span.span_context())),
            span,
        }
    }

    pub fn set(&mut self, key: &'static str, value: impl Into<opentelemetry::Value>) {
        if let Some(span) = &mut self.span {
            span.set_attribute(KeyValue::new(key, value));
        }
    }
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

/// Empty unless it is valid.
pub fn checked(traceparent: &str) -> String {
    if traceparent.is_empty() {
        String::new()
    } else {
        traceparent_of(context_of(traceparent, "").span().span_context())
    }
}
