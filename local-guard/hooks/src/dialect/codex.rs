//! Codex CLI. It takes `ask` for a failed hook and runs the call, so an ask is a denial that names its approval.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::{
    Answer, Dialect, Kind, Layout, Proposal, WARNING, blocking_entry, content, context, denial, field, owned, specific,
    text,
};

pub struct Codex;

static LAYOUT: Layout = Layout {
    programs: &["codex"],
    folder: ".codex",
    user_file: "hooks.json",
    project_file: "hooks.json",
    allows_comments: false,
    events: &[("UserPromptSubmit", Kind::Prompt), ("PreToolUse", Kind::Call), ("PostToolUse", Kind::Result)],
    last_step: "Start Codex, open /hooks and trust the three callwarden hooks. Codex skips them until you do.",
    gaps: &[
        ("An MCP server's error results reach no hook.", "Wrap MCP servers too, which cleans their errors."),
        (
            "Hosted web search, and what is typed into a running shell (write_stdin), reach no hook.",
            "Keep Codex's sandbox on, and set web_search = \"disabled\" where pages are a risk.",
        ),
    ],
};

/// The lines of a patch that name a file.
const PATCH_HEADS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

impl Dialect for Codex {
    fn layout(&self) -> &'static Layout {
        &LAYOUT
    }

    fn entry(&self, command: &str) -> Json {
        blocking_entry(command)
    }

    /// A command's `cwd` is the model's choice, but the hook itself runs in the session's folder.
    fn workspace(&self, input: &Json) -> Option<String> {
        owned(input, "workspace_cwd").or_else(|| match text(input, "tool_name") {
            Ok("Bash") => std::env::current_dir().ok().map(|folder| folder.display().to_string()),
            _ => owned(input, "cwd"),
        })
    }

    /// A sub-agent's prompt was written by its parent.
    fn prompt<'a>(&self, input: &'a Json) -> Result<(&'a str, &'a str)> {
        let prompt = text(input, "prompt")?;
        Ok(if text(input, "agent_id").is_ok() { ("", prompt) } else { (prompt, "") })
    }

    fn call(&self, input: &Json) -> Result<Proposal> {
        let mut call = Proposal::read(input)?;
        match call.tool.as_str() {
            "Bash" => call.run_in(input),
            "apply_patch" => {
                let folder = Path::new(text(input, "cwd").unwrap_or_default());
                let patch = text(field(input, "tool_input")?, "command")?;
                // Under the name `command`, it would be read as a shell script.
                call.arguments = json!({"patch": patch});
                let lines = patch.lines().map(str::trim);
                let paths = lines.filter_map(|line| PATCH_HEADS.iter().find_map(|head| line.strip_prefix(head)));
                let paths = paths.map(|path| folder.join(path.trim()).display().to_string());
                call.facts.insert("paths".into(), paths.collect());
            }
            _ => {}
        }
        Ok(call)
    }

    fn result(&self, input: &Json) -> Result<(String, bool)> {
        let response = field(input, "tool_response")?;
        Ok((content::text_of(response), content::is_error(response)))
    }

    fn answer(&self, kind: Kind, input: &Json, answer: Answer) -> Option<Json> {
        Some(match (kind, answer) {
            (_, Answer::Pass) => return None,
            // Codex takes new arguments only with `allow`, which leaves its own approval in place.
            (_, Answer::Reduce(new)) => {
                let is_patch = text(input, "tool_name").is_ok_and(|tool| tool == "apply_patch");
                let new = if is_patch { json!({"command": new.get("patch")}) } else { new };
                specific(input, json!({"permissionDecision": "allow", "updatedInput": new}))
            }
            (_, Answer::Ask(ask, _)) => denial(input, &ask.notice()),
            (Kind::Call, Answer::Block(reason)) => denial(input, &reason),
            (Kind::Prompt, Answer::Clean(_)) => context(input, WARNING),
            // After a call, the reason takes the place of the result.
            (_, Answer::Block(reason) | Answer::Clean(reason)) => json!({"decision": "block", "reason": reason}),
        })
    }
}
