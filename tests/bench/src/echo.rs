//! The floor: a tonic server that allows every call without looking at it.

use std::path::Path;

use anyhow::Result;
use callwarden_proto::v1::exchange_response::Response as Answered;
use callwarden_proto::v1::{self as wire, guard_server};
use futures::stream::{BoxStream, StreamExt};
use tonic::{Request, Response, Status, Streaming};

struct Echo;

type Reply<T> = Result<Response<T>, Status>;

fn allow() -> wire::Decision {
    wire::Decision { verdict: wire::Verdict::Allow.into(), ..wire::Decision::default() }
}

#[tonic::async_trait]
impl guard_server::Guard for Echo {
    type ExchangeStream = BoxStream<'static, Result<wire::ExchangeResponse, Status>>;

    async fn set_up(&self, _: Request<wire::SetUpRequest>) -> Reply<wire::SetUpResponse> {
        Ok(Response::new(Default::default()))
    }

    async fn report_message(&self, _: Request<wire::ReportMessageRequest>) -> Reply<wire::Screening> {
        Ok(Response::new(Default::default()))
    }

    async fn report_tools(&self, _: Request<wire::ReportToolsRequest>) -> Reply<wire::ToolScreening> {
        Ok(Response::new(Default::default()))
    }

    async fn check_call(&self, _: Request<wire::CheckCallRequest>) -> Reply<wire::Decision> {
        Ok(allow().into())
    }

    async fn check_result(&self, _: Request<wire::CheckResultRequest>) -> Reply<wire::Screening> {
        Ok(Response::new(Default::default()))
    }

    async fn exchange(&self, requests: Request<Streaming<wire::ExchangeRequest>>) -> Reply<Self::ExchangeStream> {
        let answer = |request: wire::ExchangeRequest| wire::ExchangeResponse {
            tag: request.tag,
            response: Some(Answered::Call(allow())),
        };
        Ok(requests.into_inner().map(move |request| request.map(answer)).boxed().into())
    }
}

pub async fn serve(socket: &Path) -> Result<()> {
    let incoming = tokio_stream::wrappers::UnixListenerStream::new(tokio::net::UnixListener::bind(socket)?);
    Ok(tonic::transport::Server::builder().serve_with_incoming(guard_server::GuardServer::new(Echo), incoming).await?)
}
