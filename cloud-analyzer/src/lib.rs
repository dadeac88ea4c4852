//! The cloud analyzer: stores what guards send, has a committee diagnose each session, learns from
//! people's labels, and turns incidents into signed policy.

mod committee;
mod diagnosis;
pub mod evaluation;
mod fleet;
mod judges;
mod knowledge;
mod panel;
mod restriction;
mod review;
mod service;
mod settings;
mod store;
mod taxonomy;
mod trajectory;
mod voting;
mod worker;

use std::sync::Arc;

use anyhow::Result;
use callwarden_runtime::socket::{PRIVATE, Socket};
use callwarden_runtime::{Home, Tier};
pub use committee::Committee;
pub use diagnosis::{Conclusion, Diagnosis, Evidence, Labels, Stance, Vote};
pub use settings::Settings;
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;
pub use trajectory::Trajectory;

use crate::fleet::Orders;
use crate::store::Store;

struct Analyzer {
    settings: Settings,
    store: Store,
    committee: Committee,
    orders: Orders,
    /// A job may have become due.
    queued: Notify,
    /// Changes to the knowledge base take turns, and so do changes to the policy.
    learning: Mutex<()>,
    publishing: Mutex<()>,
}

/// A request that cannot be met as it stands, as opposed to a failure of the analyzer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(String);

fn refusal(reason: impl ToString) -> anyhow::Error {
    Refusal(reason.to_string()).into()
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
        let (queued, learning, publishing) = Default::default();
        let analyzer = Arc::new(Analyzer { settings, store, committee, orders, queued, learning, publishing });
        analyzer.recall().await?;
        let guards = Socket::bind(&home.uplink_socket(), PRIVATE)?;
        let operators = Socket::bind(&home.analyzer_socket(), PRIVATE)?;
        let judges = analyzer.committee.names().join(", ");
        tracing::info!("the analyzer listens on {}, with the judges {judges}", home.uplink_socket().display());
        Ok(Self { analyzer, guards, operators, _lock: lock })
    }

    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let mut background = tokio::task::JoinSet::new();
        for _ in 0..self.analyzer.settings.workers() {
            background.spawn(worker::run(self.analyzer.clone()));
        }
        background.spawn(fleet::steward(self.analyzer.clone()));
        tokio::try_join!(
            service::serve_guards(self.guards, self.analyzer.clone(), stop.clone()),
            service::serve_operators(self.operators, self.analyzer.clone(), stop)
        )?;
        background.shutdown().await;
        Ok(())
    }
}
