//! The local guard: decides each tool call on its own, and streams what happened to the analyzer.
//!
//! `service` speaks gRPC and `callers` says who is speaking. `guard` runs one event through the engine
//! and commits it to `store` before replying. `uplink` talks to the analyzer, off that path.

mod callers;
mod guard;
mod metrics;
mod policies;
mod service;
mod settings;
mod span;
mod states;
mod store;
mod upkeep;
mod uplink;

use std::sync::Arc;

use anyhow::Result;
use callwarden_runtime::metrics::Endpoint;
use callwarden_runtime::socket::{PRIVATE, Socket};
use callwarden_runtime::{Home, Tier};
pub use settings::Settings;
use tokio_util::sync::CancellationToken;
pub use uplink::join;

use crate::guard::Guard;

/// A guard that holds its state and its sockets, and is ready to serve.
pub struct Server {
    guard: Arc<Guard>,
    hosts: Socket,
    operators: Socket,
    metrics: Endpoint,
    _lock: std::fs::File,
}

impl Server {
    pub async fn start(home: &Home, settings: Settings) -> Result<Self> {
        let lock = home.claim(Tier::Guard)?;
        let (socket, mode) = (settings.socket(home), settings.socket_mode());
        let metrics = Endpoint::bind(home, Tier::Guard, &settings.metrics).await?;
        let guard = Arc::new(Guard::open(home, settings)?);
        let (hosts, operators) = (Socket::bind(&socket, mode)?, Socket::bind(&home.operator_socket(), PRIVATE)?);
        tracing::info!(
            "the guard listens on {}, under the {} policy",
            socket.display(),
            guard.policies.active().source
        );
        Ok(Self { guard, hosts, operators, metrics, _lock: lock })
    }

    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let guard = self.guard;
        let mut background = tokio::task::JoinSet::new();
        background.spawn(upkeep::run(guard.clone()));
        background.spawn(uplink::run(guard.clone()));
        tokio::try_join!(
            service::serve_hosts(self.hosts, guard.clone(), stop.clone()),
            service::serve_operators(self.operators, guard.clone(), stop.clone()),
            self.metrics.serve(stop),
        )?;
        uplink::drain(&guard).await;
        background.shutdown().await;
        guard.store.sync()
    }
}
