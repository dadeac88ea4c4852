//! The events of one conversation.

use std::time::Duration;

use callwarden_proto::v1::{
    CheckCallRequest, CheckResultRequest, ReportMessageRequest, ReportToolsRequest, SetUpRequest,
};
use serde_json::Value as Json;

use crate::{
    Ask, Author, Call, Client, Decision, Error, HeldTool, Message, Outcome, Screening, Setup, Tool, ToolResult,
};

#[derive(Clone)]
pub struct Session {
    pub(crate) client: Client,
    pub(crate) id: String,
}

/// How to check a call.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// On an ask, wait this long for a person to answer in the approval queue.
    pub wait: Duration,
    /// W3C trace context for the decision's span.
    pub traceparent: String,
}

impl Session {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Optional: names the agent, workspace, context or parent.
    pub async fn set_up(&self, setup: Setup) -> Result<(), Error> {
        let request = SetUpRequest { session: self.id.clone(), setup: Some(setup) };
        self.client.send(request, Duration::ZERO, |mut guard, it| async move { guard.set_up(it).await }).await.map(drop)
    }

    /// Reports the words of the person whom the agent works for. Never use it for what a tool returned.
    pub async fn user(&self, text: impl Into<String>) -> Result<Screening, Error> {
        self.message(Message { author: Author::User.into(), text: text.into(), signature: Vec::new() }).await
    }

    pub async fn message(&self, message: Message) -> Result<Screening, Error> {
        let request = ReportMessageRequest { session: self.id.clone(), message: Some(message) };
        self.client.send(request, Duration::ZERO, |mut guard, it| async move { guard.report_message(it).await }).await
    }

    /// Returns the tools to keep from the model.
    pub async fn tools(&self, tools: Vec<Tool>) -> Result<Vec<HeldTool>, Error> {
        let request = ReportToolsRequest { session: self.id.clone(), tools };
        let reply =
            self.client.send(request, Duration::ZERO, |mut guard, it| async move { guard.report_tools(it).await });
        Ok(reply.await?.held)
    }

    /// What to do with a call. With no answer from the guard, it is a denial that names the cause.
    pub async fn check(&self, call: Call, options: &Options) -> Outcome {
        self.decide(call, options).await.map_or_else(Outcome::from, Outcome::from)
    }

    /// Checks a call again after the host's own user agreed to `ask`. Their yes covers that question and no other.
    pub async fn confirm(&self, call: Call, ask: &Ask, options: &Options) -> Outcome {
        match self.check(call, &Options { wait: Duration::ZERO, ..options.clone() }).await {
            Outcome::Ask(again) if again.approval_id == ask.approval_id => Outcome::Run { reduced: again.reduced },
            other => other,
        }
    }

    /// The whole decision. On an error, do not run the call.
    pub async fn decide(&self, call: Call, options: &Options) -> Result<Decision, Error> {
        let request = CheckCallRequest {
            session: self.id.clone(),
            call: Some(call),
            wait_ms: options.wait.as_millis().try_into().unwrap_or(u32::MAX),
            traceparent: options.traceparent.clone(),
        };
        self.client.send(request, options.wait, |mut guard, it| async move { guard.check_call(it).await }).await
    }

    /// The text that the model must read in place of the result, if any. With no answer from the guard, it is a notice.
    pub async fn screen(&self, result: ToolResult) -> Option<String> {
        self.screening(result).await.map_or_else(
            |error| Some(format!("callwarden withheld this result: {error}.")),
            |screening| screening.replacement,
        )
    }

    /// The same for structured data, which keeps its shape. `Err` has a notice that stands for the whole result.
    pub async fn screen_json(&self, call_id: &str, result: &Json, is_error: bool) -> Result<Option<Json>, String> {
        let result = ToolResult { call_id: call_id.to_owned(), text: result.to_string(), is_error };
        self.screen(result).await.map(|text| serde_json::from_str(&text).map_err(|_| text)).transpose()
    }

    /// The whole answer to a result. On an error, do not show the result to the model.
    pub async fn screening(&self, result: ToolResult) -> Result<Screening, Error> {
        let request = CheckResultRequest { session: self.id.clone(), result: Some(result) };
        self.client.send(request, Duration::ZERO, |mut guard, it| async move { guard.check_result(it).await }).await
    }
}
