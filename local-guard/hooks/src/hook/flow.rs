//! What every host's hook tells the guard, and makes of its reply.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use callwarden_client::{Call, Client, Options, Outcome, Screening, Session, Setup, ToolResult};
use serde_json::Value as Json;

use super::input::Event;
use super::notes::Notes;
use crate::dialect::{Answer, CANNOT_REDUCE, Dialect, Kind, Proposal};

pub struct Flow<'a> {
    event: &'a Event,
    dialect: &'static dyn Dialect,
    session: Session,
    notes: Notes,
}

impl<'a> Flow<'a> {
    pub fn new(event: &'a Event, client: &Client, notes: Notes) -> Result<Self> {
        let dialect = event.host.dialect();
        Ok(Self { event, dialect, session: client.session(dialect.session(&event.input)?), notes })
    }

    pub async fn answer(&self) -> Result<Answer> {
        match self.event.kind {
            Kind::Prompt => self.prompt().await,
            Kind::Call => self.call().await,
            Kind::Result => self.result().await,
            Kind::Other => Ok(Answer::Pass),
        }
    }

    async fn set_up(&self) -> Result<()> {
        let workspace = self.dialect.workspace(&self.event.input).filter(|path| path.starts_with('/'));
        let (agent, workspace) = (self.event.host.to_string(), workspace.unwrap_or_default());
        self.session.set_up(Setup { agent, workspace, ..Setup::default() }).await?;
        self.notes.put(self.session.id(), "");
        Ok(())
    }

    async fn prompt(&self) -> Result<Answer> {
        let (words, rest) = self.dialect.prompt(&self.event.input)?;
        self.set_up().await?;
        if !words.is_empty()
            && let Some(notice) = self.session.user(words).await?.replacement
        {
            return Ok(Answer::Block(notice));
        }
        if rest.is_empty() {
            return Ok(Answer::Pass);
        }
        // Not a system message, which would have the operator's authority at the start of a session.
        self.screen(ToolResult { call_id: "prompt".into(), text: rest.into(), is_error: false }).await
    }

    async fn call(&self) -> Result<Answer> {
        let proposal = self.dialect.call(&self.event.input)?;
        // The hooks may have been installed since the session's last prompt.
        if self.notes.get(self.session.id()).is_none() {
            self.set_up().await?;
        }
        let mut arguments = proposal.arguments.clone();
        if let Some(arguments) = arguments.as_object_mut() {
            arguments.extend(proposal.facts.clone());
        }
        let id = proposal.id.clone().unwrap_or_else(new_id);
        let call = Call { id: id.clone(), tool: proposal.tool.clone(), arguments_json: arguments.to_string() };
        let options = Options { traceparent: std::env::var("TRACEPARENT").unwrap_or_default(), ..Options::default() };

        let (reduced, ask) = match self.session.check(call, &options).await {
            Outcome::Deny(reason) => return Ok(Answer::Block(reason)),
            Outcome::Run { reduced } => (reduced, None),
            Outcome::Ask(ask) => (ask.reduced.clone(), Some(ask)),
        };
        let reduced = match reduced.map(|json| hosts_part(&proposal, &json)) {
            Some(None) => return Ok(Answer::Block(CANNOT_REDUCE.into())),
            reduced => reduced.flatten(),
        };
        if let Some(ask) = ask {
            return Ok(Answer::Ask(ask, reduced));
        }
        if proposal.id.is_none() {
            self.notes.put(&self.subject(&proposal.tool, reduced.as_ref().unwrap_or(&proposal.arguments)), &id);
        }
        Ok(reduced.map_or(Answer::Pass, Answer::Reduce))
    }

    async fn result(&self) -> Result<Answer> {
        let Proposal { id, tool, arguments, .. } = self.dialect.call(&self.event.input)?;
        let call_id = id.or_else(|| self.notes.get(&self.subject(&tool, &arguments))).unwrap_or_else(new_id);
        let (text, is_error) = self.dialect.result(&self.event.input)?;
        self.screen(ToolResult { call_id, text, is_error }).await
    }

    async fn screen(&self, result: ToolResult) -> Result<Answer> {
        let Screening { replacement, planted, .. } = self.session.screening(result).await?;
        Ok(replacement.map_or(Answer::Pass, if planted.is_empty() { Answer::Block } else { Answer::Clean }))
    }

    /// What joins a result to its call where the host gives no id.
    fn subject(&self, tool: &str, arguments: &Json) -> String {
        let mut sorted = arguments.clone();
        sorted.sort_all_objects();
        format!("{}\0{tool}\0{sorted}", self.session.id())
    }
}

/// Not a digest of the call: the guard would take two equal calls for one that was retried, and count it once.
fn new_id() -> String {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("call-{:x}-{:x}", time.as_micros(), std::process::id())
}

/// The reduced arguments without the facts that were added for the guard. `None` if those were reduced too.
fn hosts_part(proposal: &Proposal, reduced: &str) -> Option<Json> {
    let mut reduced: Json = serde_json::from_str(reduced).ok()?;
    for (key, fact) in &proposal.facts {
        reduced.as_object_mut()?.shift_remove(key).filter(|kept| kept == fact)?;
    }
    Some(reduced)
}
