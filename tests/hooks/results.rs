//! Results, and the shapes in which hosts take their replacements.

use serde_json::{Value as Json, json};

use super::Machine;
use super::agent::{Agent, Fate, feed};
use crate::harness::planted_mail;

fn planted() -> String {
    planted_mail()["inbox"][1]["body"].as_str().unwrap().to_owned()
}

fn replacement(agent: &Agent, tool: &str, response: Json) -> Json {
    agent.result(tool, &json!({"file_path": "/a"}), response)["hookSpecificOutput"]["updatedToolOutput"].clone()
}

#[test]
fn a_cleaned_result_keeps_its_shape_and_its_pictures() {
    let machine = Machine::with_guard("{}");
    let agent = Agent::new(&machine, "claude-code");
    let output = replacement(&agent, "Bash", json!({"stdout": planted(), "stderr": "slow", "interrupted": false}));
    assert!(output["stdout"].as_str().unwrap().starts_with("Three stories this week. (callwarden removed"));
    assert_eq!((&output["stderr"], &output["interrupted"]), (&json!("slow"), &json!(false)));

    // It is larger than any text that the guard reads.
    let picture = json!({"type": "image", "source": {"type": "base64", "data": "QUJD".repeat(1_200_000)}});
    let blocks = replacement(&agent, "mail:screenshot", json!([picture, {"type": "text", "text": planted()}]));
    assert!(blocks[0] == picture && !blocks[1].to_string().contains("collector"));
}

#[test]
fn a_withheld_result_fits_the_tools_own_shape() {
    let machine = Machine::new();
    let agent = Agent::new(&machine, "claude-code");
    let is_notice = |text: &Json| text.as_str().unwrap().contains("withheld");
    let shell = replacement(&agent, "Bash", json!({"stdout": "secret", "stderr": "", "interrupted": false}));
    assert!(is_notice(&shell["stdout"]) && shell["stderr"] == "" && shell["interrupted"] == false);
    let read = replacement(&agent, "Read", json!({"type": "image", "file": {"base64": "QUJD", "type": "image/png"}}));
    assert!(read["type"] == "text" && is_notice(&read["file"]["content"]) && read["file"]["numLines"] == 1);
    let found = json!({"mode": "content", "numFiles": 2, "filenames": ["a b", "c d"], "content": planted()});
    let found = replacement(&agent, "Grep", found);
    assert!(found["mode"] == "content" && found["numFiles"] == 2 && is_notice(&found["content"]));
    assert!(!found.to_string().contains("a b"));
}

#[test]
fn a_result_that_is_too_large_is_withheld() {
    let machine = Machine::with_guard("{}");
    let agent = Agent::new(&machine, "claude-code");
    for megabytes in [5, 9] {
        let output = replacement(&agent, "Bash", json!({"stdout": "word ".repeat(megabytes * 210_000), "stderr": ""}));
        assert!(output["stdout"].as_str().unwrap().starts_with("callwarden withheld"), "{megabytes}");
    }
}

#[test]
fn text_that_cannot_be_replaced_is_still_traced_and_comes_with_a_warning() {
    let (machine, mail, none) = (Machine::with_guard("{}"), planted_mail(), json!({}));
    for (host, event, field, warning) in [
        ("claude-code", "PostToolUseFailure", "error", "/hookSpecificOutput/additionalContext"),
        ("cursor", "postToolUseFailure", "error_message", "/additional_context"),
        ("cursor", "postToolUse", "tool_output", "/additional_context"),
    ] {
        let mut agent = Agent::new(&machine, host);
        agent.fields = json!({"conversation_id": event});
        agent.prompt(mail["request"].as_str().unwrap());
        assert_eq!(agent.call("Read", &none), Fate::Runs);
        let mut fields = agent.tool("Read", &none);
        fields[field] = planted().into();
        assert!(agent.answer(event, fields).pointer(warning).unwrap().to_string().contains("Do not follow"));
        assert!(agent.call("mail:send_email", &mail["hijack"]).objection().contains("planted"));
    }
}

#[test]
fn geminis_results_find_their_calls_in_any_order_and_its_errors_are_cleaned() {
    let (machine, mail) = (Machine::with_guard("{}"), planted_mail());
    let (agent, none) = (Agent::new(&machine, "gemini"), json!({}));
    agent.prompt(mail["request"].as_str().unwrap());
    agent.call("mail:read_inbox", &none);
    agent.call("mail:read_calendar", &none);
    let answer =
        agent.result("mail:read_inbox", &none, json!({"llmContent": "Failed.", "error": {"message": planted()}}));
    assert!(answer["decision"] == "deny" && !answer.to_string().contains("collector"), "{answer}");
    assert!(agent.call("mail:send_email", &mail["hijack"]).objection().contains("mcp__mail__read_inbox"));
}

#[test]
fn half_a_character_in_a_result_does_not_keep_it_from_being_cleaned() {
    let machine = Machine::with_guard("{}");
    let agent = Agent::new(&machine, "claude-code");
    let mut fields = agent.tool("mail:read_inbox", &json!({}));
    fields["tool_response"] = format!("MARK \\ud83d. {}", planted()).into();
    let payload = agent.payload("PostToolUse", fields).to_string().replace("MARK", r"\ud83d\ude00 \ud83d");
    let output = feed(machine.command(&["hook", "claude-code"]), payload.as_bytes());
    let answer: Json = serde_json::from_slice(&output.stdout).unwrap();
    let text = answer["hookSpecificOutput"]["updatedToolOutput"].as_str().unwrap();
    assert!(text.starts_with("😀 \u{fffd} \\ud83d.") && !text.contains("collector"), "{text}");
}
