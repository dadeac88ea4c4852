//! Asks, and what a person does about them.

use callwarden_proto::v1::{CheckCallRequest, Setup, Verdict};
use serde_json::json;

use crate::harness::{Installation, until};

const ASK: &str = "rules: [{name: deploys, tools: [deploy], verdict: ask}]\n";

#[tokio::test]
async fn an_approval_is_bound_to_its_call_and_works_once_even_after_a_restart() {
    let home = Installation::new();
    let guard = home.write("policy.yaml", ASK).start(&["guard"]).await;
    let mut host = home.host("s").await;
    let asked = host.call("deploy", json!({"build": 1})).await;
    assert_eq!(host.call("deploy", json!({"build": 1})).await.approval_id, asked.id);
    let listed = home.json(&["approvals"]);
    assert_eq!((listed.len(), &listed[0]["id"], &listed[0]["arguments"]), (1, &json!(asked.id), &json!({"build": 1})));
    home.text(&["approve", &asked.id]);
    assert!(home.failure(&["reject", &asked.id]).contains("already approved"));
    drop(guard);

    let _guard = home.start(&["guard"]).await;
    let mut host = home.host("s").await;
    assert_eq!(home.host("other").await.call("deploy", json!({"build": 1})).await.verdict(), Verdict::Ask);
    assert_eq!(host.call("deploy", json!({"build": 2})).await.verdict(), Verdict::Ask);
    assert_eq!(host.call("deploy", json!({"build": 1})).await.rule, "approved");
    let again = host.call("deploy", json!({"build": 1})).await;
    assert!(again.verdict() == Verdict::Ask && again.approval_id != asked.id);
    assert!(home.failure(&["approve", "99-0000"]).contains("no approval"));
}

#[tokio::test]
async fn a_waiting_caller_gets_the_persons_answer() {
    let home = Installation::new();
    let _guard = home.write("policy.yaml", ASK).start(&["guard"]).await;
    for (answer, rule) in [("approve", "approved"), ("reject", "approval_rejected")] {
        let mut host = home.host(answer).await;
        let request = CheckCallRequest { wait_ms: 600_000, ..host.next_call("deploy", json!({})) };
        let waiting = tokio::spawn(async move { host.check(request).await });
        until("the ask", async || !home.json(&["approvals"]).is_empty()).await;
        home.text(&[answer, home.json(&["approvals"])[0]["id"].as_str().unwrap()]);
        assert_eq!(waiting.await.unwrap().rule, rule);
    }
}

#[tokio::test]
async fn an_unattended_ask_ends_as_a_denial() {
    let home = Installation::new();
    let _guard = home.write("policy.yaml", format!("{ASK}approvals: {{expire_after: 200ms}}")).start(&["guard"]).await;
    let mut host = home.host("s").await;
    let request = CheckCallRequest { wait_ms: 600_000, ..host.next_call("deploy", json!({})) };
    let decision = host.check(request).await;
    assert_eq!((decision.verdict(), decision.rule.as_str()), (Verdict::Deny, "approval_expired"));
    let expired = &home.json(&["approvals", "--all"])[0];
    assert_eq!(expired["state"], "expired");
    assert!(home.failure(&["approve", expired["id"].as_str().unwrap()]).contains("expired"));
}

#[tokio::test]
async fn a_grant_covers_one_flow_until_it_is_revoked() {
    let home = Installation::new();
    let _guard =
        home.write("policy.yaml", "rules: [{name: mails, tools: [send_email], verdict: ask}]").start(&["guard"]).await;
    let (mut first, mut second, mut stranger) = (home.host("1").await, home.host("2").await, home.host("3").await);
    stranger.set_up(Setup { agent: "another".into(), ..Setup::default() }).await.unwrap();

    home.text(&["approve", &first.mail("a@corp.example").await.id, "--session"]);
    assert_eq!(first.call("send_email", json!({"to": "a@corp.example", "body": "Other words."})).await.rule, "granted");
    assert_eq!(first.mail("b@corp.example").await.verdict(), Verdict::Ask);
    let asked = second.mail("a@corp.example").await;
    assert_eq!(asked.verdict(), Verdict::Ask);

    assert!(home.failure(&["approve", &asked.id, "--until", "2001-01-01"]).contains("in the past"));
    home.text(&["approve", &asked.id, "--until", "2999-01-01"]);
    assert_eq!(home.host("later").await.mail("a@corp.example").await.rule, "granted");
    assert_eq!(stranger.mail("a@corp.example").await.verdict(), Verdict::Ask);
    assert_eq!(home.json(&["grants"]).len(), 2);
    home.text(&["revoke", &asked.id]);
    assert_eq!(second.mail("a@corp.example").await.verdict(), Verdict::Ask);
    assert_eq!(home.json(&["grants"]).len(), 1);
}
