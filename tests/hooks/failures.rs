//! Every failure blocks, in the way that the host understands.

use std::os::unix::net::UnixListener;

use serde_json::json;

use super::agent::{Agent, Fate, feed};
use super::{HOSTS, Machine, hooks_file};

fn assert_all_is_blocked(machine: &Machine, uses_settings: bool, cause: &str) {
    for host in HOSTS {
        let mut agent = Agent::new(machine, host);
        agent.uses_settings = uses_settings;
        let prompt = agent.prompt("Hello");
        let (key, blocks) = match host {
            "gemini" => ("decision", json!("deny")),
            "cursor" => ("continue", json!(false)),
            _ => ("decision", json!("block")),
        };
        assert!(prompt[key] == blocks && prompt.to_string().contains(cause), "{host}: {prompt}");
        let fate = agent.call(agent.shell(), &json!({"command": "ls"}));
        assert!(matches!(&fate, Fate::Denied(reason) if reason.contains(cause)), "{host}: {fate:?}");
        let notice = agent.returns("mail:read_inbox", &json!({}), "Unchecked").unwrap();
        assert!(notice.contains(cause) && !notice.contains("Unchecked"), "{host}: {notice}");
    }
}

#[test]
fn a_plain_hook_with_no_guard_blocks() {
    assert_all_is_blocked(&Machine::new(), false, "cannot be reached");
}

#[test]
fn bad_settings_and_a_guard_that_cannot_start_block() {
    let machine = Machine::new();
    machine.text(&[&["init"], HOSTS.as_slice()].concat());
    machine.text(&["stop"]);
    machine.write("policy.yaml", "rolez: {}");
    assert_all_is_blocked(&machine, true, "rolez");
    machine.write("settings.yaml", "gaurd: {}");
    assert_all_is_blocked(&machine, true, "gaurd");
}

#[test]
fn a_guard_that_hangs_is_a_denial() {
    let machine = Machine::new();
    let _silent = UnixListener::bind(machine.path("guard.sock")).unwrap();
    assert!(Agent::new(&machine, "gemini").call("glob", &json!({})).objection().contains("in time"));
}

#[test]
fn input_that_names_no_known_event_ends_with_code_2_and_a_reason() {
    let machine = Machine::with_guard("{}");
    let (deep, huge) = ("[".repeat(100_000), " ".repeat(65 << 20) + "{}");
    let foreign = r#"{"hook_event_name": "BeforeAnything", "tool_name": "Bash"}"#;
    for host in HOSTS {
        for (input, cause) in
            [("", "JSON"), ("{", "JSON"), ("[]", "hook_event_name"), (&deep, "JSON"), (&huge, "MiB"), (foreign, "init")]
        {
            let output = feed(machine.command(&["hook", host]), input.as_bytes());
            assert_eq!(output.status.code(), Some(2), "{host}: {cause}");
            assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{host}: {output:?}");
            assert_eq!(String::from_utf8_lossy(&output.stdout).contains(r#""continue":false"#), host == "claude-code");
        }
        let stop = Agent::new(&machine, host).answer("Stop", json!({}));
        assert!(stop.is_null() || stop == json!({}), "{host}: {stop}");
    }
}

#[test]
fn a_call_that_is_incomplete_or_too_large_is_denied() {
    let machine = Machine::with_guard("{}");
    for host in HOSTS {
        let mut agent = Agent::new(&machine, host);
        let large = json!({"command": "a".repeat(9 << 20)});
        assert!(agent.call(agent.shell(), &large).objection().contains("too large"));
        agent.fields = json!({"tool_name": 7});
        assert!(agent.call(agent.shell(), &json!({})).objection().contains("tool_name"));
    }
}

#[test]
fn an_installed_hook_whose_binary_is_gone_blocks() {
    let machine = Machine::new();
    for host in ["claude-code", "codex", "gemini"] {
        machine.text(&["init", host]);
        let file = hooks_file(host);
        machine.save(file, machine.read(file).replace("/callwarden hook", "/callwarden-gone hook"));
        let mut agent = Agent::new(&machine, host);
        agent.uses_settings = true;
        let output = agent.send(agent.events()[1], agent.tool("Read", &json!({})));
        assert!(output.status.code() == Some(2) && !output.stderr.is_empty(), "{host}: {output:?}");
    }
}
