//! The analyzer's gRPC services: on two Unix sockets for its own machine, and on one TLS port for the rest.

mod enrolment;
mod fleet;
mod gate;
mod guards;
mod operators;

use std::sync::Arc;

use anyhow::Result;
use callwarden_proto::MAX_MESSAGE_BYTES;
use callwarden_proto::v1::analyzer_server::AnalyzerServer;
use callwarden_proto::v1::enrolment_server::EnrolmentServer;
use callwarden_proto::v1::fleet_server::FleetServer;
use callwarden_proto::v1::uplink_server::UplinkServer;
use callwarden_runtime::socket::{Socket, drained};
use callwarden_runtime::tls::KEEP_ALIVE;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use self::enrolment::Enrolment;
pub(crate) use self::gate::Operators;
use self::guards::Guards;
use crate::Analyzer;

type Reply<T> = Result<tonic::Response<T>, Status>;

/// The gates stand before the services, so that nothing of a stranger's request is read.
fn with_guards(routes: Routes, analyzer: &Arc<Analyzer>, stop: &CancellationToken) -> Routes {
    let (analyzer, service) =
        (analyzer.clone(), UplinkServer::new(Guards { analyzer: analyzer.clone(), stop: stop.clone() }));
    let service = service.max_decoding_message_size(MAX_MESSAGE_BYTES);
    routes.add_service(InterceptedService::new(service, move |request| gate::admit_guard(&analyzer, request)))
}

fn with_operators(routes: Routes, analyzer: &Arc<Analyzer>) -> Routes {
    let (operators, analyzer) = (Operators(analyzer.clone()), analyzer.clone());
    let gate = move |request| gate::admit_operator(&analyzer, request);
    let service = AnalyzerServer::new(operators.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    routes
        .add_service(InterceptedService::new(service, gate.clone()))
        .add_service(FleetServer::with_interceptor(operators, gate))
}

pub(crate) async fn serve_guards(socket: Socket, analyzer: &Arc<Analyzer>, stop: &CancellationToken) -> Result<()> {
    socket.serve::<UplinkServer<Guards>>(with_guards(Routes::default(), analyzer, stop), stop.clone()).await
}

pub(crate) async fn serve_operators(socket: Socket, analyzer: &Arc<Analyzer>, stop: &CancellationToken) -> Result<()> {
    socket.serve::<AnalyzerServer<Operators>>(with_operators(Routes::default(), analyzer), stop.clone()).await
}

pub(crate) async fn serve_network(
    listener: Option<TcpListener>,
    analyzer: &Arc<Analyzer>,
    stop: &CancellationToken,
) -> Result<()> {
    let Some(listener) = listener else { return Ok(()) };
    let enrolment = EnrolmentServer::new(Enrolment(analyzer.clone())).max_decoding_message_size(4 << 10);
    let routes = with_operators(with_guards(Routes::new(enrolment), analyzer, stop), analyzer);
    callwarden_runtime::use_ring_for_tls();
    let server = Server::builder().tls_config(analyzer.keys.server_tls()?)?.max_concurrent_streams(64);
    let mut server = server.http2_keepalive_interval(Some(2 * KEEP_ALIVE)).http2_keepalive_timeout(Some(KEEP_ALIVE));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(drained(server.add_routes(routes).serve_with_incoming_shutdown(incoming, stop.cancelled()), stop).await?)
}

pub(crate) fn failed(error: anyhow::Error) -> Status {
    if let Some(refusal) = error.downcast_ref::<crate::Refusal>() {
        return Status::failed_precondition(refusal.to_string());
    }
    if matches!(error.downcast_ref(), Some(sqlx::Error::PoolTimedOut | sqlx::Error::Io(_))) {
        return Status::unavailable(format!("the analyzer cannot reach its database: {error}"));
    }
    tracing::error!("a request failed: {error:#}");
    Status::internal(format!("{error:#}"))
}
