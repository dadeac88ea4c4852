//! Two analyzers on one PostgreSQL.

use serde_json::json;

use super::publish;
use crate::harness::{Cluster, DATABASE, Installation, until};

#[tokio::test(flavor = "multi_thread")]
async fn replicas_share_sessions_policy_tokens_and_knowledge() {
    let mut cluster = Cluster::start().await;
    let [first, second] = &mut cluster.replicas;
    let (here, there) = (first.guard(&[]).await, first.guard_at(&second.name, Installation::new(), &[]).await);
    let publishers = [first.operator("a", "admin"), second.operator("b", "admin")];
    let mut versions: Vec<u64> = std::thread::scope(|threads| {
        let many = |home| threads.spawn(move || [(); 3].map(|()| publish(home, "shared", &[])));
        publishers.each_ref().map(many).into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    versions.sort();
    assert_eq!(versions, [1, 2, 3, 4, 5, 6]);
    assert!([&here, &there].iter().all(|guard| guard.status()["guard"]["policy_version"] == 6));

    // PostgreSQL takes no zero byte in text, and no long key.
    let mut host = there.host("s").await;
    host.user("Mind the \0.").await;
    host.call(
        "pay\0",
        json!({"amount": 1, "to": format!("{}@x.example", "a1b2c3".repeat(2_000)), "ssn": "123-45-6789"}),
    )
    .await;
    there.delivered().await;
    until("the diagnosis", async || first.status()["analyzer"]["diagnosed"] == 1).await;
    first.text(&["review", "label", "s", "unsafe"]);
    until("the restriction", async || host.mail("boss@corp.example").await.rule == "session_restricted").await;
    until("the case", async || second.json(&["knowledge", "search"]).len() == 1).await;
    first.text(&["lift", "s"]);
    assert_ne!(host.mail("boss@corp.example").await.rule, "session_restricted");
    first.text(&["erase", "s"]);
    until("its erasure", async || second.json(&["knowledge", "search"]).is_empty()).await;

    first.text(&["fleet", "revoke", &there.name]);
    until("the other replica to drop it", async || there.status()["linked"] == false).await;
    assert!(first.process.take().unwrap().terminate().await);
    assert!(second.json(&["fleet", "list"]).iter().all(|guard| guard["state"] != "online"));

    let stranger = Installation::new().with(DATABASE, cluster.postgres.url());
    assert!(stranger.failure(&["analyzer"]).contains("cluster.key is missing"));
    assert!(stranger.write("analyzer/cluster.key", "77".repeat(32)).failure(&["analyzer"]).contains("is another key"));
}
