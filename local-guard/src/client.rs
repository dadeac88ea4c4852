//! A client for agent hosts written in Rust.
//!
//! ```no_run
//! # async fn example() -> anyhow::Result<()> {
//! use callwarden_engine::Event;
//! use callwarden_guard::client::{Answer, Client};
//!
//! let client = Client::connect("/home/me/.callwarden/guard.sock".as_ref(), None).await?;
//! if let Answer::Decision(decision) = client.report("chat-1", Event::call("c1", "read_inbox", "{}")).await? {
//!     println!("{:?}: {}", decision.verdict(), decision.reason);
//! }
//! # Ok(())
//! # }
//! ```

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use callwarden_engine::{Event, rule};
use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::guard_client::GuardClient;
use callwarden_proto::v1::record::Event as Wire;
use callwarden_proto::v1::{
    CheckCallRequest, CheckResultRequest, Decision, ReportMessageRequest, ReportToolsRequest, Screening, SetUpRequest,
    ToolScreening,
};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

/// Far above any decision, so that only a guard that hangs reaches it.
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Client {
    guard: GuardClient<Channel>,
    authorization: Option<AsciiMetadataValue>,
}

#[derive(Debug)]
pub enum Answer {
    Noted,
    Decision(Box<Decision>),
    Screening(Screening),
    Tools(ToolScreening),
}

impl Client {
    /// Without a token, the guard knows the caller by its user id.
    pub async fn connect(socket: &Path, token: Option<&str>) -> Result<Self> {
        let channel = callwarden_runtime::socket::connect(socket).await;
        let channel =
            channel.context("the guard is not running; start it with `callwarden up` or `callwarden guard`")?;
        let authorization =
            token.map(|token| format!("Bearer {}", token.trim()).parse()).transpose().context("bad token")?;
        Ok(Self { guard: GuardClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES), authorization })
    }

    /// On an error, do not run the call and do not show the text to the model.
    pub async fn report(&self, session: &str, event: Event) -> Result<Answer> {
        let (mut guard, session) = (self.guard.clone(), session.to_owned());
        let is_call = matches!(event, Event::Call(_));
        let answer = match callwarden_wire::record_event(event) {
            Wire::Setup(setup) => {
                guard.set_up(self.request(SetUpRequest { session, setup: Some(setup) })).await.map(|_| Answer::Noted)
            }
            Wire::Message(message) => {
                let request = self.request(ReportMessageRequest { session, message: Some(message) });
                guard.report_message(request).await.map(|reply| Answer::Screening(reply.into_inner()))
            }
            Wire::Tools(list) => {
                let request = self.request(ReportToolsRequest { session, tools: list.tools });
                guard.report_tools(request).await.map(|reply| Answer::Tools(reply.into_inner()))
            }
            Wire::Call(checked) => {
                let request =
                    self.request(CheckCallRequest { session, call: checked.call, ..CheckCallRequest::default() });
                guard.check_call(request).await.map(|reply| Answer::Decision(Box::new(reply.into_inner())))
            }
            Wire::Result(result) => {
                let request = self.request(CheckResultRequest { session, result: Some(result) });
                guard.check_result(request).await.map(|reply| Answer::Screening(reply.into_inner()))
            }
            _ => bail!("only an operator can report this event"),
        };
        answer.or_else(|status| refused(&status, is_call))
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.set_timeout(DEADLINE);
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.clone());
        }
        request
    }
}

/// A request too large for the guard to read gets the answer that it gives to one that is merely too large to check.
fn refused(status: &Status, is_call: bool) -> Result<Answer> {
    let reason = format!("It is too large for the guard to check ({}). Use a smaller part.", status.message());
    match status.code() {
        Code::OutOfRange if is_call => {
            let refusal = callwarden_engine::Decision::refusal(rule::INVALID_CALL, reason);
            Ok(Answer::Decision(Box::new(callwarden_wire::decision_to(refusal))))
        }
        Code::OutOfRange => Ok(Answer::Screening(Screening { replacement: Some(reason), ..Screening::default() })),
        _ => bail!("the guard did not answer: {}", status.message()),
    }
}
