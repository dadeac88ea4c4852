//! Clients that put questions to a server, and check every answer.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use callwarden_proto::v1::guard_client::GuardClient;
use callwarden_proto::v1::{
    Call, CheckCallRequest, Decision, ExchangeRequest, Verdict, exchange_request, exchange_response,
};
use tonic::Request;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Channel;

use crate::grants::{self, Grants, Question};
use crate::measure::Times;
use crate::opa;

/// The calls of one session.
const SESSION: u64 = 200;
const IN_FLIGHT: u64 = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Guard,
    Opa,
    Echo,
}

/// A connection to a guard, under one role.
pub struct Host {
    pub client: GuardClient<Channel>,
    token: AsciiMetadataValue,
    /// No other connection has it.
    pub name: u64,
}

impl Host {
    pub async fn connect(socket: &Path, role: &str) -> Result<Self> {
        static NAMES: AtomicU64 = AtomicU64::new(0);
        let client =
            GuardClient::new(callwarden_runtime::socket::connect(socket).await?).max_decoding_message_size(usize::MAX);
        Ok(Self {
            client,
            token: format!("Bearer {}", grants::token(role)).parse()?,
            name: NAMES.fetch_add(1, Ordering::Relaxed),
        })
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.token.clone());
        request
    }

    pub fn call(&self, number: u64, tool: String, arguments_json: String) -> CheckCallRequest {
        let call = Some(Call { id: format!("call_{number}"), tool, arguments_json });
        CheckCallRequest {
            session: format!("session-{}-{}", self.name, number / SESSION),
            call,
            ..CheckCallRequest::default()
        }
    }

    pub async fn check(&mut self, call: CheckCallRequest) -> Result<Decision> {
        Ok(self.client.check_call(self.request(call)).await?.into_inner())
    }
}

/// A guard's answer must be right, and must have been recorded.
fn verify(peer: Peer, decision: &Decision, is_allowed: bool) -> Result<()> {
    let wanted = if is_allowed || peer == Peer::Echo { Verdict::Allow } else { Verdict::Deny };
    ensure!(
        decision.verdict() == wanted && (peer == Peer::Echo || !decision.id.is_empty()),
        "a wrong answer: {decision:?}"
    );
    Ok(())
}

/// One question at a time.
pub async fn unary(peer: Peer, socket: &Path, grants: Grants, role: u64, span: Duration) -> Result<Times> {
    let (mut times, end) = (Times::default(), Instant::now() + span);
    let questions = (0..).take_while(|_| Instant::now() < end).map(|number| (number, grants.question(role, number)));
    if peer == Peer::Opa {
        let mut client = opa::Client::connect(socket).await?;
        for (_, question) in questions {
            let (started, is_allowed) = (Instant::now(), question.is_allowed);
            ensure!(client.allows(role, question).await? == is_allowed, "OPA gave a wrong answer");
            times.0.push(started.elapsed());
        }
        return Ok(times);
    }
    let mut host = Host::connect(socket, &grants::role(role)).await?;
    for (number, Question { tool, arguments, is_allowed }) in questions {
        let started = Instant::now();
        verify(peer, &host.check(host.call(number, tool, arguments)).await?, is_allowed)?;
        times.0.push(started.elapsed());
    }
    Ok(times)
}

/// Keeps a stream full. Returns the number of answers.
pub async fn stream(peer: Peer, socket: &Path, grants: Grants, role: u64, span: Duration) -> Result<usize> {
    let (mut host, end) = (Host::connect(socket, &grants::role(role)).await?, Instant::now() + span);
    let (sender, requests) = tokio::sync::mpsc::unbounded_channel();
    let requests = host.request(tokio_stream::wrappers::UnboundedReceiverStream::new(requests));
    let mut replies = host.client.exchange(requests).await?.into_inner();
    let ask = |tag| {
        let Question { tool, arguments, .. } = grants.question(role, tag);
        let request = Some(exchange_request::Request::Call(host.call(tag, tool, arguments)));
        sender.send(ExchangeRequest { tag, request }).ok().context("the stream has ended")
    };
    (0..IN_FLIGHT).try_for_each(ask)?;
    let mut answers = 0;
    while Instant::now() < end {
        let reply = replies.message().await?.context("the stream has ended")?;
        let Some(exchange_response::Response::Call(decision)) = reply.response else { bail!("no decision: {reply:?}") };
        verify(peer, &decision, Grants::allows(reply.tag))?;
        ask(IN_FLIGHT + answers)?;
        answers += 1;
    }
    Ok(answers as usize)
}
