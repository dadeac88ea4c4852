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

use crate::store::{Release, Stage, Store};

/// What guards should hold.
pub struct Published {
    /// For every guard. Version 0 is the built-in policy, which is never sent.
    pub stable: Release,
    /// `stable`, loaded. Judges replay sessions under it.
    pub policy: Policy,
    pub canary: Option<Release>,
}

impl Published {
    async fn load(store: &Store) -> Result<Arc<Self>> {
        let stable = store.latest_release(Stage::Stable, u64::MAX).await?.unwrap_or_default();
        let policy = Policy::load(&stable.source)
            .with_context(|| format!("published policy version {} does not load", stable.version))?;
        Ok(Arc::new(Self { stable, policy, canary: store.latest_release(Stage::Canary, u64::MAX).await? }))
    }

    /// The release that a guard should hold, and the audience to sign it for.
    pub fn meant_for<'a>(&'a self, guard: &'a str) -> (&'a Release, &'a str) {
        let canary = self.canary.as_ref().filter(|release| release.canary.iter().any(|chosen| chosen == guard));
        canary.map_or((&self.stable, ALL_GUARDS), |release| (release, guard))
    }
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

        let published = watch::Sender::new(Published::load(store).await?);
        Ok(Self { signer, published, restricted: broadcast::Sender::new(1_024), connected: watch::Sender::default() })
    }

    pub fn latest(&self) -> Arc<Published> {
        self.published.borrow().clone()
    }

    /// Takes up a change of the stored releases.
    pub async fn announce_policy(&self, store: &Store) -> Result<()> {
        self.connected.send_modify(|guards| guards.values_mut().for_each(|holding| holding.refusal.clear()));
        self.published.send_replace(Published::load(store).await?);
        Ok(())
    }

    pub fn announce_restriction(&self, guard: &str) {
        // With no receiver the guard is offline, and will fetch it when it returns.
        let _ = self.restricted.send(guard.into());
    }

    /// The orders that a guard lacks. Moves `sent` past them.
    pub async fn newer_than(&self, store: &Store, sent: &mut Holding) -> Result<Vec<SignedOrder>> {
        let latest = self.latest();
        let mut orders = Vec::new();
        let (release, audience) = latest.meant_for(&sent.guard);
        if release.version > sent.policy_version {
            orders.push(self.signer.sign(audience, release.version, Body::Policy(release.source.clone())));
            sent.policy_version = release.version;
        }
        for (version, containment) in store.restrictions_after(&sent.guard, sent.restriction_version, now()).await? {
            sent.restriction_version = version;
            orders.push(self.signer.sign(&sent.guard, version, Body::Containment(containment)));
        }
        Ok(orders)
    }
}
