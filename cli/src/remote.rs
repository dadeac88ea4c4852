//! Reaching the running tiers as an operator.

use anyhow::{Context, Result, anyhow};
use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::analyzer_client::AnalyzerClient;
use callwarden_proto::v1::operator_client::OperatorClient;
use callwarden_runtime::{Home, socket};
use tonic::transport::Channel;
use tonic::{Response, Status};

const DEADLINE: std::time::Duration = std::time::Duration::from_secs(30);

pub async fn guard(home: &Home) -> Result<OperatorClient<Channel>> {
    let channel = socket::connect(&home.operator_socket()).await;
    let channel = channel.context("the guard is not running; start it with `callwarden up` or `callwarden guard`")?;
    Ok(OperatorClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

pub async fn analyzer(home: &Home) -> Result<AnalyzerClient<Channel>> {
    let channel = socket::connect(&home.analyzer_socket()).await;
    let channel =
        channel.context("the analyzer is not running; start it with `callwarden up` or `callwarden analyzer`")?;
    Ok(AnalyzerClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

/// The reply, or the server's own words on why there is none.
pub async fn reply<T>(request: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    tokio::time::timeout(DEADLINE, slow_reply(request)).await.context("the server did not answer in time")?
}

/// For work that grows with what is stored, and so has no deadline.
pub async fn slow_reply<T>(request: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    request.await.map(Response::into_inner).map_err(|status| anyhow!("{}", status.message()))
}

/// Who makes a change, for its record.
pub fn author() -> String {
    std::env::var("SUDO_USER").or_else(|_| std::env::var("USER")).unwrap_or_default()
}
