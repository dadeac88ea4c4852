//! Signed policy: what takes effect, and what must not.

use std::sync::Mutex;

use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::uplink_server::{Uplink, UplinkServer};
use callwarden_proto::v1::{Holding, IngestRequest, IngestResponse, SignedOrder, Verdict};
use callwarden_runtime::socket::{PRIVATE, Socket};
use callwarden_wire::{ALL_GUARDS, Signer};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::harness::{Installation, until};

const NO_CLOCK: &str = "rules: [{name: no_clock, tools: [get_time], verdict: deny}]";

#[tokio::test]
async fn a_published_policy_changes_the_next_decision_and_outlasts_both_tiers() {
    let home = Installation::new();
    let up = home.write("new.yaml", NO_CLOCK).write("bad.yaml", "rulez: []").start(&["up"]).await;
    assert!(home.failure(&["policy", "publish", "bad.yaml"]).contains("did you mean `rules`"));
    assert_eq!(
        home.json(&["policy", "publish", "new.yaml"])[0],
        json!({"version": 1, "canary": false, "guards": 1, "acknowledged": 1, "refused": []})
    );
    let decision = home.host("s").await.call("get_time", json!({})).await;
    assert_eq!((decision.rule.as_str(), decision.policy_version), ("no_clock", 1));
    drop(up);

    // An unsigned local file does not displace it.
    let guard = home.write("policy.yaml", "{}").start(&["guard"]).await;
    assert_eq!(home.host("s").await.call("get_time", json!({})).await.verdict(), Verdict::Deny);
    drop(guard);

    let _analyzer = home.start(&["analyzer"]).await;
    assert_eq!(home.json(&["policy", "publish", "policy.yaml"])[0]["acknowledged"], 0);
    let _guard = home.start(&["guard"]).await;
    until("the guard to catch up", async || home.status()["guard"]["policy_version"] == 2).await;
    assert_eq!(home.host("s").await.call("get_time", json!({})).await.verdict(), Verdict::Allow);
}

type Orders = ReceiverStream<Result<SignedOrder, Status>>;

/// Stands where the analyzer should, and sends whatever the test gives it.
struct Impostor(Mutex<Option<Orders>>, mpsc::Sender<Streaming<Holding>>);

#[tonic::async_trait]
impl Uplink for Impostor {
    type FollowStream = Orders;

    async fn ingest(&self, _: Request<IngestRequest>) -> Result<Response<IngestResponse>, Status> {
        Ok(IngestResponse::default().into())
    }

    async fn follow(&self, request: Request<Streaming<Holding>>) -> Result<Response<Orders>, Status> {
        self.1.send(request.into_inner()).await.unwrap();
        Ok(self.0.lock().unwrap().take().unwrap().into())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_unsigned_altered_older_foreign_or_broken_policy_takes_effect() {
    let (home, signer) = (Installation::new(), Signer::new(&[7; 32]));
    let ((orders, outbox), (reports, mut followers)) = (mpsc::channel(1), mpsc::channel(1));
    let routes = tonic::service::Routes::new(UplinkServer::new(Impostor(Mutex::new(Some(outbox.into())), reports)));
    tokio::spawn(
        Socket::bind(&home.path("far.sock"), PRIVATE)
            .unwrap()
            .serve::<UplinkServer<Impostor>>(routes, Default::default()),
    );
    home.write("settings.yaml", format!("guard: {{analyzer: far.sock, policy_key: '{}'}}", signer.key()));
    let _guard = home.start(&["guard"]).await;
    let mut reports = followers.recv().await.unwrap();
    assert_eq!(reports.message().await.unwrap().unwrap().policy_version, 0);

    let policy = |text: &str| Body::Policy(text.to_owned());
    let open = signer.sign(ALL_GUARDS, 9, policy("{}"));
    for (order, refusal) in [
        (signer.sign(ALL_GUARDS, 5, policy(NO_CLOCK)), ""),
        (SignedOrder { signature: Vec::new(), ..open.clone() }, "not signed"),
        (SignedOrder { order: signer.sign(ALL_GUARDS, 10, policy("{}")).order, ..open }, "not signed"),
        (Signer::new(&[8; 32]).sign(ALL_GUARDS, 9, policy("{}")), "not signed"),
        (signer.sign("another-guard", 9, policy("{}")), "meant for"),
        (signer.sign(ALL_GUARDS, 5, policy("{}")), "already holds 5"),
        (signer.sign(ALL_GUARDS, 4, policy("{}")), "already holds 5"),
        (signer.sign(ALL_GUARDS, 9, policy("rulez: []")), "does not load"),
    ] {
        orders.send(Ok(order)).await.unwrap();
        let report = reports.message().await.unwrap().unwrap();
        assert!(report.policy_version == 5 && report.refusal.contains(refusal), "{refusal}: {report:?}");
        assert_eq!(home.host("s").await.call("get_time", json!({})).await.rule, "no_clock");
    }
}
