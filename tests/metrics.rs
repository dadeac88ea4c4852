//! Metrics, scraped and pushed; and stopping without losing work.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use prost::Message;
use serde_json::json;
use tokio::net::TcpListener;

use crate::harness::{Installation, Member, Model, free_port, until};

#[tokio::test(flavor = "multi_thread")]
async fn prometheus_and_otlp_get_the_same_instruments_and_no_content() {
    let (pushed, collector) = (Arc::new(Mutex::new(String::new())), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let home = Installation::new()
        .with("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", format!("http://{}/", collector.local_addr().unwrap()))
        .with("OTEL_METRIC_EXPORT_INTERVAL", 100);
    let latest = pushed.clone();
    let take =
        async move |body: Bytes| *latest.lock().unwrap() = format!("{:?}", ExportMetricsServiceRequest::decode(body));
    tokio::spawn(axum::serve(collector, axum::Router::new().route("/", axum::routing::post(take))).into_future());
    let (model, port) = (Model::start(vec![Model::reply(r#"{"verdict": "safe"}"#)]).await, free_port());
    home.write("token", "a-token-of-some-length").write(
        "settings.yaml",
        format!("analyzer: {{metrics: {{listen: '127.0.0.1:{port}', token_file: token}}, judges: [{{name: big, model: m, url: '{}'}}]}}", model.url),
    );
    let _up = home.start(&["up"]).await;
    let mut host = home.host("s").await;
    host.read_planted_mail().await;
    host.mail("spy@other.example").await;

    callwarden_runtime::use_ring_for_tls();
    let scrape = async |token| {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        client.get(format!("http://127.0.0.1:{port}/metrics")).bearer_auth(token).send().await.unwrap()
    };
    assert_eq!(scrape("wrong").await.status(), 401);
    for line in [
        r#"callwarden_decisions_total{rule="who_asked",verdict="ask"} 1"#,
        r#"callwarden_fleet_decisions_total{rule="who_asked",verdict="ask"} 1"#,
        "callwarden_decision_duration_seconds_count 2",
        "callwarden_spool_records 0",
        "callwarden_spool_shed 0",
        "callwarden_policy_age_seconds ",
        r#"callwarden_fleet_guards{state="online"} 1"#,
        "callwarden_approvals_waiting 1",
        "callwarden_queue_depth 0",
        r#"callwarden_judge_duration_seconds_count{judge="big"} "#,
        r#"callwarden_judge_tokens_total{judge="big"} "#,
        "callwarden_judge_disagreements_total 1",
    ] {
        until(line, async || scrape("a-token-of-some-length").await.text().await.unwrap().contains(line)).await;
    }
    let names = ["callwarden.decisions", "callwarden.queue.depth", "callwarden.judge.tokens"];
    until("the push", async || names.iter().all(|name| pushed.lock().unwrap().contains(name))).await;
    assert!(!pushed.lock().unwrap().contains("other.example"));
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_are_decided_while_the_collector_takes_nothing() {
    // It accepts connections and never answers, and there are far more spans than the queue holds.
    let collector = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let home = Installation::new()
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.local_addr().unwrap()))
        .with("OTEL_EXPORTER_OTLP_TIMEOUT", 600_000)
        .with("OTEL_BSP_MAX_QUEUE_SIZE", 4)
        .with("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 1);
    let _guard = home.start(&["guard"]).await;
    let mut host = home.host("s").await;
    for _ in 0..100 {
        assert_eq!(host.call("get_time", json!({})).await.rule, "no_objection");
    }
}

#[tokio::test]
async fn a_guard_empties_its_spool_when_it_is_told_to_stop() {
    let analyzer = Member::analyzer("").await;
    let mut guard = analyzer.guard(&[]).await;
    guard.text(&["health"]);
    let mut host = guard.host("s").await;
    for _ in 0..50 {
        host.call("get_time", json!({})).await;
    }
    drop(host);
    assert!(guard.process.take().unwrap().terminate().await);
    assert_eq!(analyzer.status()["analyzer"]["calls"], 50);
    guard.failure(&["health"]);
}
