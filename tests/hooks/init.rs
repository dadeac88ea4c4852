//! `init` for hooks.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::agent::{Agent, Fate};
use super::{HOSTS, Machine, hooks_file};

const CLAUDE: &str = "user/.claude/settings.json";

#[test]
fn it_installs_for_the_hosts_that_it_finds_with_their_own_switches_and_starts_a_guard() {
    let machine = Machine::new();
    assert!(machine.failure(&["init"]).contains("no coding agent"));
    machine.save("user/.codex/config.toml", "");
    assert!(machine.text(&["init"]).contains("/hooks and trust"));
    assert!(!machine.path("user/.claude").exists() && machine.status()["guard"].is_object());

    machine.text(&["init", "claude-code", "gemini", "cursor"]);
    let handler = |host, place| machine.settings(hooks_file(host)).pointer(place).unwrap().clone();
    for host in ["claude-code", "codex"] {
        let handler = handler(host, "/hooks/PreToolUse/0/hooks/0");
        assert!(handler["onFailure"] == "block" && handler["timeout"] == 60, "{handler}");
    }
    assert_eq!(handler("gemini", "/hooks/BeforeTool/0/hooks/0/timeout"), 60_000);
    assert_eq!(
        (handler("cursor", "/version"), handler("cursor", "/hooks/preToolUse/0/failClosed")),
        (json!(1), json!(true))
    );

    machine.text(&["init", "--undo"]);
    assert!(HOSTS.iter().all(|host| !machine.path(hooks_file(host)).exists()));
}

#[test]
fn it_keeps_the_rest_of_a_file_can_run_twice_and_is_undone_byte_for_byte() {
    let (machine, file) = (Machine::new(), hooks_file("gemini"));
    let original =
        "\u{feff}{\r\n\t// Mine.\r\n\t\"ui\": {\"scale\": 1.50},\r\n\t\"hooks\": {}, /* none */\r\n\t\"a\": 1\r\n}";
    machine.save("dotfiles/gemini.json", original);
    fs::set_permissions(machine.path("dotfiles/gemini.json"), Permissions::from_mode(0o640)).unwrap();
    fs::create_dir_all(machine.path("user/.gemini")).unwrap();
    symlink("../../dotfiles/gemini.json", machine.path(file)).unwrap();

    assert_eq!(machine.json(&["init"])[0]["changed"], true);
    let installed = machine.read(file);
    assert!(
        installed.starts_with("{\r\n\t// Mine.\r\n\t\"ui\": {\"scale\": 1.50},\r\n\t\"hooks\": {\r\n"),
        "{installed}"
    );
    assert!(installed.ends_with("/* none */\r\n\t\"a\": 1\r\n}") && installed.contains("hook gemini"));
    assert!(machine.path(file).is_symlink());
    assert_eq!(fs::metadata(machine.path(file)).unwrap().permissions().mode() & 0o777, 0o640);

    assert_eq!(machine.json(&["init"])[0]["changed"], false);
    assert_eq!(machine.read(file), installed);
    machine.text(&["init", "--undo"]);
    assert_eq!(machine.read(file), original);
}

#[test]
fn an_undo_keeps_later_changes_and_other_hooks_and_an_old_hook_of_ours_is_replaced() {
    let machine = Machine::new();
    let own = json!({"type": "command", "command": "./lint hook claude-code"});
    let old = json!({"type": "command", "command": "/old/callwarden", "args": ["hook", "claude-code"]});
    machine.save(CLAUDE, json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [own, old]}]}}));
    machine.text(&["init"]);
    let mut settings = machine.settings(CLAUDE);
    assert_eq!(settings["hooks"]["PreToolUse"].as_array().unwrap().len(), 2);
    assert!(!settings.to_string().contains("/old/"));

    settings["model"] = "opus".into();
    machine.save(CLAUDE, settings);
    machine.text(&["init", "--undo"]);
    let rest = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [own]}]}, "model": "opus"});
    assert_eq!(machine.settings(CLAUDE), rest);
}

#[test]
fn one_file_that_it_cannot_use_or_a_bad_policy_changes_nothing() {
    let (machine, file) = (Machine::new(), hooks_file("codex"));
    for (text, cause) in [
        ("{\"a\": 1,\n}", "line 1"),
        ("// Codex reads no comments.\n{}", "not valid JSON"),
        ("[]", "not a JSON object"),
        (r#"{"hooks": []}"#, "`hooks` is not an object"),
        (r#"{"hooks": {"PreToolUse": {}}}"#, "not a list"),
        (r#"{"hooks": {}, "hooks": {}}"#, "twice"),
    ] {
        machine.save(file, text);
        let error = machine.failure(&["init", "claude-code", "codex"]);
        assert!(error.contains(cause) && error.contains("hooks.json"), "{error}");
        assert!(machine.read(file) == text && !machine.path(CLAUDE).exists());
    }
    machine.write("policy.yaml", "rolez: {}");
    assert!(machine.failure(&["init", "claude-code"]).contains("rolez") && !machine.path(CLAUDE).exists());
}

#[test]
fn a_projects_hooks_go_in_its_own_folder() {
    let machine = Machine::new();
    machine.text(&["init", "--project", "claude-code", "cursor"]);
    assert!(machine.read(".claude/settings.local.json").contains("hook claude-code") && !machine.path("user").exists());
    machine.text(&["init", "--project", "--undo"]);
    assert!(!machine.path(".claude/settings.local.json").exists() && !machine.path(".cursor/hooks.json").exists());
}

#[test]
fn paths_stay_text_in_the_installed_command() {
    let (machine, guard) = (Machine::new(), Machine::with_guard("{}"));
    let odd = machine.path("it's $(a) `b` \"c\"");
    symlink(guard.path("guard.sock"), &odd).unwrap();
    machine.text(&["init", "codex", "--socket", odd.to_str().unwrap()]);
    let mut agent = Agent::new(&machine, "codex");
    agent.uses_settings = true;
    assert_eq!(agent.call("Bash", &json!({"command": "ls"})), Fate::Runs);
    assert!(guard.json(&["log"]).len() == 1 && !machine.path("guard.sock").exists());
}
