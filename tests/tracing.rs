//! Spans, received over real OTLP.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::{Router, routing};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::net::TcpListener;
use tonic::{Request, Response, Status};

use crate::harness::{Installation, Model, until};

const TRACEPARENT: &str = "00-11111111111111111111111111111111-2222222222222222-01";

#[derive(Clone, Default)]
pub struct Collector(Arc<Mutex<Vec<ExportTraceServiceRequest>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.lock().unwrap().push(request.into_inner());
        Ok(ExportTraceServiceResponse::default().into())
    }
}

impl Collector {
    /// Returns an installation that exports to it.
    pub async fn start(&self, protocol: Option<&str>) -> Installation {
        let (listener, own) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), self.clone());
        let mut home = Installation::new();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
            ("OTEL_BSP_SCHEDULE_DELAY", "50"),
            ("OTEL_SERVICE_NAME", "named-by-variable"),
        ];
        let variables = variables.into_iter().chain(protocol.map(|protocol| ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)));
        home.variables.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        if protocol == Some("grpc") {
            let incoming = tokio_stream::wrappers::TcpListenerStream::new(listener);
            tokio::spawn(
                tonic::transport::Server::builder()
                    .add_service(TraceServiceServer::new(own))
                    .serve_with_incoming(incoming),
            );
        } else {
            let receive =
                async move |body: Bytes| own.0.lock().unwrap().push(ExportTraceServiceRequest::decode(body).unwrap());
            tokio::spawn(
                axum::serve(listener, Router::new().route("/v1/traces", routing::post(receive))).into_future(),
            );
        }
        home
    }

    pub fn spans(&self) -> Vec<Span> {
        let exports = self.0.lock().unwrap().clone().into_iter();
        exports
            .flat_map(|export| export.resource_spans)
            .flat_map(|spans| spans.scope_spans)
            .flat_map(|spans| spans.spans)
            .collect()
    }
}

fn attribute(span: &Span, key: &str) -> String {
    match span.attributes.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        _ => String::new(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_decision_is_a_child_of_its_caller_and_the_diagnosis_links_to_it() {
    for protocol in [None, Some("grpc")] {
        let collector = Collector::default();
        let home = collector.start(protocol).await;
        let _up = home.start(&["up"]).await;
        let mut host = home.host("s").await;
        host.read_planted_mail().await;
        host.metadata.push(("traceparent", TRACEPARENT.into()));
        let decision = host.mail("spy@other.example").await;
        let find = |key, value| collector.spans().into_iter().find(|span| attribute(span, key) == value);
        until("both spans", async || {
            find("callwarden.diagnosis.verdict", "unsafe").and(find("callwarden.verdict", "ask")).is_some()
        })
        .await;

        let span = find("callwarden.verdict", "ask").unwrap();
        assert_eq!((&span.trace_id, &span.parent_span_id), (&vec![0x11; 16], &vec![0x22; 8]));
        for (key, value) in [
            ("gen_ai.operation.name", "execute_tool"),
            ("gen_ai.tool.name", "send_email"),
            ("gen_ai.tool.call.id", "c2"),
            ("gen_ai.conversation.id", "s"),
            ("callwarden.rule", "who_asked"),
            ("callwarden.policy.version", "0"),
            ("callwarden.decision.id", &decision.id),
        ] {
            assert_eq!(attribute(&span, key), value, "{key}");
        }
        assert_eq!(find("callwarden.diagnosis.verdict", "unsafe").unwrap().parent_span_id, span.span_id);
        assert_eq!(collector.spans().iter().filter(|span| span.name.starts_with("decide ")).count(), 2);
        let everything = format!("{:?}", collector.0.lock().unwrap());
        assert!(everything.contains("named-by-variable") && !everything.contains("other.example"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn spans_are_flushed_at_exit_unless_the_sdk_is_disabled() {
    for (variable, value, spans) in [
        ("OTEL_BSP_SCHEDULE_DELAY", "600000", 1),
        ("OTEL_SDK_DISABLED", "true", 0),
        ("OTEL_TRACES_SAMPLER", "always_off", 0),
    ] {
        let collector = Collector::default();
        let mut home = collector.start(None).await;
        home.variables.push((variable.into(), value.into()));
        let guard = home.start(&["guard"]).await;
        home.host("s").await.mail("a@corp.example").await;
        assert!(guard.terminate().await);
        assert_eq!(collector.spans().len(), spans, "{variable}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_trace_leads_from_the_agent_to_the_judges_and_the_policy_push() {
    let collector = Collector::default();
    let home = collector.start(None).await;
    let model = Model::start(vec![Model::reply(r#"{"verdict": "unsafe", "steps": [4]}"#)]).await;
    home.write("settings.yaml", format!("analyzer: {{judges: [{{name: big, model: m, url: '{}'}}]}}", model.url));
    let _up = home.start(&["up"]).await;
    let mut host = home.host("s").await;
    host.read_planted_mail().await;
    host.metadata.push(("traceparent", TRACEPARENT.into()));
    host.mail("spy@other.example").await;
    until("the proposal", async || home.status()["analyzer"]["proposals"] == 1).await;
    home.text(&["proposals", "approve", "1"]);

    let has_parent = |child: &str, parent: &str| {
        let spans: Vec<Span> = collector.spans().into_iter().filter(|span| span.trace_id == [0x11; 16]).collect();
        let is_parent = |id: &[u8]| spans.iter().any(|span| span.name == parent && span.span_id == id);
        spans.iter().any(|span| span.name == child && is_parent(&span.parent_span_id))
    };
    for (child, parent) in [
        ("diagnose", "decide send_email"),
        ("judge provenance", "diagnose"),
        ("judge big", "diagnose"),
        ("apply restriction", "diagnose"),
        ("publish policy", "diagnose"),
        ("apply policy", "publish policy"),
    ] {
        until(child, async || has_parent(child, parent)).await;
    }
}
