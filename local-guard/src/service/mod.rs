//! The guard's two gRPC services, each on a socket of its own.

mod host;
mod hosts;
mod operators;

use std::sync::Arc;

use anyhow::Result;
use callwarden_proto::MAX_REQUEST_BYTES;
use callwarden_proto::v1::guard_server::GuardServer;
use callwarden_proto::v1::operator_server::OperatorServer;
use callwarden_runtime::socket::Socket;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::Routes;

use self::hosts::Hosts;
use self::operators::Operators;
use crate::guard::{Fault, Guard};

pub async fn serve_hosts(socket: Socket, guard: Arc<Guard>, stop: CancellationToken) -> Result<()> {
    let service = GuardServer::new(Hosts(Arc::new(host::Service { guard, stop: stop.clone() })))
        .max_decoding_message_size(MAX_REQUEST_BYTES);
    socket.serve::<GuardServer<Hosts>>(Routes::new(service), stop).await
}

pub async fn serve_operators(socket: Socket, guard: Arc<Guard>, stop: CancellationToken) -> Result<()> {
    socket.serve::<OperatorServer<Operators>>(Routes::new(OperatorServer::new(Operators(guard))), stop).await
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Invalid(_) => Self::invalid_argument(fault.to_string()),
            Fault::Forbidden(_) => Self::permission_denied(fault.to_string()),
            Fault::Busy(_) => Self::resource_exhausted(fault.to_string()),
            Fault::Failed(_) => Self::internal(fault.to_string()),
        }
    }
}
