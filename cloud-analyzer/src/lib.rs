//! The cloud analyzer: stores what guards send, has a committee diagnose each session, and signs
//! the policies and restrictions that go back.

mod committee;
mod diagnosis;
mod judges;
mod orders;
mod service;
mod settings;
mod store;
mod trajectory;
mod worker;

use std::sync::Arc;

use anyhow::Result;
use callwarden_runtime::socket::{PRIVATE, Socket};
use callwarden_runtime::{Home, Tier};
pub use committee::Committee;
pub use diagnosis::{Conclusion, Diagnosis, Evidence, Labels, Stance, Vote};
pub use settings::Settings;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
pub use trajectory::Trajectory;

use crate::orders::Orders;
use crate::store::Store;

struct Analyzer {
    settings: Settings,
    store: Store,
    committee: Committee,
    orders: Orders,
    /// A job may have become due.
    queued: Notify,
}

/// An analyzer that holds its state and its sockets, and is ready to serve.
pub struct Server {
    analyzer: Arc<Analyzer>,
    guards: Socket,
    operators: Socket,
    _lock: std::fs::File,
}

impl Server {
    pub async fn start(home: &Home, settings: Settings) -> Result<Self> {
        let committee = Committee::new(&settings)?;
        let lock = home.claim(Tier::Analyzer)?;
        let store = Store::open(&home.state(Tier::Analyzer).join("analyzer.db")).await?;
        // The lock shows that no other process works on this store, so every lease is a dead one's.
        store.release_leases().await?;
        let orders = Orders::open(home, &store).await?;
        let guards = Socket::bind(&home.uplink_socket(), PRIVATE)?;
        let operators = Socket::bind(&home.analyzer_socket(), PRIVATE)?;
        tracing::info!(
            "the analyzer listens on {}, with the judges {}",
            home.uplink_socket().display(),
            committee.names().join(", ")
        );
        let analyzer = Arc::new(Analyzer { settings, store, committee, orders, queued: Notify::new() });
        Ok(Self { analyzer, guards, operators, _lock: lock })
    }

    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let mut workers = tokio::task::JoinSet::new();
        for _ in 0..self.analyzer.settings.workers() {
            workers.spawn(worker::run(self.analyzer.clone()));
        }
        tokio::try_join!(
            service::serve_guards(self.guards, self.analyzer.clone(), stop.clone()),
            service::serve_operators(self.operators, self.analyzer.clone(), stop)
        )?;
        workers.shutdown().await;
        Ok(())
    }
}
