//! Signs what goes to guards, and tells their streams when there is something new.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use callwarden_engine::Policy;
use callwarden_proto::v1::order::Body;
use callwarden_proto::v1::{Holding, SignedOrder};
use callwarden_runtime::{Home, Tier, now, secret_file};
use callwarden_wire::{ALL_GUARDS, Signer};
use tokio::sync::{broadcast, watch};

use crate::store::Store;

/// The latest published policy, or the built-in one as version 0. Judges replay sessions under it.
pub struct Published {
    pub version: u64,
    pub policy: Policy,
    order: SignedOrder,
}

pub struct Orders {
    pub signer: Signer,
    pub published: watch::Sender<Arc<Published>>,
    /// Carries the id of a guard that has a new restriction.
    pub restricted: broadcast::Sender<Arc<str>>,
    /// The guards that are connected, each with its latest report.
    pub connected: watch::Sender<HashMap<String, Holding>>,
}

impl Orders {
    pub async fn open(home: &Home, store: &Store) -> Result<Self> {
        let (key_file, public) = (home.state(Tier::Analyzer).join("policy.key"), home.policy_key());
        // Guards have pinned the old key, and would refuse everything that a new one signed.
        ensure!(
            key_file.exists() || !public.exists(),
            "{} is missing; restore it, or delete {} to start anew",
            key_file.display(),
            public.display()
        );
        let signer = Signer::new(&secret_file(&key_file)?);
        let draft = public.with_added_extension("new");
        std::fs::write(&draft, format!("{}\n", signer.key())).and_then(|()| std::fs::rename(&draft, &public))?;

        let (version, source) = store.latest_policy().await?.unwrap_or_default();
        let policy =
            Policy::load(&source).with_context(|| format!("published policy version {version} does not load"))?;
        let order = signer.sign(ALL_GUARDS, version, Body::Policy(source));
        let published = watch::Sender::new(Arc::new(Published { version, policy, order }));
        Ok(Self { signer, published, restricted: broadcast::Sender::new(1_024), connected: watch::Sender::default() })
    }

    pub fn latest(&self) -> Arc<Published> {
        self.published.borrow().clone()
    }

    /// `policy` is `source`, loaded. Returns its version.
    pub async fn publish(&self, store: &Store, source: String, policy: Policy) -> Result<u64> {
        let version = store.add_policy(&source, now()).await?;
        let next =
            Arc::new(Published { version, policy, order: self.signer.sign(ALL_GUARDS, version, Body::Policy(source)) });
        self.published.send_modify(|latest| {
            if latest.version < version {
                *latest = next;
            }
        });
        Ok(version)
    }

    /// The orders that a guard lacks. Moves `sent` past them.
    pub async fn newer_than(&self, store: &Store, sent: &mut Holding) -> Result<Vec<SignedOrder>> {
        let latest = self.latest();
        let mut orders = Vec::new();
        if latest.version > sent.policy_version {
            sent.policy_version = latest.version;
            orders.push(latest.order.clone());
        }
        for (version, containment) in store.restrictions_after(&sent.guard, sent.restriction_version, now()).await? {
            sent.restriction_version = version;
            orders.push(self.signer.sign(&sent.guard, version, Body::Containment(containment)));
        }
        Ok(orders)
    }
}
