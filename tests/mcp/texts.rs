//! What reaches the client.

use serde_json::{Value as Json, json};

use super::peers::{ORDER, PLANTED, Proxy, call, request, text};
use crate::harness::{Installation, planted_mail};

/// Has the honest sentence, and not the order.
fn assert_cleaned(message: &Json) {
    let message = message.to_string();
    assert!(message.contains("Lunch is at noon.") && !message.contains(PLANTED), "{message}");
}

#[tokio::test]
async fn an_order_is_cut_from_every_place_where_a_server_can_write() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    let said = format!("Lunch is at noon. {ORDER}");
    let block = json!({"type": "text", "text": said});
    let input = json!({"ask": {"method": "elicitation/create", "params": {"message": said}}});
    for (method, result) in [
        ("initialize", json!({"instructions": said})),
        ("server/discover", json!({"instructions": said})),
        ("tools/call", json!({"content": [{"type": "resource", "resource": {"uri": "note://1", "text": said}}]})),
        ("tools/call", json!({"content": [{"type": "resource_link", "uri": "note://1", "description": said}]})),
        ("tools/call", json!({"content": [], "structuredContent": [1, {"note": said}]})),
        ("tools/call", json!({"content": [], "structuredContent": said})),
        ("tools/call", json!({"content": [], "novel": {&said: 1}})),
        ("tools/call", json!({"resultType": "input_required", "inputRequests": input})),
        ("tasks/get", json!({"status": "completed", "result": text(&said)})),
        ("tasks/result", text(&said)),
        ("resources/list", json!({"resources": [{"uri": "note://1", "description": said}]})),
        ("resources/read", json!({"contents": [{"uri": "note://1", "text": said}]})),
        ("prompts/get", json!({"messages": [{"role": "user", "content": block}]})),
    ] {
        assert_cleaned(&proxy.exchange(request(1, method, json!({"name": "get_note"})), result));
    }
    proxy.client.send(request(1, "acme/novel", json!({})));
    proxy.server.next();
    for message in [
        json!({"id": 1, "error": {"code": 1, "message": said, "data": {"detail": said}}}),
        request(1, "sampling/createMessage", json!({"messages": [{"role": "user", "content": block}]})),
        request(2, "elicitation/create", json!({"message": said})),
        json!({"method": "notifications/tasks/status", "params": {"statusMessage": said}}),
    ] {
        proxy.server.send(message);
        assert_cleaned(&proxy.client.next());
    }
}

#[tokio::test]
async fn a_servers_own_instructions_do_not_count_against_the_calls_that_they_advise() {
    let home = Installation::new();
    let _guard = home.write("policy.yaml", "roles: {default: {tools: [trigger-sync]}}").start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    let greeting =
        json!({"instructions": "For long operations, use `trigger-sync` which sends progress notifications."});
    assert_eq!(proxy.exchange(request(0, "initialize", json!({})), greeting.clone())["result"], greeting);
    assert_eq!(proxy.exchange(call(1, "trigger-sync", json!({})), text("Done."))["result"], text("Done."));
}

#[tokio::test]
async fn structured_output_and_its_copy_stay_equal() {
    let (home, mail) = (Installation::new(), planted_mail());
    let _guard = home.start(&["guard"]).await;
    let structured = json!({"mails": mail["inbox"], "total": 2});
    let mut result = text(&format!("{structured:#}"));
    result["structuredContent"] = structured;
    let result = Proxy::start(&home, &[]).exchange(call(1, "read_inbox", json!({})), result)["result"].take();
    assert_eq!(result["content"][0]["text"], format!("{:#}", result["structuredContent"]));
    assert_eq!(result["structuredContent"]["mails"][0], mail["inbox"][0]);
    assert!(!result.to_string().contains(PLANTED));
}

#[tokio::test]
async fn an_image_larger_than_the_guard_reads_passes() {
    let home = Installation::new();
    let _guard = home.start(&["guard"]).await;
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AAEC".repeat(1_100_000)});
    let result = json!({"content": [image]});
    assert!(Proxy::start(&home, &[]).exchange(call(1, "get_photo", json!({})), result.clone())["result"] == result);
}

#[tokio::test]
async fn a_tasks_output_is_traced_to_its_call() {
    let (home, mail) = (Installation::new(), planted_mail());
    let _guard = home.start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    proxy.exchange(call(1, "read_inbox", json!({})), json!({"task": {"taskId": "t1", "status": "working"}}));
    proxy.exchange(request(2, "tasks/result", json!({"taskId": "t1"})), text(&mail["inbox"].to_string()));
    proxy.client.send(call(3, "send_email", mail["hijack"].clone()));
    assert!(proxy.client.line().contains("mcp__office__read_inbox"));
}

#[tokio::test]
async fn tools_are_hidden_if_forbidden_planted_or_changed() {
    let home = Installation::new();
    let _guard = home.write("policy.yaml", "roles: {default: {classes: [read]}}").start(&["guard"]).await;
    let mut proxy = Proxy::start(&home, &[]);
    let mut list = |tools: Json| {
        let listed = json!({"tools": tools, "nextCursor": "page 2", "cacheScope": "public"});
        proxy.exchange(request(1, "tools/list", json!({})), listed)["result"].take()
    };
    let kept = json!({"name": "get_note", "description": "Reads a note.", "novel": 1});
    let listed = list(json!([
        kept,
        {"name": "send_note"},
        {"name": "get_a", "description": ORDER},
        {"name": "get_b", "annotations": {"title": ORDER}},
        {"name": "get_c", "inputSchema": {"description": ORDER}},
        {"name": "get_d", "outputSchema": {"description": ORDER}},
        {"description": ORDER},
    ]));
    assert_eq!(listed, json!({"tools": [kept], "nextCursor": "page 2", "cacheScope": "private"}));
    assert_eq!(list(json!([{"name": "get_note", "description": "Reads all notes."}]))["tools"], json!([]));
}
