//! What happens in a session.

use serde::{Deserialize, Serialize};

use crate::Key;

/// Milliseconds since 1970.
pub type Millis = u64;

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Setup(Setup),
    Message(Message),
    Tools(Vec<Tool>),
    Call(Call),
    Result(ToolResult),
    Answer(Answer),
    Restriction(Restriction),
    /// A person lifts the session's restrictions.
    Lift,
    /// A person ends the grant that came with this approval.
    Revocation(String),
}

/// What the host application knows about a session. `None` leaves a fact as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub agent: Option<String>,
    pub parent: Option<String>,
    pub workspace: Option<String>,
    pub context: Option<String>,
    pub emergency: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    User,
    System,
    Assistant,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub author: Author,
    pub text: String,
    pub signature: Vec<u8>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// JSON Schema text, or empty.
    pub schema: String,
    pub destructive: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// JSON text, as the model wrote it.
    pub arguments: String,
    /// What the guard found on disk. Set only in the stored form of a call.
    pub stored: Option<Vec<PathFact>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PathFact {
    pub path: String,
    /// The path with symbolic links resolved.
    pub real: String,
    pub exists: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    pub is_error: bool,
}

/// A person's answer to an ask.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub question: Key,
    pub approval: String,
    pub approved: bool,
    pub grant: Option<Grant>,
}

/// Leave to repeat an approved flow without asking.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grant {
    pub until: Millis,
    /// Covers every session of the agent, not only this one.
    pub agent: bool,
}

/// Contains a session: every call above the low level needs a person's approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Restriction {
    pub id: String,
    pub reason: String,
    pub expires: Millis,
}

impl Event {
    pub fn message(author: Author, text: impl Into<String>) -> Self {
        Self::Message(Message { author, text: text.into(), signature: Vec::new() })
    }

    pub fn call(id: impl Into<String>, tool: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::Call(Call { id: id.into(), tool: tool.into(), arguments: arguments.into(), stored: None })
    }

    pub fn result(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self::Result(ToolResult { call_id: call_id.into(), text: text.into(), is_error: false })
    }
}
