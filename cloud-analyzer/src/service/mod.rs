//! The analyzer's two gRPC services, each on a socket of its own.

mod guards;
mod operators;

use std::sync::Arc;

use anyhow::Result;
use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::analyzer_server::AnalyzerServer;
use callwarden_proto::v1::uplink_server::UplinkServer;
use callwarden_runtime::socket::Socket;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::Routes;

use self::guards::Guards;
use self::operators::Operators;
use crate::Analyzer;

pub(crate) async fn serve_guards(socket: Socket, analyzer: Arc<Analyzer>, stop: CancellationToken) -> Result<()> {
    let service =
        UplinkServer::new(Guards { analyzer, stop: stop.clone() }).max_decoding_message_size(MAX_MESSAGE_BYTES);
    socket.serve::<UplinkServer<Guards>>(Routes::new(service), stop).await
}

pub(crate) async fn serve_operators(socket: Socket, analyzer: Arc<Analyzer>, stop: CancellationToken) -> Result<()> {
    let service = AnalyzerServer::new(Operators(analyzer)).max_decoding_message_size(MAX_MESSAGE_BYTES);
    socket.serve::<AnalyzerServer<Operators>>(Routes::new(service), stop).await
}

fn failed(error: anyhow::Error) -> Status {
    if let Some(refusal) = error.downcast_ref::<crate::Refusal>() {
        return Status::failed_precondition(refusal.to_string());
    }
    tracing::error!("a request failed: {error:#}");
    Status::internal(format!("{error:#}"))
}
