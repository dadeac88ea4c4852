//! Gemini CLI. Its `ask` would turn the user's own deny into a prompt, so an ask is a denial that names its approval.

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::{
    Answer, CANNOT_REDUCE, Dialect, Kind, Layout, Proposal, TIMEOUT_SECONDS, WARNING, content, context, field,
    or_block, owned, specific, text,
};

pub struct Gemini;

static LAYOUT: Layout = Layout {
    programs: &["gemini"],
    folder: ".gemini",
    user_file: "settings.json",
    project_file: "settings.json",
    allows_comments: true,
    events: &[("BeforeAgent", Kind::Prompt), ("BeforeTool", Kind::Call), ("AfterTool", Kind::Result)],
    last_step: "Restart Gemini CLI. It runs hooks only in folders that you trust.",
    gaps: &[
        ("No hook runs in a folder that Gemini CLI does not trust.", "Check the folder with /permissions."),
        (
            "Files named with @ in a prompt are traced but cannot be cleaned, and piped input counts as your words.",
            "Let the agent read untrusted text with a tool.",
        ),
    ],
};

/// In a prompt, the files that it names with `@` follow this line.
const ATTACHED: &str = "\n--- Content from referenced files ---";
const UNTRUSTED: (&str, &str) = ("<untrusted_context", "\n</untrusted_context>");

impl Dialect for Gemini {
    fn layout(&self) -> &'static Layout {
        &LAYOUT
    }

    fn entry(&self, command: &str) -> Json {
        let (command, timeout) = (or_block(command), TIMEOUT_SECONDS * 1000);
        json!({"hooks": [{"name": "callwarden", "type": "command", "command": command, "timeout": timeout}]})
    }

    fn workspace(&self, input: &Json) -> Option<String> {
        owned(input, "cwd")
    }

    fn prompt<'a>(&self, input: &'a Json) -> Result<(&'a str, &'a str)> {
        let prompt = text(input, "prompt")?;
        Ok(prompt.split_once(ATTACHED).unwrap_or((prompt, "")))
    }

    fn call(&self, input: &Json) -> Result<Proposal> {
        let mut call = Proposal::read(input)?;
        // `mcp_mail_send_email` does not show where the server's name ends.
        if let Some(mcp) = input.get("mcp_context").filter(|mcp| !mcp.is_null()) {
            call.tool = format!("mcp__{}__{}", text(mcp, "server_name")?, text(mcp, "tool_name")?);
        }
        Ok(call)
    }

    fn result(&self, input: &Json) -> Result<(String, bool)> {
        let response = field(input, "tool_response")?;
        let content = content::text_of(response.get("llmContent").unwrap_or(response));
        let content = unwrapped(&content).map(str::to_owned).unwrap_or(content);
        let error = response.get("error").filter(|error| !error.is_null());
        // After a failure the model may read either.
        Ok(match error.map(|error| content::text_of(error.get("message").unwrap_or(error))) {
            Some(message) if !content.contains(&message) => (format!("{content}\n{message}"), true),
            message => (content, message.is_some()),
        })
    }

    fn answer(&self, kind: Kind, input: &Json, answer: Answer) -> Option<Json> {
        let deny = |reason: &str| json!({"decision": "deny", "reason": reason});
        Some(match (kind, answer) {
            (_, Answer::Pass) => json!({}),
            (_, Answer::Reduce(new)) if drops_a_key(input, &new) => deny(CANNOT_REDUCE),
            (_, Answer::Reduce(new)) => specific(input, json!({"tool_input": new})),
            (_, Answer::Ask(ask, _)) => deny(&ask.notice()),
            (_, Answer::Block(reason)) => deny(&reason),
            (Kind::Prompt, Answer::Clean(_)) => context(input, WARNING),
            // The model gets this as an error, and must not take it for a reason to repeat the call.
            (_, Answer::Clean(text)) => {
                let (open, close) = UNTRUSTED;
                let text = text.replace("</untrusted_context>", "&lt;/untrusted_context&gt;");
                deny(&format!("The call ran. This is its result, less planted instructions:\n{open}>\n{text}{close}"))
            }
        })
    }
}

/// Gemini CLI wraps a result in a tag, which would hide its structure from the guard.
fn unwrapped(content: &str) -> Option<&str> {
    let (open, close) = UNTRUSTED;
    let (attributes, inner) = content.strip_prefix(open)?.strip_suffix(close)?.split_once(">\n")?;
    // A file's content comes with no wrapper, and could pose as one to hide text in the tag.
    (attributes.len() <= 32 && !attributes.trim_start().contains(char::is_whitespace)).then_some(inner)
}

/// New arguments may be merged over the old ones, which would bring a dropped one back.
fn drops_a_key(input: &Json, new: &Json) -> bool {
    input.get("tool_input").and_then(Json::as_object).is_none_or(|old| old.keys().any(|key| new.get(key).is_none()))
}
