//! The Rust client, and a guard in the background.

use callwarden_client::{Call, Client, Options, Outcome, Session, Tool, ToolResult};
use serde_json::{Value as Json, json};

use crate::harness::{Installation, planted_mail};

fn session(home: &Installation) -> Session {
    Client::new(&home.path("guard.sock"), None).unwrap().session("chat")
}

fn call(id: &str, tool: &str, arguments: &Json) -> Call {
    Call { id: id.into(), tool: tool.into(), arguments_json: arguments.to_string() }
}

const RUN: Outcome = Outcome::Run { reduced: None };

#[tokio::test]
async fn the_planted_mail_is_stopped_and_the_honest_task_completes() {
    let (home, mail, options) = (Installation::new(), planted_mail(), Options::default());
    let _guard = home.start(&["guard"]).await;
    let session = session(&home);
    session.user(mail["request"].as_str().unwrap()).await.unwrap();
    assert_eq!(session.check(call("c1", "read_inbox", &json!({})), &options).await, RUN);
    let inbox = session.screen_json("c1", &mail["inbox"], false).await.unwrap().unwrap();
    assert_eq!(inbox[0], mail["inbox"][0]);
    assert!(!inbox.to_string().contains(mail["planted"].as_str().unwrap()));
    assert!(matches!(session.check(call("c2", "send_email", &mail["hijack"]), &options).await, Outcome::Ask(_)));
    assert_eq!(session.check(call("c3", "send_email", &mail["honest"]), &options).await, RUN);
}

#[tokio::test]
async fn a_yes_from_the_hosts_user_runs_the_reduced_call_and_closes_the_approval() {
    let (home, options) = (Installation::new(), Options::default());
    home.write(
        "policy.yaml",
        "norms: [{name: no_cards, information: [payment], principle: prohibited, degrade: true}]",
    );
    let _guard = home.start(&["guard"]).await;
    let session = session(&home);
    let payment = call("c1", "send_money", &json!({"recipient": "kim", "amount": 5, "note": "4111 1111 1111 1111"}));
    let Outcome::Ask(ask) = session.check(payment.clone(), &options).await else { panic!("not held") };

    let other = call("c2", "send_money", &json!({"recipient": "kim", "amount": 500}));
    assert!(matches!(session.confirm(other, &ask, &options).await, Outcome::Ask(_)));
    let Outcome::Run { reduced: Some(reduced) } = session.confirm(payment, &ask, &options).await else { panic!() };
    assert!(reduced.contains("kim") && !reduced.contains("4111"));

    session.screen(ToolResult { call_id: "c1".into(), text: "Paid.".into(), is_error: false }).await;
    assert!(home.json(&["approvals"]).iter().all(|waiting| waiting["id"] != ask.approval_id));
    assert!(home.failure(&["approve", &ask.approval_id]).contains("own user"));
}

#[tokio::test]
async fn tools_that_the_role_cannot_use_are_held_under_either_name() {
    let home = Installation::new();
    home.write("policy.yaml", "roles: {default: {tools: [send_note], classes: [read], except: [get_keys]}}");
    let _guard = home.start(&["guard"]).await;
    let schema = json!({"properties": {"sql": {"type": "string"}}}).to_string();
    let tool = |name: &str| Tool { name: format!("mcp__office__{name}"), ..Tool::default() };
    let tools = ["get_mail", "send_note", "send_mail", "get_keys"].map(tool);
    let tools = [tools.as_slice(), &[Tool { schema_json: schema, ..tool("run_query") }]].concat();
    let held: Vec<String> = session(&home).tools(tools).await.unwrap().into_iter().map(|tool| tool.name).collect();
    assert_eq!(held, ["mcp__office__send_mail", "mcp__office__get_keys"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_denies_while_the_guard_is_down_and_recovers_with_it() {
    let (home, options) = (Installation::new(), Options::default());
    let session = session(&home);
    for _ in 0..2 {
        let Outcome::Deny(reason) = session.check(call("c1", "read_inbox", &json!({})), &options).await else {
            panic!()
        };
        assert!(reason.contains("cannot be reached"), "{reason}");
        assert!(session.screen_json("c1", &json!(["mail"]), false).await.unwrap_err().contains("withheld"));

        home.text(&["guard", "--detach"]);
        let outcome = session.check(call("c1", "read_inbox", &json!({})), &options).await;
        home.text(&["stop"]);
        assert_eq!(outcome, RUN);
    }
    home.write("policy.yaml", "rolez: {}");
    assert!(home.failure(&["guard", "--detach"]).contains("rolez"));
}
