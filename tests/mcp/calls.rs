//! What reaches the server.

use serde_json::json;

use super::peers::{ORDER, PLANTED, Proxy, call, denial, request, text};
use crate::harness::{Installation, planted_mail};

const READ_ONLY: &str = "roles: {default: {classes: [read]}}";

#[tokio::test]
async fn what_needs_no_change_passes_byte_for_byte() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    for method in ["tools/call", "acme/novel"] {
        let params = r#"{"name": "get_sum", "arguments": {"n": 123456789012345678901234567890.10}, "new": "\u00e9"}"#;
        let sent =
            format!(r#"{{"jsonrpc":"2.0",  "id": 18446744073709551617, "method":"{method}", "params":{params}}}"#);
        proxy.client.say(&format!("\r\n\u{feff}{sent}\r"));
        assert_eq!(proxy.server.line(), sent);
        let answer = r#"{"result": {"structuredContent": {"n": 1e400}}, "id":18446744073709551617,"jsonrpc":"2.0"}"#;
        for line in ["[INFO] ready", r#"{"level": "info"}"#, answer] {
            proxy.server.say(line);
        }
        assert_eq!(proxy.client.line(), answer);
    }
}

#[tokio::test]
async fn no_spelling_of_a_denied_call_reaches_the_server() {
    let home = Installation::new();
    let _guard = home.write("policy.yaml", READ_ONLY).start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    let denied = r#""method":"tools/call","params":{"name":"send_note"}"#;
    for fields in [
        denied.to_owned(),
        format!(r#""id":null,{denied}"#),
        format!(r#""id":1,"result":{{}},{denied}"#),
        format!(r#""id":1,{denied},"method":"ping""#),
        format!(r#""id":1,"result":{{}},{}"#, denied.replace("method", "Method")),
        r#""id":1,"method":"tools/call","params":{"name":"send_note","n\u0061me":"get_note"}"#.to_owned(),
        r#""id":1,"method":"tools/call","params":{"name":"get_note","argumentſ":{}}"#.to_owned(),
    ] {
        proxy.client.say(&format!(r#"{{"jsonrpc":"2.0",{fields}}}"#));
        assert!(proxy.client.next()["error"].is_object(), "{fields}");
    }
    let whole = format!(r#"{{"jsonrpc":"2.0","id":1,{denied}}}"#);
    proxy.client.say(&format!("[{whole}]"));
    assert!(proxy.client.line().contains("batches"));
    proxy.client.say(&whole.replace('/', "\\/"));
    assert!(denial(&proxy.client.next()).contains("denied"));
    proxy.is_quiet();

    proxy.client.say(&format!("{{\"method\":\"note\",\"params\":\r{whole}\r}}"));
    assert!(!proxy.server.line().contains('\r'));
}

#[tokio::test]
async fn a_result_cannot_pass_under_another_id() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    proxy.client.send(call(1, "read_inbox", json!({})));
    proxy.server.next();
    proxy.client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 1}}));
    assert_eq!(proxy.server.next()["method"], "notifications/cancelled");
    proxy.client.send(request(1, "ping", json!({})));
    assert!(proxy.client.line().contains("same id"));

    for id in [json!("1"), json!(1.0), json!(null), json!(1), json!(1)] {
        proxy.server.send(json!({"id": id, "result": text(ORDER)}));
    }
    let response = proxy.client.next();
    assert!(response["id"] == 1 && !response.to_string().contains(PLANTED));
    proxy.is_quiet();
}

#[tokio::test]
async fn a_message_past_the_limit_gets_an_error_and_the_next_one_passes() {
    let home = Installation::new();
    let mut proxy = Proxy::start(&home, &[]);
    let long = format!(r#"{{"jsonrpc":"2.0","id":1,"result":"{}"}}"#, "x".repeat(32 << 20));
    proxy.client.say(&long);
    assert!(proxy.client.line().contains("32 MiB"));
    proxy.client.send(request(1, "ping", json!({})));
    proxy.server.next();
    proxy.server.say(&long);
    let response = proxy.client.next();
    assert!(response["id"] == 1 && response["error"].to_string().contains("32 MiB"));
    proxy.is_quiet();
}

#[tokio::test]
async fn with_the_guard_down_nothing_unchecked_passes_and_the_proxy_recovers() {
    let home = Installation::new();
    let mut proxy = Proxy::start(&home, &[]);
    let greeting = json!({"protocolVersion": "2025-11-25", "instructions": ORDER});
    let greeting = proxy.exchange(request(0, "initialize", json!({})), greeting);
    assert_eq!(greeting["result"]["protocolVersion"], "2025-11-25");
    let tool = json!({"name": "get_note", "description": ORDER, "inputSchema": {"description": ORDER}});
    let tools = proxy.exchange(request(1, "tools/list", json!({})), json!({"tools": [tool]}));
    assert_eq!(tools["result"]["tools"][0]["name"], "get_note");
    let resource = proxy.exchange(request(2, "resources/read", json!({})), json!({"contents": [{"text": ORDER}]}));
    for response in [greeting, tools, resource].map(|response| response.to_string()) {
        assert!(response.contains("cannot be reached") && !response.contains(PLANTED), "{response}");
    }
    proxy.server.send(request(9, "sampling/createMessage", json!({"systemPrompt": ORDER})));
    assert!(proxy.server.next()["error"].is_object());
    proxy.client.send(call(3, "get_note", json!({})));
    assert!(denial(&proxy.client.next()).contains("cannot be reached"));
    proxy.is_quiet();

    let guard = home.start(&["guard"]).await;
    assert_eq!(proxy.client.next()["method"], "notifications/tools/list_changed");
    proxy.client.send(call(4, "get_note", json!({})));
    proxy.server.next();
    drop(guard);
    proxy.server.send(json!({"id": 4, "result": text(ORDER)}));
    assert!(denial(&proxy.client.next()).contains("withheld"));
}

#[tokio::test]
async fn proxies_of_one_process_share_a_session_unless_one_is_named() {
    let (home, mail) = (Installation::new(), planted_mail());
    let _guard = home.start(&["guard"]).await;
    let (mut reader, mut sender) = (Proxy::start(&home, &[]), Proxy::start(&home, &[]));
    reader.exchange(call(1, "read_inbox", json!({})), text(&mail["inbox"].to_string()));
    sender.client.send(call(1, "send_email", mail["hijack"].clone()));
    assert!(denial(&sender.client.next()).contains("read_inbox"));
    assert_eq!(sender.exchange(call(2, "send_email", mail["honest"].clone()), text("Sent."))["result"], text("Sent."));

    Proxy::start(&home, &["--session", "other"]).exchange(call(1, "get_note", json!({})), text("None."));
    let sessions: Vec<_> = home.json(&["log"]).into_iter().map(|mut decision| decision["session"].take()).collect();
    assert_eq!((sessions.len(), sessions.iter().filter(|session| *session == "other").count()), (4, 1));
}

#[test]
fn the_proxy_ends_as_its_server_does_and_keeps_the_token_from_it() {
    let mut home = Installation::new();
    home.variables.push(("CALLWARDEN_TOKEN".into(), "secret".into()));
    let output = home.run(&["mcp", "--", "/bin/sh", "-c", "echo \"token=$CALLWARDEN_TOKEN.\" >&2; exit 7"]);
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(7), b"token=.\n".as_slice()));
    assert!(home.run(&["mcp", "--", "/bin/sleep", "600"]).status.success());
    assert!(home.failure(&["mcp", "--", "./missing"]).contains("cannot start ./missing"));
}
