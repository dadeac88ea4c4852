//! Hooks for coding agents.

mod agent;
mod calls;
mod doctor;
mod failures;
mod init;
mod results;
mod servers;

use std::ops::Deref;

use serde_json::Value as Json;

use crate::harness::Installation;

const HOSTS: [&str; 4] = ["claude-code", "codex", "gemini", "cursor"];
const NO_CARDS: &str = "norms: [{name: no_cards, information: [payment], principle: prohibited, degrade: true}]";

/// An installation with a user's folder in it. A guard in the background ends with it.
struct Machine(Installation);

impl Machine {
    fn new() -> Self {
        let mut home = Installation::new();
        home.variables.push(("HOME".into(), home.path("user").display().to_string()));
        Self(home)
    }

    fn with_guard(policy: &str) -> Self {
        let machine = Self::new();
        machine.write("policy.yaml", policy).text(&["guard", "--detach"]);
        machine
    }

    fn save(&self, name: &str, text: impl ToString) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.write(name, text.to_string());
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn settings(&self, name: &str) -> Json {
        serde_json::from_str(&self.read(name)).unwrap()
    }
}

impl Deref for Machine {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.0
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.run(&["stop"]);
    }
}

fn hooks_file(host: &str) -> &'static str {
    match host {
        "claude-code" => "user/.claude/settings.json",
        "codex" => "user/.codex/hooks.json",
        "gemini" => "user/.gemini/settings.json",
        _ => "user/.cursor/hooks.json",
    }
}
