//! The service for agent hosts.

use std::sync::Arc;

use callwarden_proto::v1::exchange_request::Request as Asked;
use callwarden_proto::v1::exchange_response::Response as Answered;
use callwarden_proto::v1::{
    CheckCallRequest, CheckResultRequest, Decision, ExchangeRequest, ExchangeResponse, ReportMessageRequest,
    ReportToolsRequest, Screening, SetUpRequest, SetUpResponse, ToolScreening, guard_server,
};
use futures::StreamExt;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::host::{Finished, Host, Service};
use crate::guard::Fault;
use crate::span::Parent;

/// The most requests of a stream that share a commit.
const GROUP: usize = 32;

pub struct Hosts(pub Arc<Service>);

type Replies = mpsc::Sender<Result<ExchangeResponse, Status>>;

impl Hosts {
    fn host<T>(&self, request: Request<T>) -> (Host, T) {
        let header =
            |name| request.metadata().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
        let parent = Parent { traceparent: header("traceparent"), tracestate: header("tracestate") };
        (
            Host { service: self.0.clone(), caller: self.0.guard.callers.identify(&request), parent },
            request.into_inner(),
        )
    }

    async fn answer(&self, request: Request<Asked>) -> Result<Answered, Fault> {
        let (host, request) = self.host(request);
        let staged = host.stage(Some(request)).await;
        // Other requests that are ready can now join the same commit. A session that has the guard to itself need not wait.
        if staged.follows_another() {
            tokio::task::yield_now().await;
        }
        match host.finish(staged) {
            Finished::Answer(answer) => answer,
            Finished::Waiting(call, decision) => Box::pin(host.wait_out(*call, *decision)).await,
        }
    }
}

async fn converse(host: Host, requests: Streaming<ExchangeRequest>, replies: Replies) {
    let mut groups = requests.ready_chunks(GROUP);
    while let Some(group) = host.service.stop.run_until_cancelled(groups.next()).await.flatten() {
        let mut all = Vec::with_capacity(group.len());
        for next in group {
            all.push(match next {
                Ok(ExchangeRequest { tag, request }) => Ok((tag, host.stage(request).await)),
                Err(status) => Err(status),
            });
        }
        for next in all {
            let (tag, staged) = match next {
                Ok(staged) => staged,
                Err(status) => return drop(replies.send(Err(status)).await),
            };
            let reply = move |answer: Result<Answered, Fault>| {
                Ok(ExchangeResponse {
                    tag,
                    response: Some(answer.unwrap_or_else(|fault| Answered::Error(fault.to_string()))),
                })
            };
            match host.finish(staged) {
                Finished::Answer(answer) => drop(replies.send(reply(answer)).await),
                Finished::Waiting(call, decision) => {
                    let (host, replies) = (host.clone(), replies.clone());
                    tokio::spawn(async move {
                        tokio::select! {
                            answer = host.wait_out(*call, *decision) => drop(replies.send(reply(answer)).await),
                            // Nobody is left to run the call, so its approval must not be used up.
                            () = replies.closed() => {}
                        }
                    });
                }
            }
        }
        if replies.is_closed() {
            return;
        }
    }
}

/// Answers a unary request as the stream's operation of that name.
macro_rules! unary {
    ($hosts:ident, $request:ident, $operation:ident) => {
        match $hosts.answer($request.map(Asked::$operation)).await? {
            Answered::$operation(answer) => Ok(answer.into()),
            _ => Err(Status::internal("the guard gave an answer of another kind")),
        }
    };
}

#[tonic::async_trait]
impl guard_server::Guard for Hosts {
    type ExchangeStream = ReceiverStream<Result<ExchangeResponse, Status>>;

    async fn set_up(&self, request: Request<SetUpRequest>) -> Result<Response<SetUpResponse>, Status> {
        unary!(self, request, SetUp)
    }

    async fn report_message(&self, request: Request<ReportMessageRequest>) -> Result<Response<Screening>, Status> {
        unary!(self, request, Message)
    }

    async fn report_tools(&self, request: Request<ReportToolsRequest>) -> Result<Response<ToolScreening>, Status> {
        unary!(self, request, Tools)
    }

    async fn check_call(&self, request: Request<CheckCallRequest>) -> Result<Response<Decision>, Status> {
        unary!(self, request, Call)
    }

    async fn check_result(&self, request: Request<CheckResultRequest>) -> Result<Response<Screening>, Status> {
        unary!(self, request, Result)
    }

    async fn exchange(
        &self,
        request: Request<Streaming<ExchangeRequest>>,
    ) -> Result<Response<Self::ExchangeStream>, Status> {
        let (host, requests) = self.host(request);
        let (replies, stream) = mpsc::channel(256);
        tokio::spawn(converse(host, requests, replies));
        Ok(ReceiverStream::new(stream).into())
    }
}
