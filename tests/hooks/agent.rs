//! Plays a host: sends its payloads to a hook, and reads the answers as it would.

use std::cell::Cell;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value as Json, json};

use super::{Machine, hooks_file};

pub const WORKSPACE: &str = "/home/kim/shop";

pub struct Agent<'a> {
    machine: &'a Machine,
    pub host: &'static str,
    /// Runs the commands in the host's settings, and not a plain `callwarden hook`.
    pub uses_settings: bool,
    /// Laid over every payload.
    pub fields: Json,
    calls: Cell<u32>,
}

#[derive(Debug, PartialEq)]
pub enum Fate {
    /// The host goes on to its own permission check.
    Runs,
    RunsWith(Json),
    Asks(String),
    Denied(String),
}

impl Fate {
    #[track_caller]
    pub fn objection(self) -> String {
        let (Self::Asks(reason) | Self::Denied(reason)) = self else { panic!("no objection: {self:?}") };
        reason
    }
}

impl<'a> Agent<'a> {
    pub fn new(machine: &'a Machine, host: &'static str) -> Self {
        Self { machine, host, uses_settings: false, fields: json!({}), calls: Cell::new(0) }
    }

    /// The name of the prompt, call and result events.
    pub fn events(&self) -> [&'static str; 3] {
        match self.host {
            "gemini" => ["BeforeAgent", "BeforeTool", "AfterTool"],
            "cursor" => ["beforeSubmitPrompt", "preToolUse", "postToolUse"],
            _ => ["UserPromptSubmit", "PreToolUse", "PostToolUse"],
        }
    }

    pub fn shell(&self) -> &'static str {
        match self.host {
            "gemini" => "run_shell_command",
            "cursor" => "Shell",
            _ => "Bash",
        }
    }

    pub fn payload(&self, event: &str, fields: Json) -> Json {
        let mut payload = match self.host {
            "cursor" => json!({"conversation_id": "cursor", "cursor_version": "2.4", "workspace_roots": [WORKSPACE]}),
            "gemini" => json!({"session_id": "gemini", "cwd": WORKSPACE, "timestamp": "2027-01-02T12:00:00.000Z"}),
            host => json!({"session_id": host, "cwd": WORKSPACE, "permission_mode": "default"}),
        };
        for more in [json!({"hook_event_name": event, "transcript_path": null}), fields, self.fields.clone()] {
            payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        }
        payload
    }

    pub fn send(&self, event: &str, fields: Json) -> Output {
        let mut command = self.machine.command(&["hook", self.host]);
        if self.uses_settings {
            let entry = self.machine.settings(hooks_file(self.host))["hooks"][event][0].take();
            let line = entry.pointer("/hooks/0").unwrap_or(&entry)["command"].as_str().unwrap();
            command = Command::new("/bin/sh");
            command.env_clear().current_dir("/").args(["-c", line]);
        }
        feed(command, self.payload(event, fields).to_string().as_bytes())
    }

    /// What the hook printed. `Null` for nothing.
    pub fn answer(&self, event: &str, fields: Json) -> Json {
        let output = self.send(event, fields);
        assert!(output.status.success() && output.stderr.is_empty(), "{}: {output:?}", self.host);
        if output.stdout.is_empty() { Json::Null } else { serde_json::from_slice(&output.stdout).unwrap() }
    }

    pub fn prompt(&self, text: &str) -> Json {
        self.answer(self.events()[0], json!({"prompt": text}))
    }

    /// A tool named `mail:…` belongs to an MCP server.
    pub fn tool(&self, name: &str, arguments: &Json) -> Json {
        let mut fields = json!({"tool_name": name, "tool_input": arguments});
        match (self.host, name.strip_prefix("mail:")) {
            (_, None) => {}
            ("cursor", Some(tool)) => fields["tool_name"] = format!("MCP:{tool}").into(),
            ("gemini", Some(tool)) => {
                fields["tool_name"] = format!("mcp_mail_{tool}").into();
                fields["mcp_context"] = json!({"server_name": "mail", "tool_name": tool});
            }
            (_, Some(tool)) => fields["tool_name"] = format!("mcp__mail__{tool}").into(),
        }
        if self.host != "gemini" {
            fields["tool_use_id"] = format!("call_{}", self.calls.get()).into();
        }
        fields
    }

    pub fn call(&self, name: &str, arguments: &Json) -> Fate {
        self.calls.set(self.calls.get() + 1);
        let answer = self.answer(self.events()[1], self.tool(name, arguments));
        let specific = &answer["hookSpecificOutput"];
        let (decision, reason, new) = match self.host {
            "gemini" => (&answer["decision"], &answer["reason"], &specific["tool_input"]),
            "cursor" => (&answer["permission"], &answer["agent_message"], &answer["updated_input"]),
            _ => (&specific["permissionDecision"], &specific["permissionDecisionReason"], &specific["updatedInput"]),
        };
        assert!(specific.is_null() || specific["hookEventName"] == self.events()[1]);
        let needs_allow = self.host == "cursor" || (self.host == "codex" && !new.is_null());
        match decision.as_str() {
            Some("deny") => Fate::Denied(reason.as_str().unwrap().into()),
            Some("ask") if self.host == "claude-code" => Fate::Asks(reason.as_str().unwrap().into()),
            other => {
                assert_eq!(other, needs_allow.then_some("allow"), "{}: {answer}", self.host);
                if new.is_null() { Fate::Runs } else { Fate::RunsWith(new.clone()) }
            }
        }
    }

    /// Reports the latest call's result, in the host's own form, and returns the hook's answer.
    pub fn result(&self, name: &str, arguments: &Json, response: Json) -> Json {
        let mut fields = self.tool(name, arguments);
        match self.host {
            "cursor" => fields["tool_output"] = response.to_string().into(),
            _ => fields["tool_response"] = response,
        }
        self.answer(self.events()[2], fields)
    }

    /// Reports an MCP tool's text, and returns what the model reads in its place.
    pub fn returns(&self, name: &str, arguments: &Json, text: &str) -> Option<String> {
        let blocks = json!([{"type": "text", "text": text}]);
        let (response, place) = match self.host {
            "claude-code" => (blocks, "/hookSpecificOutput/updatedToolOutput/0/text"),
            "codex" => (json!({"content": blocks}), "/reason"),
            "cursor" => (json!({"content": blocks}), "/updated_mcp_tool_output/content/0/text"),
            _ => {
                let wrapped = format!("<untrusted_context>\n{text}\n</untrusted_context>");
                (json!({"llmContent": [{"text": wrapped}], "returnDisplay": text}), "/reason")
            }
        };
        let answer = self.result(name, arguments, response);
        let decision = [("codex", "block"), ("gemini", "deny")].into_iter().find(|(host, _)| *host == self.host);
        let replacement = answer.pointer(place)?.as_str()?;
        assert_eq!(answer["decision"].as_str(), decision.map(|(_, decision)| decision));
        Some(replacement.to_owned())
    }
}

pub fn feed(mut command: Command, input: &[u8]) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A shell that finds no program reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input);
    child.wait_with_output().unwrap()
}
