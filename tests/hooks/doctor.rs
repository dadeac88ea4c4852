//! `doctor`.

use serde_json::json;

use super::{Machine, hooks_file};
use crate::harness::lines;

/// The findings of one status, as `subject: finding`.
fn found(machine: &Machine, status: &str) -> String {
    let output = machine.run(&["doctor", "--format", "json"]);
    let findings = lines(&output.stdout);
    assert_eq!(output.status.success(), findings.iter().all(|it| it["status"] != "problem"), "{output:?}");
    assert!(findings.iter().all(|it| (it["advice"] == "") == (it["status"] == "ok")));
    let text = |it: &serde_json::Value| format!("{}: {}\n", it["subject"].as_str().unwrap(), it["finding"]);
    findings.iter().filter(|it| it["status"] == status).map(text).collect()
}

#[track_caller]
fn assert_names(findings: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(findings.contains(part), "no {part:?} in:\n{findings}"));
}

#[test]
fn it_passes_once_all_is_installed_and_still_names_the_gaps() {
    let machine = Machine::new();
    assert_names(&found(&machine, "problem"), &["No guard listens", "No coding agent"]);
    machine.save("user/.claude/settings.json", "{}");
    machine.save(".mcp.json", json!({"mcpServers": {"files": {"command": "files"}}}));
    assert_names(&found(&machine, "problem"), &["no callwarden hooks", "`files`"]);

    machine.text(&["init", "claude-code", "gemini", "cursor"]);
    assert_eq!(found(&machine, "problem"), "");
    assert_names(
        &found(&machine, "gap"),
        &["operator socket", "tool descriptions", "claude-code: ", "gemini: ", "cursor: "],
    );
    machine.text(&["init", "--mcp", ".mcp.json"]);
    assert_names(&found(&machine, "ok"), &["It listens", "is wrapped", "The hooks are in"]);
    assert!(machine.text(&["doctor"]).contains("\ngap     guard       This user can reach"));
}

#[test]
fn it_finds_hooks_that_will_not_protect() {
    let machine = Machine::with_guard("mode: observe");
    machine.text(&["init", "claude-code", "gemini", "cursor"]);
    let edit = |host, old, new| machine.save(hooks_file(host), machine.read(hooks_file(host)).replacen(old, new, 1));
    edit("claude-code", "/callwarden hook", "/callwarden-gone hook");
    machine.save(".claude/settings.json", json!({"disableAllHooks": true}));
    edit("gemini", "AfterTool", "AfterModel");
    edit("gemini", "\"hooks\": [", "\"matcher\": \"glob\", \"hooks\": [");
    machine.save(".gemini/settings.json", json!({"hooksConfig": {"disabled": ["callwarden"]}}));
    edit("cursor", "true", "false");
    machine.save(".cursor/mcp.json", "{");
    assert_names(
        &found(&machine, "problem"),
        &[
            "observe-only",
            "callwarden-gone, which is not there",
            "disableAllHooks",
            "no callwarden hook for AfterTool",
            "only the tools that match",
            "hooksConfig.disabled",
            "failClosed",
            "Cannot read",
        ],
    );
}

#[test]
fn codexs_hooks_count_only_once_they_are_trusted() {
    let machine = Machine::new();
    machine.text(&["init", "codex"]);
    assert_names(&found(&machine, "problem"), &["trust"]);
    let file = machine.path(hooks_file("codex"));
    let trust = |event| format!("[hooks.state.'{}:{event}:0:0']\ntrusted_hash = 'sha256:0'\n", file.display());
    let config = ["user_prompt_submit", "pre_tool_use", "post_tool_use"].map(trust).concat();
    machine.save("user/.codex/config.toml", &config);
    assert_eq!(found(&machine, "problem"), "");
    machine
        .save("user/.codex/config.toml", config + "[features]\nhooks = false\n[mcp_servers.files]\ncommand = 'files'");
    assert_names(&found(&machine, "problem"), &["features.hooks", "`files`"]);
}
