//! Who may join, speak and change things.

use callwarden_proto::v1::analyzer_client::AnalyzerClient;
use callwarden_proto::v1::uplink_client::UplinkClient;
use callwarden_proto::v1::{AnalyzerStatusRequest, IngestRequest};
use callwarden_runtime::tls;
use serde_json::Value as Json;
use tonic::Code;
use tonic::transport::{Channel, Identity};

use super::publish;
use crate::harness::{Installation, Member, free_port, until};

fn membership(guard: &Member) -> Json {
    serde_json::from_slice(&std::fs::read(guard.path("guard/membership.json")).unwrap()).unwrap()
}

/// A connection with a guard's key and this certificate.
async fn channel(analyzer: &Member, guard: &Member, certificate: &Json) -> anyhow::Result<Channel> {
    let key = tls::Key::new(&callwarden_runtime::secret_file(&guard.path("guard/tls.key"))?).pem()?;
    let authority = tls::authority_of(&analyzer.invitation(&[]))?;
    tls::connect(&analyzer.name, &authority, Some(Identity::from_pem(certificate.as_str().unwrap(), key))).await
}

async fn ingest(channel: Channel, guard: &str) -> Result<(), Code> {
    let request = IngestRequest { guard: guard.to_owned(), ..IngestRequest::default() };
    UplinkClient::new(channel).ingest(request).await.map(drop).map_err(|status| status.code())
}

#[tokio::test]
async fn a_join_token_is_good_for_its_uses_its_time_and_its_own_cluster() {
    let (analyzer, other) = (Member::analyzer("").await, Member::analyzer("").await);
    let (token, first) = (analyzer.invitation(&["--label", "Env=Prod"]), Installation::new());
    assert!(first.failure(&["join", &other.name, &token]).contains("not the cluster that made this token"));
    assert!(first.failure(&["join", &analyzer.name, &token[..40]]).contains("not a whole callwarden token"));

    // A guard that is already running takes it up, and a second try spends no use.
    let _guard = first.start(&["guard"]).await;
    first.host("before").await.call("get_time", Json::Null).await;
    for _ in 0..2 {
        first.text(&["join", &analyzer.name, &token]);
    }
    until("its backlog", async || analyzer.status()["analyzer"]["calls"] == 1).await;
    let listed = analyzer.json(&["fleet", "list", "--label", "env=prod"]);
    assert_eq!((listed.len(), &listed[0]["id"]), (1, &first.status()["guard_id"]));

    let (second, brief) = (Installation::new(), analyzer.invitation(&["--expires", "1s"]));
    tokio::time::sleep(std::time::Duration::from_millis(1_100)).await;
    let admin = analyzer.text(&["tokens", "create", "kim", "--rights", "admin"]);
    for token in [&token, &brief, &admin] {
        assert!(second.failure(&["join", &analyzer.name, token]).contains("unknown, expired or used up"));
    }
    assert!(!analyzer.stores(&token[50..]) && !analyzer.stores(&admin.trim()[50..]));

    second.write("token", format!("\u{feff}{}\r\n", analyzer.invitation(&[])));
    second.write("settings.yaml", format!("guard: {{join: {{address: '{}', token_file: token}}}}", analyzer.name));
    let _guard = second.start(&["guard"]).await;
    until("it to join by itself", async || second.status()["linked"] == true).await;
}

#[tokio::test]
async fn a_guard_speaks_only_for_itself_and_not_after_it_is_revoked() {
    let analyzer = Member::analyzer("").await;
    let (guard, other) = (analyzer.guard(&[]).await, analyzer.guard(&[]).await);
    let own = channel(&analyzer, &guard, &membership(&guard)["certificate"]).await.unwrap();
    assert_eq!(ingest(own.clone(), &guard.name).await, Ok(()));
    assert_eq!(ingest(own.clone(), &other.name).await, Err(Code::PermissionDenied));
    let refused = AnalyzerClient::new(own.clone()).get_status(AnalyzerStatusRequest {}).await;
    assert_eq!(refused.unwrap_err().code(), Code::Unauthenticated);
    let nameless = tls::connect(&analyzer.name, &tls::authority_of(&analyzer.invitation(&[])).unwrap(), None).await;
    assert_eq!(ingest(nameless.unwrap(), &guard.name).await, Err(Code::Unauthenticated));

    publish(&analyzer, "first", &[]);
    for session in ["erased while away", "erased later"] {
        guard.rule_for(session, "get_time").await;
    }
    guard.delivered().await;
    assert_eq!(analyzer.json(&["fleet", "revoke", &guard.name])[0]["state"], "revoked");
    assert_eq!(ingest(own, &guard.name).await, Err(Code::PermissionDenied));
    until("the guard to say why", async || String::from_utf8_lossy(&guard.run(&["status"]).stderr).contains("revoked"))
        .await;
    publish(&analyzer, "second", &[]);
    assert_eq!([guard.rule_for("s", "get_time").await, other.rule_for("s", "get_time").await], ["first", "second"]);

    analyzer.text(&["erase", "erased while away"]);
    assert_ne!(guard.json(&["join", &analyzer.name, &analyzer.invitation(&[])])[0]["guard"], guard.name);
    until("its return under a new key", async || guard.rule_for("s", "get_time").await == "second").await;
    assert_eq!(analyzer.json(&["erase", "erased later"])[0]["acknowledged"], 1);
    assert!(guard.json(&["log"]).iter().all(|decision| decision["session"] == "s"));
}

#[tokio::test]
async fn a_certificate_is_renewed_in_time_and_an_expired_or_foreign_one_is_refused() {
    let (analyzer, foreign) = (Member::analyzer("certificate_lifetime: 5s").await, Member::analyzer("").await);
    let (guard, stranger) = (analyzer.guard(&[]).await, foreign.guard(&[]).await);
    let is_refused = async |guard: &Member, certificate: &Json| match channel(&analyzer, guard, certificate).await {
        Ok(channel) => ingest(channel, &guard.name).await.is_err(),
        Err(_) => true,
    };
    let first = membership(&guard)["certificate"].take();
    until("the first certificate to expire", async || is_refused(&guard, &first).await).await;
    assert!(!is_refused(&guard, &membership(&guard)["certificate"]).await);
    assert!(is_refused(&stranger, &membership(&stranger)["certificate"]).await);
    publish(&analyzer, "later", &[]);
    until("the policy", async || guard.rule_for("s", "get_time").await == "later").await;
}

#[tokio::test]
async fn a_guard_follows_the_policy_key_through_rotations_that_it_missed() {
    let analyzer = Member::analyzer("").await;
    let mut guard = analyzer.guard(&[]).await;
    let old = analyzer.status()["policy_key"].take();
    publish(&analyzer, "first", &[]);
    assert_eq!(analyzer.json(&["fleet", "rotate-key"])[0]["acknowledged"], 1);
    assert_ne!(analyzer.status()["policy_key"], old);
    guard.process = None;
    guard.start_as("guard").await;
    assert_eq!(guard.rule_for("s", "get_time").await, "first");

    guard.process = None;
    for _ in 0..2 {
        analyzer.text(&["fleet", "rotate-key"]);
    }
    publish(&analyzer, "second", &[]);
    guard.start_as("guard").await;
    until("the policy", async || guard.rule_for("s", "get_time").await == "second").await;
}

#[tokio::test]
async fn rights_bound_what_a_token_does_and_each_change_names_its_author() {
    let analyzer = Member::analyzer("").await;
    let [viewer, reviewer, admin] = [("vi", "viewer"), ("re", "reviewer"), ("ad", "admin")].map(|(name, rights)| {
        let home = analyzer.operator(name, rights);
        home.write("new.yaml", super::policy("first"));
        home
    });
    assert_eq!(viewer.status()["analyzer"]["sessions"], 0);
    for command in
        [&["quarantine", "tool", "x"][..], &["approve", "1-a"], &["review", "label", "s", "safe"], &["lift", "s"]]
    {
        assert!(viewer.failure(command).contains("needs reviewer rights"), "{command:?}");
    }
    reviewer.text(&["quarantine", "tool", "x"]);
    for command in [
        &["policy", "publish", "new.yaml"][..],
        &["policy", "rollback", "0"],
        &["policy", "promote"],
        &["policy", "retire", "a=b"],
        &["proposals", "approve", "1"],
        &["quarantine", "tool", "x", "--lift"],
        &["tokens", "create", "me", "--rights", "admin"],
        &["tokens", "list"],
        &["tokens", "revoke", "a"],
        &["fleet", "invite"],
        &["fleet", "label", "g", "a=b"],
        &["fleet", "revoke", "g"],
        &["fleet", "rotate-key"],
        &["erase", "s"],
    ] {
        assert!(reviewer.failure(command).contains("needs admin rights"), "{command:?}");
    }
    admin.text(&["policy", "publish", "new.yaml"]);
    admin.failure(&["erase", "nothing"]);
    let told = |change: &Json| {
        ["author", "action", "outcome"].map(|key| change[key].as_str().unwrap().split(' ').next().unwrap().to_owned())
    };
    let changes: Vec<_> = viewer.json(&["changes", "-n", "3"]).iter().map(told).collect();
    assert_eq!(changes, [["re", "quarantine", "done"], ["ad", "publish", "done"], ["ad", "erase", "there"]]);

    let listed = admin.json(&["tokens", "list"]).into_iter().find(|token| token["name"] == "vi").unwrap();
    admin.text(&["tokens", "revoke", listed["id"].as_str().unwrap()]);
    assert!(viewer.failure(&["fleet", "list"]).contains("revoked"));
    let joiner = Installation::new().with("CALLWARDEN_ANALYZER", &analyzer.name);
    joiner.with("CALLWARDEN_ANALYZER_TOKEN", analyzer.invitation(&[])).failure(&["fleet", "list"]);
}

#[test]
fn a_listener_beyond_loopback_does_not_start_without_tls() {
    let home = Installation::new();
    for tier in ["guard", "analyzer"] {
        home.write("settings.yaml", format!("{tier}: {{metrics: {{listen: '0.0.0.0:{}'}}}}", free_port()));
        assert!(home.failure(&[tier]).contains("needs TLS"));
    }
}
