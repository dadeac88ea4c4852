//! Calls that wait for a person, or for input.

use serde_json::{Value as Json, json};

use super::peers::{Proxy, call, denial, text};
use crate::harness::{Installation, until};

fn payment(id: u32) -> Json {
    call(id, "send_money", json!({"recipient": "kim", "amount": 5, "note": "4111 1111 1111 1111"}))
}

/// The payment in the modern era, from a client that can ask its user.
fn modern(id: u32, state: &Json, responses: Json) -> Json {
    let mut request = payment(id);
    request["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    if !state.is_null() {
        (request["params"]["requestState"], request["params"]["inputResponses"]) = (state.clone(), responses);
    }
    request
}

fn yes() -> Json {
    json!({"action": "accept", "content": {"allow": true}})
}

async fn approval(home: &Installation) -> String {
    until("an approval", async || !home.json(&["approvals"]).is_empty()).await;
    home.json(&["approvals"])[0]["id"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_client_that_cannot_ask_is_told_the_approval() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    proxy.greet(json!({"elicitation": {"url": {}}}));
    proxy.client.send(payment(1));
    let id = approval(&home).await;
    assert!(denial(&proxy.client.next()).contains(&format!("callwarden approve {id}")));
    home.text(&["approve", &id]);
    assert_eq!(proxy.exchange(payment(2), text("Paid."))["result"], text("Paid."));
}

#[tokio::test]
async fn a_waiting_call_holds_up_nothing_and_runs_once_approved_unless_cancelled() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &["--wait", "5m"]);
    proxy.client.send(payment(1));
    let id = approval(&home).await;
    proxy.server.send(json!({"id": 1, "result": text("Too early.")}));
    proxy.is_quiet();
    home.text(&["approve", &id]);
    assert_eq!(proxy.server.next()["id"], 1);

    proxy.client.send(call(2, "send_money", json!({"recipient": "lee", "amount": 7})));
    let id = approval(&home).await;
    proxy.client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
    proxy.is_quiet();
    home.text(&["approve", &id]);
    proxy.is_quiet();
}

#[tokio::test]
async fn only_a_clear_yes_runs_the_call_and_only_an_answer_closes_the_approval() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    proxy.greet(json!({"elicitation": {}}));
    for (reply, waiting) in [
        (json!({"action": "cancel"}), 1),
        (json!({"action": "accept", "content": {}}), 1),
        (json!({"action": "decline"}), 0),
        (json!({"action": "accept", "content": {"allow": false}}), 0),
    ] {
        proxy.client.send(payment(1));
        let question = proxy.client.next();
        assert!(question["params"]["message"].as_str().unwrap().contains("kim"));
        proxy.client.send(json!({"id": question["id"], "result": reply}));
        assert_eq!(denial(&proxy.client.next()).contains("refused"), waiting == 0);
        assert_eq!(home.json(&["approvals"]).len(), waiting);
    }

    proxy.client.send(payment(2));
    let withdrawn = proxy.client.next()["id"].take();
    proxy.client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
    assert_eq!(proxy.client.next()["params"]["requestId"], withdrawn);
    proxy.client.send(json!({"id": withdrawn, "result": yes()}));
    proxy.is_quiet();

    proxy.client.send(payment(3));
    proxy.client.send(json!({"id": proxy.client.next()["id"], "result": yes()}));
    assert_eq!(proxy.server.next()["id"], 3);
}

#[tokio::test]
async fn a_yes_covers_one_call_through_all_of_its_requests() {
    let home = Installation::new();
    home.write(
        "policy.yaml",
        "norms: [{name: no_cards, information: [payment], principle: prohibited, degrade: true}]",
    );
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    let mut asked = |request: Json| {
        proxy.client.send(request);
        let mut result = proxy.client.next()["result"].take();
        assert_eq!(result["inputRequests"]["callwarden"]["method"], "elicitation/create");
        result["requestState"].take()
    };
    let (agreed, state) = (json!({"callwarden": yes()}), asked(modern(1, &Json::Null, Json::Null)));
    asked(modern(2, &json!("callwarden-ask-forged"), agreed.clone()));
    let mut larger = modern(3, &state, agreed.clone());
    larger["params"]["arguments"]["amount"] = 500.into();
    asked(larger);

    proxy.client.send(modern(4, &state, agreed.clone()));
    let first = proxy.server.next()["params"].take();
    assert!(first["requestState"].is_null() && first["inputResponses"].is_null());
    assert!(!first.to_string().contains("4111"));
    proxy.server.send(json!({"id": 4, "result": {"resultType": "input_required", "requestState": "the bank's own"}}));
    let (own, decisions) = (proxy.client.next()["result"]["requestState"].take(), home.json(&["log"]).len());
    proxy.client.send(modern(5, &own, json!({"pin": yes()})));
    let second = proxy.server.next()["params"].take();
    assert_eq!((&second["arguments"], &second["requestState"]), (&first["arguments"], &json!("the bank's own")));
    assert_eq!(home.json(&["log"]).len(), decisions);

    for (id, state) in [(6, state), (7, own)] {
        proxy.client.send(modern(id, &state, agreed.clone()));
        assert_eq!(proxy.client.next()["result"]["resultType"], "input_required");
    }
    // The server's own state was set aside for the question, and comes back after it.
    proxy.client.send(modern(8, &json!("kept"), json!({"pin": yes()})));
    proxy.client.send(modern(9, &proxy.client.next()["result"]["requestState"], agreed));
    let third = proxy.server.next()["params"].take();
    assert_eq!((&third["requestState"], &third["inputResponses"]), (&json!("kept"), &json!({"pin": yes()})));
}
