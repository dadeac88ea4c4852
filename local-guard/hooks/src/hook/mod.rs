//! Answers one hook event.
//!
//! Hosts run a call when its hook crashes or takes too long. So the work is done on a thread of its own, and this
//! one blocks in the host's own words if that thread fails, panics or misses the deadline.

mod flow;
mod input;
mod notes;

use std::io::Read;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use callwarden_client::Client;
use serde_json::Value as Json;

use self::flow::Flow;
use self::input::Event;
use self::notes::Notes;
use crate::Host;
use crate::dialect::{Answer, Kind};

/// Long enough to start a guard and wait for it, and below the 30 seconds that the least patient host allows.
const DEADLINE: Duration = Duration::from_secs(25);

pub struct Reply {
    /// For standard output.
    pub output: Option<Json>,
    /// For standard error, with exit code 2: the one refusal that all hosts understand at any event.
    pub refusal: Option<String>,
}

/// `notes` is a folder for the little that one hook leaves for the next.
pub fn respond(
    host: Host,
    input: impl Read + Send + 'static,
    notes: PathBuf,
    connect: impl FnOnce() -> Result<Client> + Send + 'static,
) -> Reply {
    let (event, (sender, receiver)) = (Arc::new(OnceLock::new()), mpsc::channel());
    let shared = event.clone();
    let work = move || {
        let read = Event::read(host, input)?;
        let event = shared.get_or_init(|| read);
        if event.kind == Kind::Other {
            return Ok(Answer::Pass);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { Flow::new(event, &connect()?, Notes::new(notes))?.answer().await })
    };
    let answer =
        std::thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(Into::into).and_then(|_| {
            receiver.recv_timeout(DEADLINE).map_err(|error| match error {
                RecvTimeoutError::Timeout => anyhow!("the hook did not finish in time"),
                RecvTimeoutError::Disconnected => anyhow!("the hook hit an internal error"),
            })?
        });

    let Some(Event { host, kind, input }) = event.get() else {
        let cause = answer.err().map(|error| format!("{error:#}")).unwrap_or_default();
        let refusal = format!("callwarden blocked this, since it cannot be checked: {cause}.");
        return Reply { output: host.dialect().halt(&refusal), refusal: Some(refusal) };
    };
    let answer = answer.unwrap_or_else(|error| {
        let action = match kind {
            Kind::Call => "denied this call",
            Kind::Result => "withheld this result",
            Kind::Prompt | Kind::Other => "blocked this prompt",
        };
        Answer::Block(format!("callwarden {action}, since it cannot be checked: {error:#}."))
    });
    Reply { output: host.dialect().answer(*kind, input, answer), refusal: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_denies_the_call() {
        let input = br#"{"hook_event_name": "BeforeTool", "session_id": "s", "tool_name": "glob", "tool_input": {}}"#;
        let reply = respond(Host::Gemini, input.as_slice(), PathBuf::new(), || panic!("a bug"));
        let output = reply.output.unwrap();
        assert_eq!(output["decision"], "deny");
        assert!(output["reason"].as_str().unwrap().contains("internal error"));
    }
}
