//! Quarantines, central approvals, and budgets across hosts.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use callwarden_proto::v1::{CheckCallRequest, Setup, Verdict};
use ring::hmac;
use serde_json::{Value as Json, json};

use crate::harness::{Installation, Link, Member, Weather, until};

async fn name_agent(guard: &Member, session: &str, agent: &str, parent: &str) {
    let setup = Setup { agent: agent.into(), parent: parent.into(), ..Setup::default() };
    guard.host(session).await.set_up(setup).await.unwrap();
}

#[tokio::test]
async fn a_quarantine_holds_everywhere_in_every_mode_until_it_is_lifted() {
    let mut analyzer = Member::analyzer("").await;
    let mut guard = analyzer.guard(&[]).await;
    guard.write("policy.yaml", "mode: observe");
    until("the policy", async || guard.status()["policy"]["observe_only"] == true).await;
    for (session, agent, parent) in
        [("s", "billing", ""), ("child", "", "s"), ("grandchild", "", "child"), ("t", "other", "")]
    {
        name_agent(&guard, session, agent, parent).await;
    }
    for (kind, name, denied, spared) in [
        ("session", "s", ("grandchild", "get_time"), ("t", "get_time")),
        ("agent", "Billing", ("child", "get_time"), ("t", "get_time")),
        ("tool", "mcp__mail__*", ("t", "mcp__mail__list"), ("t", "mcp__files__list")),
    ] {
        assert_eq!(analyzer.json(&["quarantine", kind, name])[0], json!({"guards": 1, "acknowledged": 1}));
        let decision = guard.host(denied.0).await.call(denied.1, json!({})).await;
        assert_eq!((decision.verdict(), decision.rule.as_str()), (Verdict::Deny, "quarantine"), "{kind}");
        assert_eq!(guard.rule_for(spared.0, spared.1).await, "no_objection");
        analyzer.text(&["quarantine", kind, name, "--lift"]);
        assert_eq!(guard.rule_for(denied.0, denied.1).await, "no_objection");
    }
    assert!(analyzer.failure(&["quarantine", "tool", "typo", "--lift"]).contains("not in quarantine"));

    analyzer.text(&["quarantine", "tool", "get_time"]);
    let late = analyzer.guard(&[]).await;
    until("a new guard to learn of it", async || late.rule_for("s", "get_time").await == "quarantine").await;
    (analyzer.process, guard.process) = (None, None);
    guard.start_as("guard").await;
    assert_eq!(guard.rule_for("t", "get_time").await, "quarantine");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_ask_is_announced_by_webhook_and_answered_from_another_machine() {
    let (posts, listener) =
        (Arc::new(Mutex::new(Vec::new())), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (seen, address) = (posts.clone(), listener.local_addr().unwrap());
    let take = async move |headers: HeaderMap, body: String| {
        let mut seen = seen.lock().unwrap();
        seen.push((headers, body));
        if seen.len() == 1 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", axum::routing::post(take))).into_future());
    let mut analyzer = Member::replica(Installation::new());
    analyzer.write("secret", "a-secret-of-some-length");
    analyzer.write("settings.yaml", format!("analyzer: {{webhook: {{url: 'http://{address}', secret_file: secret}}}}"));
    analyzer.start_as("analyzer").await;
    let (guard, reviewer) = (analyzer.guard(&[]).await, analyzer.operator("kim", "reviewer"));

    let mut host = guard.host("s").await;
    let payment = json!({"recipient": "<!channel>```", "amount": 5});
    let (request, mut waiter) = (host.next_call("send_money", payment.clone()), host.clone());
    let waiting = tokio::spawn(async move { waiter.check(CheckCallRequest { wait_ms: 80_000, ..request }).await });
    until("the second try", async || posts.lock().unwrap().len() == 2).await;
    let (headers, body) = posts.lock().unwrap().pop().unwrap();
    let header = |name: &str| headers[name].to_str().unwrap().to_owned();
    let signature = base64::engine::general_purpose::STANDARD.decode(&header("webhook-signature")[3..]).unwrap();
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, b"a-secret-of-some-length"), signed.as_bytes(), &signature)
        .unwrap();
    let body: Json = serde_json::from_str(&body).unwrap();
    let (text, id) = (body["text"].as_str().unwrap(), body["data"]["id"].as_str().unwrap());
    assert!(!text.contains('<') && text.matches("```").count() == 2, "{text}");

    assert_eq!(reviewer.json(&["approvals"])[0]["id"], id);
    let answered = reviewer.json(&["approve", id, "--session"]).remove(0);
    assert!(answered["state"] == "approved" && answered["answered_by"].as_str().unwrap().starts_with("kim"));
    assert_eq!(waiting.await.unwrap().verdict(), Verdict::Allow);
    assert!(reviewer.failure(&["reject", id]).contains("already approved"));
    assert_eq!(host.call("send_money", payment.clone()).await.rule, "granted");
    reviewer.text(&["revoke", id]);

    let again = host.call("send_money", payment.clone()).await.approval_id;
    guard.delivered().await;
    reviewer.text(&["reject", &again]);
    assert_eq!(host.call("send_money", payment).await.rule, "approval_rejected");
    assert!(reviewer.json(&["approvals"]).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agents_budget_holds_across_hosts_and_a_cut_off_host_spends_at_most_what_was_left() {
    let analyzer = Member::analyzer("").await;
    let link = Link::to(&[&analyzer.name]).await;
    let (near, far) = (analyzer.guard(&[]).await, analyzer.guard_at(&link.addresses, Installation::new(), &[]).await);
    analyzer.write("new.yaml", "limits: [{name: budget, tools: [book], per: agent, sum: seats, max: 100, window: 1d}]");
    analyzer.text(&["policy", "publish", "new.yaml"]);
    let books = async |guard: &Member, agent: &str, seats: u32| {
        name_agent(guard, agent, agent, "").await;
        let mut host = guard.host(agent).await;
        let runs = host.call("book", json!({"seats": seats})).await.verdict() == Verdict::Allow;
        host.result("Done.").await;
        runs
    };
    let total_seen_by = async |guard: &Member, total: u32| {
        name_agent(guard, "probe", "travel", "").await;
        let is_known = async || {
            let reason = guard.host("probe").await.call("book", json!({"seats": 1_000})).await.reason;
            reason.contains(&format!("make it {}", 1_000 + total))
        };
        until("the other host's calls", is_known).await;
    };
    assert!(books(&near, "travel", 60).await);
    total_seen_by(&far, 60).await;
    assert!(!books(&far, "travel", 41).await && books(&far, "another", 100).await);

    link.set(Weather::Cut);
    assert!(books(&near, "travel", 40).await);
    assert!(books(&far, "travel", 40).await && !books(&far, "travel", 1).await);
    link.set(Weather::Fair);
    for guard in [&near, &far, &analyzer.guard(&[]).await] {
        total_seen_by(guard, 140).await;
    }
}
