//! Starts a replica, and stops it without losing work.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use callwarden_runtime::metrics::Endpoint;
use callwarden_runtime::socket::{PRIVATE, Socket};
use callwarden_runtime::{Home, Tier, hostname, random_hex, write_private};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::access::{Actor, Rights};
use crate::console::Site;
use crate::fleet::{Feed, Published};
use crate::keys::Keys;
use crate::store::Store;
use crate::webhook::Webhook;
use crate::{Analyzer, Committee, Settings, service, upkeep, worker};

/// How long diagnoses in hand get to finish after a stop. The rest go back in the queue.
const DRAIN: Duration = Duration::from_secs(5);

/// An analyzer that holds its state and its sockets, and is ready to serve.
pub struct Server {
    analyzer: Arc<Analyzer>,
    guards: Socket,
    operators: Socket,
    network: Option<TcpListener>,
    console: Site,
    metrics: Endpoint,
    webhook: Option<Webhook>,
    _lock: std::fs::File,
}

impl Server {
    pub async fn start(home: &Home, settings: Settings) -> Result<Self> {
        let committee = Committee::new(&settings)?;
        let webhook = settings.webhook.as_ref().map(|spec| Webhook::new(home, spec)).transpose()?;
        let lock = home.claim(Tier::Analyzer)?;
        let metrics = Endpoint::bind(home, Tier::Analyzer, &settings.metrics).await?;
        let (network, address) = listen(&settings).await?;
        let console = Site::bind(home, &settings.console).await?;
        let store = Store::open(home, settings.database.as_deref()).await?;
        // The lock shows that no other process works on this store, so every lease is a dead one's.
        if !store.is_shared {
            store.release_leases("").await?;
        }
        let keys = Keys::open(home, &settings, &store).await?;
        let feed = Feed::new(Published::load(&store, &keys, None).await?, store.revisions().await?.orders);
        let (replica, (batches, reports, queued, learned)) = (random_hex::<8>()?, Default::default());
        let analyzer = Arc::new(Analyzer {
            settings,
            replica,
            address,
            console_url: console.url(),
            store,
            keys,
            committee,
            feed,
            batches,
            reports,
            queued,
            learned,
        });
        write_private(&home.policy_key(), format!("{}\n", analyzer.latest().signer.key()).as_bytes())?;
        analyzer.recall().await?;
        let guards = Socket::bind(&home.uplink_socket(), PRIVATE)?;
        let operators = Socket::bind(&home.analyzer_socket(), PRIVATE)?;
        let judges = analyzer.committee.names().join(", ");
        tracing::info!("the analyzer listens on {}, with the judges {judges}", home.uplink_socket().display());
        Ok(Self { analyzer, guards, operators, network, console, metrics, webhook, _lock: lock })
    }

    /// Signs whoever started this process in to the console, once, as an admin.
    pub async fn owners_link(&self) -> Result<String> {
        let owner = Actor { name: "the owner".to_owned(), rights: Rights::Admin, token: None };
        Ok(self.analyzer.sign_in_link(&owner).await?.url)
    }

    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let (analyzer, mut workers) = (self.analyzer, JoinSet::new());
        let mut chores = upkeep::start(&analyzer, self.webhook);
        for _ in 0..analyzer.settings.workers() {
            workers.spawn(worker::run(analyzer.clone(), stop.clone()));
        }
        tokio::try_join!(
            service::serve_guards(self.guards, &analyzer, &stop),
            service::serve_operators(self.operators, &analyzer, &stop),
            service::serve_network(self.network, &analyzer, &stop),
            self.console.serve(&analyzer, &stop),
            self.metrics.serve(stop.clone()),
        )?;
        let _ = timeout(DRAIN, workers.join_all()).await;
        chores.shutdown().await;
        if !matches!(timeout(DRAIN, analyzer.store.release_leases(&analyzer.replica)).await, Ok(Ok(()))) {
            tracing::warn!("the store is out of reach, so unfinished diagnoses wait until their leases end");
        }
        Ok(())
    }
}

/// Also returns the address that others should use.
async fn listen(settings: &Settings) -> Result<(Option<TcpListener>, String)> {
    let Some(address) = settings.listen else { return Ok((None, String::new())) };
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} (`analyzer.listen`)"))?;
    let bound = listener.local_addr()?;
    tracing::info!("the analyzer listens on {bound}, over TLS");
    let own = if bound.ip().is_unspecified() { format!("{}:{}", hostname(), bound.port()) } else { bound.to_string() };
    Ok((Some(listener), settings.address.clone().unwrap_or(own)))
}
