//! What all of a proxy's clients share: the guard's session, and the calls that outlive a request.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use callwarden_client::{Error, Session, Setup};
use callwarden_runtime::random_hex;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::sync::{OnceCell, mpsc};

use crate::call::Paused;
use crate::http::Mirror;
use crate::json::Object;

const REMEMBERED: u64 = 4096;

pub struct Settings {
    /// The server's name in `mcp__NAME__tool`.
    pub name: String,
    pub workspace: Option<String>,
    /// How long an ask waits for the approval queue, where the client cannot ask its user.
    pub wait: Duration,
}

pub struct Proxy {
    pub(crate) settings: Settings,
    session: Session,
    set_up: OnceCell<()>,
    /// Keeps this proxy's call ids apart from those of the session's others.
    mark: String,
    count: AtomicU64,
    /// Calls that the client will send again, with input.
    pub(crate) paused: Cache<blake3::Hash, Paused>,
    /// Where the user's answer to each of the proxy's own requests goes.
    pub(crate) questions: Cache<String, mpsc::Sender<Option<Object>>>,
    /// The call that began each task.
    pub(crate) tasks: Cache<String, String>,
    /// For each tool, the arguments that HTTP repeats in headers.
    pub(crate) mirrors: Cache<String, Arc<[Mirror]>>,
}

impl Proxy {
    pub fn new(session: Session, settings: Settings) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            settings,
            session,
            set_up: OnceCell::new(),
            mark: random_hex::<6>()?,
            count: AtomicU64::new(1),
            paused: memory(),
            questions: memory(),
            tasks: memory(),
            mirrors: memory(),
        }))
    }

    /// The guard may start later than the proxy, and must know the workspace before it decides anything.
    pub(crate) async fn session(&self) -> Result<&Session, Error> {
        if let Some(workspace) = &self.settings.workspace {
            let set_up = || self.session.set_up(Setup { workspace: workspace.clone(), ..Setup::default() });
            self.set_up.get_or_try_init(set_up).await?;
        }
        Ok(&self.session)
    }

    pub(crate) fn call_id(&self) -> String {
        format!("{}-{}-{}", self.settings.name, self.mark, self.count.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn tool(&self, name: &str) -> String {
        format!("mcp__{}__{name}", self.settings.name)
    }
}

/// For what a client may never come back for. Whatever is forgotten is checked afresh.
pub fn memory<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static>() -> Cache<K, V> {
    Cache::builder().max_capacity(REMEMBERED).eviction_policy(EvictionPolicy::lru()).build()
}
