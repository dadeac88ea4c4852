//! `init --mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

use super::Machine;

fn servers() -> Json {
    json!({
        "files": {"command": "npx", "args": ["-y", "files", "--", "."], "env": {"TOKEN": "secret-1"}},
        "clock": {"command": "clock"},
        "docs": {"httpUrl": "https://docs.example/mcp"},
        "tickets": {"type": "http", "url": "https://tickets.example/mcp?key=secret-2", "headers": {"X-Key": "secret-3"}},
        "old": {"type": "sse", "url": "https://old.example/events"},
        "signed": {"type": "http", "url": "https://signed.example/mcp", "oauth": {"clientId": "a"}},
    })
}

#[test]
fn it_wraps_commands_and_urls_and_keeps_secrets_out_of_arguments() {
    let machine = Machine::new();
    machine.save("mcp.json", json!({"mcpServers": servers()}));
    let report = machine.text(&["init", "--mcp", "mcp.json"]);
    assert!(report.contains("`old` is not wrapped") && report.contains("`signed` is not wrapped"), "{report}");

    let wrapped = machine.settings("mcp.json")["mcpServers"].take();
    let home = machine.path("guard.sock").parent().unwrap().display().to_string();
    let arguments = |rest: &[&str]| json!([&["mcp", "--home", &home, "--start-guard", "--name"], rest].concat());
    assert_eq!(wrapped["files"]["command"], env!("CARGO_BIN_EXE_callwarden"));
    assert_eq!(wrapped["files"]["args"], arguments(&["files", "--", "npx", "-y", "files", "--", "."]));
    assert_eq!(wrapped["files"]["env"], servers()["files"]["env"]);
    assert_eq!(wrapped["docs"]["args"], arguments(&["docs", "--url", "https://docs.example/mcp"]));
    let tickets = &wrapped["tickets"];
    assert!(tickets["type"] == "stdio" && tickets["args"] == arguments(&["tickets"]) && tickets["url"].is_null());
    assert_eq!(tickets["env"]["CALLWARDEN_MCP_URL"], servers()["tickets"]["url"]);
    assert_eq!(tickets["env"]["CALLWARDEN_MCP_HEADERS"], "X-Key: secret-3");
    assert_eq!((&wrapped["old"], &wrapped["signed"]), (&servers()["old"], &servers()["signed"]));
    assert_eq!(machine.json(&["init", "--mcp", "mcp.json"])[0]["changed"], false);
}

#[test]
fn an_undo_restores_every_server_even_after_the_file_or_the_guard_has_changed() {
    let machine = Machine::new();
    let original = format!("// VS Code\n{{\"servers\": {:#}, \"inputs\": [],}}\n", servers());
    machine.save("mcp.json", &original);
    machine.text(&["init", "--mcp", "mcp.json"]);
    machine.text(&["init", "--mcp", "mcp.json", "--socket", "other.sock"]);
    let moved = machine.read("mcp.json");
    assert!(moved.matches("other.sock").count() == 4 && !moved.contains("--start-guard"), "{moved}");
    machine.text(&["init", "--mcp", "mcp.json", "--undo"]);
    assert_eq!(machine.read("mcp.json"), original);

    machine.save("mcp.json", json!({"projects": {"/shop": {"mcpServers": servers()}}}));
    machine.text(&["init", "--mcp", "mcp.json"]);
    let mut edited = machine.settings("mcp.json");
    edited["theme"] = "dark".into();
    machine.save("mcp.json", edited);
    machine.text(&["init", "--mcp", "mcp.json", "--undo"]);
    assert_eq!(
        machine.settings("mcp.json"),
        json!({"projects": {"/shop": {"mcpServers": servers()}}, "theme": "dark"})
    );
}

#[test]
fn a_file_with_both_hooks_and_servers_is_restored_byte_for_byte() {
    let (machine, file) = (Machine::new(), "user/.gemini/settings.json");
    let original = json!({"mcpServers": servers()}).to_string();
    machine.save(file, &original);
    machine.text(&["init", "gemini", "--mcp", file]);
    assert!(machine.read(file).contains("hook gemini") && machine.read(file).contains("--name"));
    machine.text(&["init", "gemini", "--mcp", file, "--undo"]);
    assert_eq!(machine.read(file), original);
}

#[test]
fn a_file_with_no_servers_is_refused() {
    let machine = Machine::new();
    assert!(machine.failure(&["init", "--mcp", "mcp.json"]).contains("no such file"));
    machine.save("mcp.json", "{}");
    assert!(machine.failure(&["init", "--mcp", "mcp.json"]).contains("mcpServers"));
}

#[test]
fn a_wrapped_server_starts_a_guard_that_checks_its_calls() {
    let machine = Machine::new();
    machine.save("mcp.json", json!({"mcpServers": {"echo": {"command": "/bin/cat"}}}));
    machine.text(&["init", "--mcp", "mcp.json"]);
    machine.text(&["stop"]);

    let server = machine.settings("mcp.json")["mcpServers"]["echo"].take();
    let mut command = Command::new(server["command"].as_str().unwrap());
    command.env_clear().args(server["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    let mut proxy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let call = json!({"name": "run_shell", "arguments": {"command": "callwarden stop"}});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call});
    writeln!(proxy.stdin.as_mut().unwrap(), "{request}").unwrap();
    let reply = BufReader::new(proxy.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    proxy.wait().unwrap();
    assert!(reply.contains("self_protection"), "{reply}");
    assert_eq!(machine.json(&["log"])[0]["tool"], "mcp__echo__run_shell");
}
